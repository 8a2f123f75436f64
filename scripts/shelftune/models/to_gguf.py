"""Where a transformers tensor goes in a GGUF: its name, its type and the order of its rows."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shelftune.arrays import ALL
from shelftune.errors import UserError
from shelftune.gguf import mxfp4
from shelftune.gguf.file import Tensor, TensorType, Values, computed
from shelftune.models.checkpoint import HEAD, Checkpoint
from shelftune.models.families import family_of
from shelftune.models.family import MODULES, Order
from shelftune.models.safetensors_file import StoredTensor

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


class ToGguf:
    def __init__(self, base: Checkpoint) -> None:
        self.base, self.family = base, family_of(base)
        self.hyperparameters = self.family.hyperparameters(base.config)
        self._modules = {**MODULES, **self.family.modules}
        self._row_orders = self.family.row_orders(base.config)
        self._column_orders = self.family.column_orders(base.config)

    def name(self, original: str) -> str | None:
        parts = NAME.fullmatch(original)
        if not parts or parts["module"] not in self._modules:
            return None
        layer = f"blk.{parts['layer']}." if parts["layer"] else ""
        own = self._modules[parts["module"]]
        return layer + (own.rstrip(".") if "." in own else own + (parts["part"] or ".weight"))

    def order(self, name: str, count: int) -> Order:
        """For each output of GGUF tensor `name`, its place in transformers.

        transformers rotates the two halves of a head against each other; llama.cpp, neighbours.
        """
        places = np.arange(count)
        if key := self.family.interleaved_heads.get(kind_of(name)):
            return places.reshape(self.hyperparameters[key], 2, -1).swapaxes(1, 2).flatten()
        return self._row_orders.get(kind_of(name), places)

    def columns(self, name: str) -> Order | slice:
        """The same for its inputs."""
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
        """A whole GGUF tensor as transformers has it, but for dimensions of one."""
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
        """They are published one by one. transformers holds them in one tensor, gate before up."""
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
        """A checkpoint has the outputs of gate and up by turns, in one tensor."""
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
