"""Where a transformers tensor goes in a GGUF: its name, its type and the order of its rows."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGML_QUANT_VERSION, MODEL_ARCH_NAMES, LlamaFileType, get_tensor_name_map
from numpy.typing import NDArray

from shelftune.errors import UserError
from shelftune.models.checkpoint import HEAD, Checkpoint
from shelftune.models.families import has_family, unsupported
from shelftune.models.family import Order
from shelftune.models.gguf import mxfp4
from shelftune.models.gguf.file import (
    ALL,
    ARCHITECTURE,
    Tensor,
    TensorType,
    Values,
    computed,
    write_gguf,
)
from shelftune.models.rope import rope_of
from shelftune.models.safetensors_file import StoredTensor
from shelftune.models.vocabulary import vocabulary_keys

EXPERTS = re.compile(
    r"model\.layers\.(?P<layer>\d+)\.mlp\.experts\.((?P<number>\d+)\.)?(?P<kinds>\w+)_proj.*"
)
_ARCHITECTURES = {name: member for member, name in MODEL_ARCH_NAMES.items()}


def kind_of(name: str) -> str:
    """A GGUF tensor's name without its layer and its ending."""
    return re.sub(r"^blk\.\d+\.", "", name).partition(".")[0]


def is_matrix(name: str, shape: tuple[int, ...]) -> bool:
    """Whether llama.cpp takes the tensor in fewer than 32 bits."""
    exact = "ffn_gate_inp" in name or any(part in name for part in ("conv", "norm", "position"))
    return len(shape) > 1 and name.endswith(".weight") and not exact


def _problem(base: Checkpoint) -> str | None:
    """What the conversion would get wrong, judged from config.json alone."""
    config, family, packed = base.config, base.family, base.quantization
    activation = config.get("hidden_activation") or config.get("hidden_act", family.activation)
    if not has_family(config):
        return f"has the architecture {config.get('model_type')}"
    if (rope := rope_of(config)["rope_type"]) not in family.ropes:
        return f"uses {rope} rope scaling"
    if activation != family.activation:
        return f"uses the {activation} activation"
    if config.get("use_sliding_window"):
        return "uses a sliding window"
    if family.has_packed_experts and not packed:
        return "has experts that are not in MXFP4"
    if packed not in (("mxfp4",) if family.has_packed_experts else (None, "4bit", "8bit")):
        return f"is already quantized with {packed}"
    return family.problem(config)


