"""Where a transformers tensor goes in a GGUF: its name, its type and the order of its rows."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shelftune.errors import UserError
from shelftune.gguf import mxfp4
from shelftune.gguf.file import Tensor, TensorType, Values, computed
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.families import MODULES, family_of
from shelftune.models.rope import rope_tensors
from shelftune.models.safetensors_file import StoredTensor

NAME = re.compile(r"(?:model\.layers\.(?P<layer>\d+)\.)?(?P<module>.+?)(?P<part>\.weight|\.bias)?")
EXPERTS = re.compile(r"model\.layers\.(?P<layer>\d+)\.mlp\.experts\.(?P<kind>gate_up|down)_proj_.+")


def is_matrix(name: str, shape: tuple[int, ...]) -> bool:
    """Whether llama.cpp takes the tensor in fewer than 32 bits."""
    return len(shape) > 1 and name.endswith(".weight") and "ffn_gate_inp" not in name


class ToGguf:
    def __init__(self, base: Checkpoint) -> None:
        self.base, self.family = base, family_of(base)
        self.hyperparameters = self.family.hyperparameters(base.config)
        self._modules = {**MODULES, **self.family.modules}

    def name(self, original: str) -> str | None:
        parts = NAME.fullmatch(original)
        if not parts or parts["module"] not in self._modules:
            return None
        layer = f"blk.{parts['layer']}." if parts["layer"] else ""
        return f"{layer}{self._modules[parts['module']]}{parts['part'] or '.weight'}"

    def order(self, name: str, count: int) -> NDArray[np.int64]:
        """For each output of GGUF tensor `name`, its place in transformers.

        transformers rotates the two halves of a head against each other; llama.cpp, neighbours.
        """
        places = np.arange(count)
        if key := self.family.interleaved_heads.get(name.split(".")[-2]):
            return places.reshape(self.hyperparameters[key], 2, -1).swapaxes(1, 2).flatten()
        return places

    def ordered(self, name: str, stored: StoredTensor, rows: slice) -> Values:
        """Some rows of a tensor, with its outputs ordered as those of GGUF tensor `name`."""
        if name.split(".")[-2] not in self.family.interleaved_heads:
            return stored.read(rows)
        order = self.order(name, stored.shape[0])
        if len(stored.shape) == 1:
            return stored.read()[:, order]
        wanted = order[rows]
        first, last = int(wanted.min()), int(wanted.max())
        return np.asarray(stored.read(slice(first, last + 1))[wanted - first], np.float32)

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
        return computed(name, stored.shape, type_, lambda rows: self.ordered(name, stored, rows))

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
        for name, factors in rope_tensors(self.base.config, dimensions).items():
            yield Tensor(name, factors.shape, TensorType.F32, factors[None].__getitem__)

    def tensors(self) -> Iterator[Tensor]:
        """The whole model. Nothing is read until a tensor's rows are asked for."""
        yield from self._rope()
        for original, stored in sorted(self.base.tensors.items()):
            # With no output tensor, llama.cpp uses the embeddings, as tied weights do.
            tied = original == "lm_head.weight" and self.base.config.get("tie_word_embeddings")
            if tied or original.endswith(("rotary_emb.inv_freq", "_proj_scales")):
                continue
            if parts := EXPERTS.fullmatch(original):
                kinds = parts["kind"].split("_")
                for first, kind in enumerate(kinds):
                    name = f"blk.{parts['layer']}.ffn_{kind}_exps"
                    yield self._expert(stored, name, first, len(kinds))
            else:
                yield self._dense(stored)
