"""Where a transformers tensor goes in a GGUF: its name, its type and the order of its rows."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGML_QUANT_VERSION, LlamaFileType
from numpy.typing import NDArray

from shelftune.errors import UserError
from shelftune.models.arrays import ALL
from shelftune.models.checkpoint import HEAD, Checkpoint
from shelftune.models.families import has_family, unsupported
from shelftune.models.family import MODULES, Order
from shelftune.models.gguf import mxfp4
from shelftune.models.gguf.file import (
    ARCHITECTURE,
    Tensor,
    TensorType,
    Values,
    computed,
    entry,
    write_gguf,
)
from shelftune.models.rope import rope_of
from shelftune.models.safetensors_file import StoredTensor
from shelftune.models.vocabulary import vocabulary_keys

NAME = re.compile(r"(?:model\.layers\.(?P<layer>\d+)\.)?(?P<module>.+?)(?P<part>\.weight|\.bias)?")
EXPERTS = re.compile(r"model\.layers\.(?P<layer>\d+)\.mlp\.experts\.(?P<kind>gate_up|down)_proj_.+")
ONE_EXPERT = re.compile(
    r"(?P<before>.+\.experts\.)(?P<number>\d+)(?P<after>\.(?P<kind>\w+)_proj\..+)"
)
FUSED_EXPERTS = re.compile(r"model\.layers\.\d+\.mlp\.experts\.(?P<kind>gate_up|down)_proj")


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
    if packed not in (("mxfp4",) if family.has_packed_experts else (None, "4bit", "8bit")):
        return f"is already quantized with {packed}" if packed else "has unpacked experts"
    return family.problem(config)


class ToGguf:
    def __init__(self, base: Checkpoint) -> None:
        if problem := _problem(base):
            raise unsupported(base.name, problem)
        self.base, self.family = base, base.family
        self.hyperparameters = self.family.hyperparameters(base.config)
        self._modules = {**MODULES, **self.family.modules}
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
        keys = {key: entry(value) for key, value in (self.metadata() | chat_keys).items()}
        write_gguf(path, keys, list(self.tensors()))

    def name(self, original: str) -> str | None:
        parts = NAME.fullmatch(original)
        if not parts or parts["module"] not in self._modules:
            return None
        layer = f"blk.{parts['layer']}." if parts["layer"] else ""
        own = self._modules[parts["module"]]
        return layer + (own.rstrip(".") if "." in own else own + (parts["part"] or ".weight"))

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
        wanted = order[rows]
        first, last = int(wanted.min()), int(wanted.max())
        return np.asarray(stored.read(slice(first, last + 1))[wanted - first], np.float32)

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

    def _stacked(self, name: str, experts: Sequence[tuple[StoredTensor, range]]) -> Tensor:
        """Each expert is some rows of a stored tensor."""
        height, width = len(experts[0][1]), experts[0][0].shape[-1]

        def values(rows: slice) -> Values:
            start, stop, _ = rows.indices(len(experts) * height)
            parts = []
            for number in range(start // height, -(-stop // height)):
                stored, own = experts[number]
                wanted = own[max(0, start - number * height) : stop - number * height]
                parts.append(stored.read(slice(wanted.start, wanted.stop)))
            return np.concatenate(parts)

        return computed(name, (len(experts), height, width), TensorType.F16, values)

    def _unpacked_experts(self, stored: StoredTensor) -> Iterator[Tensor]:
        """Experts are published one to a tensor. transformers fuses them, with gate before up."""
        layer = f"blk.{stored.name.split('.')[2]}"
        if fused := FUSED_EXPERTS.fullmatch(stored.name):
            kinds, (count, outputs, _) = fused["kind"].split("_"), stored.shape
            height = outputs // len(kinds)
            for place, kind in enumerate(kinds):
                starts = range(place * height, count * outputs, outputs)
                experts = [(stored, range(start, start + height)) for start in starts]
                yield self._stacked(f"{layer}.ffn_{kind}_exps.weight", experts)
        elif (one := ONE_EXPERT.fullmatch(stored.name)) and one["number"] == "0":
            numbers = range(self.hyperparameters["expert_count"])
            each = (self.base.tensors[f"{one['before']}{n}{one['after']}"] for n in numbers)
            experts = [(expert, range(stored.shape[0])) for expert in each]
            yield self._stacked(f"{layer}.ffn_{one['kind']}_exps.weight", experts)

    def _expert(self, stored: StoredTensor, name: str, first: int, step: int) -> Tensor:
        """An MXFP4 checkpoint interleaves the outputs of gate and up in one tensor."""
        experts, outputs = stored.shape[0], stored.shape[1] // step
        if stored.name.endswith("_bias"):
            shape = (experts, outputs)
            return computed(
                f"{name}.bias", shape, TensorType.F32, lambda r: stored.read(r)[:, first::step]
            )
        scales, groups = (
            self.base.tensors[stored.name.replace("_blocks", "_scales")],
            stored.shape[2],
        )

        def repacked(rows: slice) -> NDArray[Any]:
            start, stop, _ = rows.indices(experts * outputs)
            span = slice(start * step, stop * step)
            blocks = stored.raw(span, groups * 16)
            return mxfp4.to_gguf(blocks[first::step], scales.raw(span)[first::step])

        return Tensor(f"{name}.weight", (experts, outputs, groups * 32), TensorType.MXFP4, repacked)

    def _rope(self) -> Iterator[Tensor]:
        dimensions = self.hyperparameters["rope.dimension_count"]
        for name, factors in self.family.rope_factors(self.base.config, dimensions).items():
            yield Tensor(name, factors.shape, TensorType.F32, factors[None].__getitem__)

    def tensors(self) -> Iterator[Tensor]:
        """The whole model. Nothing is read until a tensor's rows are asked for."""
        yield from self._rope()
        for original, stored in sorted(self.base.tensors.items()):
            # With no output tensor, llama.cpp uses the embeddings, as tied weights do.
            tied = original == HEAD and not self.base.has_own_head
            if tied or original.endswith(("rotary_emb.inv_freq", "_proj_scales")):
                continue
            if parts := EXPERTS.fullmatch(original):
                kinds = parts["kind"].split("_")
                for first, kind in enumerate(kinds):
                    name = f"blk.{parts['layer']}.ffn_{kind}_exps"
                    yield self._expert(stored, name, first, len(kinds))
            elif ".mlp.experts." in original:
                yield from self._unpacked_experts(stored)
            else:
                yield self._dense(stored)