class ToGguf:
    def __init__(self, base: Checkpoint) -> None:
        if problem := _problem(base):
            raise unsupported(base.name, problem)
        self.base, self.family = base, base.family
        self.hyperparameters = self.family.hyperparameters(base.config)
        layers = self.hyperparameters["block_count"]
        self._names = get_tensor_name_map(_ARCHITECTURES[self.family.architecture], layers)
        self._row_orders = self.family.row_orders(base.config)
        self._column_orders = self.family.column_orders(base.config)

    def metadata(self) -> dict[str, Any]:
        """The GGUF's keys, except those of the chat format."""
        architecture = self.family.architecture
        file_type = "MOSTLY_MXFP4_MOE" if self.base.quantization else "MOSTLY_F16"
        return {
            ARCHITECTURE: architecture,
            "general.type": "model",
            "general.name": Path(self.base.name).name,
            "general.file_type": int(LlamaFileType[file_type]),
            "general.quantization_version": GGML_QUANT_VERSION,
            **{f"{architecture}.{key}": value for key, value in self.hyperparameters.items()},
            **vocabulary_keys(self.base),
        }

    def write(self, path: Path, chat_keys: dict[str, Any]) -> None:
        write_gguf(path, self.metadata() | chat_keys, list(self.tensors()))

    def name(self, original: str) -> str | None:
        for ending, alias in self.family.aliases.items():
            original = original.replace(ending, alias)
        return self._names.get_name(original, (".weight", ".bias"))

    def order(self, name: str, count: int) -> Order:
        """For each output of GGUF tensor `name`, its index in transformers.

        RoPE pairs the two halves of a head in transformers, and adjacent rows in llama.cpp.
        """
        places = np.arange(count)
        if key := self.family.interleaved_heads.get(kind_of(name)):
            return places.reshape(self.hyperparameters[key], 2, -1).swapaxes(1, 2).flatten()
        return self._row_orders.get(kind_of(name), places)

    def columns(self, name: str) -> Order | slice:
        """For each input of GGUF tensor `name`, its index in transformers."""
        return self._column_orders.get(kind_of(name), ALL)

    def ordered(self, name: str, stored: StoredTensor, rows: slice) -> Values:
        """Some rows of a tensor, with its outputs ordered as those of GGUF tensor `name`."""
        if kind_of(name) not in (*self.family.interleaved_heads, *self._row_orders):
            return stored.read(rows)
        order = self.order(name, stored.shape[0])
        if len(stored.shape) == 1:
            return stored.read()[:, order]
        return stored.read(order[rows])

    def by_columns(self, name: str, stored: StoredTensor, rows: slice) -> Values:
        """Some rows of a tensor, with its inputs ordered as those of GGUF tensor `name`."""
        return stored.read(rows)[:, self.columns(name)]

    def restored(self, tensor: Tensor) -> Values:
        """A whole GGUF tensor as transformers has it, except for dimensions of size one."""
        values = tensor.values().reshape(tensor.shape)
        values = values[np.argsort(self.order(tensor.name, tensor.shape[0]))]
        recoding = self.family.recodings.get(kind_of(tensor.name))
        return recoding.from_gguf(values) if recoding else values

    def _dense(self, stored: StoredTensor) -> Tensor:
        name = self.name(stored.name)
        if name is None:
            raise UserError(
                f"Tensor {stored.name} of {self.base.name} has no place in a "
                f"{self.family.architecture} GGUF. Choose a base without additions to its "
                "architecture."
            )
        type_ = TensorType.F32
        if is_matrix(name, stored.shape):
            type_ = TensorType.F16
            if stored.dtype == "BF16" and self.base.quantization == "mxfp4":
                return Tensor(name, stored.shape, TensorType.BF16, stored.raw)
        recoding = self.family.recodings.get(kind_of(name))

        def values(rows: slice) -> Values:
            placed = self.ordered(name, stored, rows)[:, self.columns(name)]
            return recoding.to_gguf(placed) if recoding else placed

        # A convolution has one input for each of its channels.
        shape = (stored.shape[0], stored.shape[2]) if len(stored.shape) == 3 else stored.shape
        return computed(name, shape, type_, values)

    def _plain_experts(self, name: str, first: StoredTensor, place: int, kinds: int) -> Tensor:
        """From a tensor for each expert, or one of them all in which each gate precedes its up."""
        count, height = self.hyperparameters["expert_count"], first.shape[-2] // kinds
        name_of = first.name.replace(".experts.0.", ".experts.{}.").format

        def values(rows: slice) -> Values:
            experts, own = np.divmod(range(count * height)[rows], height)
            if len(first.shape) == 3:
                return first.read((experts * kinds + place) * height + own)
            stored = {n: self.base.tensors[name_of(n)] for n in np.unique(experts)}
            return np.concatenate([one.read(own[experts == n]) for n, one in stored.items()])

        return computed(f"{name}.weight", (count, height, first.shape[-1]), TensorType.F16, values)

    def _packed_experts(self, name: str, stored: StoredTensor, place: int, kinds: int) -> Tensor:
        """From an MXFP4 checkpoint, in which the rows of gate and up alternate."""
        shape = (stored.shape[0], stored.shape[1] // kinds)
        if stored.name.endswith("_bias"):
            return computed(
                f"{name}.bias", shape, TensorType.F32, lambda r: stored.read(r)[:, place::kinds]
            )
        scales = self.base.tensors[stored.name.replace("_blocks", "_scales")]
        own, groups = range(place, stored.shape[0] * stored.shape[1], kinds), stored.shape[2]

        def repacked(rows: slice) -> NDArray[Any]:
            return mxfp4.to_gguf(stored.raw(own[rows], groups * 16), scales.raw(own[rows]))

        return Tensor(f"{name}.weight", (*shape, groups * 32), TensorType.MXFP4, repacked)

    def tensors(self) -> Iterator[Tensor]:
        """The whole model. Nothing is read until a tensor's rows are asked for."""
        dimensions = self.hyperparameters["rope.dimension_count"]
        for name, factors in self.family.rope_factors(self.base.config, dimensions).items():
            yield Tensor(name, factors.shape, TensorType.F32, factors[None].__getitem__)
        for original, stored in sorted(self.base.tensors.items()):
            # With no output tensor, llama.cpp uses the embeddings, as tied weights do.
            tied = original == HEAD and not self.base.has_own_head
            if tied or original.endswith(("rotary_emb.inv_freq", "_proj_scales")):
                continue
            if not (parts := EXPERTS.fullmatch(original)):
                yield self._dense(stored)
                continue
            kinds = parts["kinds"].split("_")
            for place, kind in enumerate(kinds):
                name = f"blk.{parts['layer']}.ffn_{kind}_exps"
                if self.family.has_packed_experts:
                    yield self._packed_experts(name, stored, place, len(kinds))
                elif parts["number"] in (None, "0"):
                    yield self._plain_experts(name, stored, place, len(kinds))
