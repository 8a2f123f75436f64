"""The decoder's passes on a GPU: packs of fixed sizes, one attention call, and CUDA graphs.

The head and the optimizer stay outside the graphs. They have few kernels, and a pack's number of
labels varies.
"""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import cast

import numpy as np
import torch

from shelftune.compute.checks import Swap, passes, swap_error, swapped, worst_error
from shelftune.compute.device import Device
from shelftune.compute.fused import fused_kernels
from shelftune.compute.graphs import Work, as_graphs, on_capture_stream
from shelftune.compute.model import Model
from shelftune.models.families import family_of
from shelftune.train.attention import (
    MaskedAttention,
    PackedAttention,
    decode,
    masked_states,
    padded_inputs,
    predicting_states,
)
from shelftune.train.batch_plan import padded_size
from shelftune.train.examples import Example
from shelftune.train.methods import has_dropout
from shelftune.train.packs import Pack

CHECKED_TOKENS = 192
"""The longest row of a sample of this size outruns gpt-oss's sliding window."""
GRAPH_TOLERANCE = 0.1
"""A GPU adds gradients in no fixed order, and that rounding passes through all the layers."""
COMPARED_VALUES = 1024

Backward = Callable[[torch.Tensor], object]


def _sample(model: Model, tokens: int, seed: int = 0) -> Pack:
    """A pack of about this many random tokens, in three rows of which two share a prefix."""
    ids = np.random.default_rng(seed).integers(model.config.vocab_size, size=tokens, dtype=np.int32)
    long, short, apart = np.split(ids, [tokens * 3 // 4, tokens * 7 // 8 - seed])
    rows = long, np.append(long[: tokens // 4], short), apart
    return Pack.of([Example("sample", row, np.arange(len(row)) > 0) for row in rows])


class _Passes:
    """The forward and backward passes for one size of pack, on tensors that stay in place."""

    def __init__(self, model: Model, device: Device, size: int) -> None:
        self._model, self._device, self.size = model, device, size
        self._pack = _sample(model, size)
        self._inputs = padded_inputs(model, device, self._pack, size)
        self.grad = 0.01 * torch.randn(size, model.config.hidden_size, device=device.place)

    def load(self, pack: Pack) -> None:
        given = padded_inputs(self._model, self._device, pack, self.size)
        for held, values in zip(self._inputs, given, strict=True):
            held.copy_(values)

    def forward(self) -> None:
        self.states = masked_states(self._model, self._device, self._pack, self._inputs)

    def backward(self) -> None:
        self.states.backward(self.grad.to(self.states.dtype))
        self.states = self.states.detach()


class Step:
    """Runs the decoder on a pack: plainly, or inside `accelerated` in the ways that passed."""

    def __init__(self, model: Model, device: Device, weights: Sequence[torch.Tensor]) -> None:
        self._model, self._device, self._weights = model, device, weights
        self.sizes: Sequence[int] | None = None
        """The sizes that packs are padded to, or None for one attention call for each example."""
        self.captured: dict[int, tuple[_Passes, Work, Work]] = {}
        """For each size, its tensors and the graphs of its forward and backward passes."""

    def forward(self, pack: Pack) -> tuple[torch.Tensor, Backward]:
        """The states that predict the labels, and a function that takes their gradient."""
        model, device = self._model, self._device
        if self.sizes is None:
            states = predicting_states(model, device, pack)
            return states, states.backward
        size, sources = padded_size(len(pack.ids), self.sizes), device.put(pack.sources)
        if size not in self.captured:
            inputs = padded_inputs(model, device, pack, size)
            states = masked_states(model, device, pack, inputs).index_select(0, sources)
            return states, states.backward
        held, replay_forward, replay_backward = self.captured[size]
        held.load(pack)
        replay_forward()

        def backward(grad: torch.Tensor) -> None:
            held.grad.zero_().index_add_(0, sources, grad.float())
            replay_backward()

        return held.states.index_select(0, sources), backward

    def drop_gradients(self) -> None:
        """A graph adds to the gradients that it was captured with, so those are only zeroed."""
        if self.sizes is None:
            for weight in self._weights:
                weight.grad = None
        else:
            torch._foreach_zero_([cast(torch.Tensor, weight.grad) for weight in self._weights])

    def save_memory(self) -> bool:
        """Free the graphs and pad as little as possible. Returns whether that is a change."""
        had_sizes = bool(self.sizes)
        self.captured, self.sizes = {}, self.sizes and ()
        return had_sizes

    def _attention_error(self) -> float:
        model, device = self._model, self._device
        pack = _sample(model, CHECKED_TOKENS)
        tokens, positions, seen = padded_inputs(model, device, pack, len(pack.ids))
        plain = PackedAttention(pack, device)
        swap = Swap(plain, "attend", MaskedAttention(pack, device, positions, seen).attend, 3)
        return swap_error([swap], partial(decode, model, device, plain, tokens, positions))

    def _fused_error(self, swaps: Sequence[Swap]) -> float:
        pack = _sample(self._model, CHECKED_TOKENS)
        with self._device.autocast():
            return swap_error(swaps, partial(predicting_states, self._model, self._device, pack))

    def _results(self, held: _Passes, forward: Work, backward: Work) -> list[torch.Tensor]:
        """The states and some values of each gradient, on another pack than the captured one."""
        self.drop_gradients()
        held.load(_sample(self._model, held.size, seed=1))
        forward()
        backward()
        held.load(_sample(self._model, held.size))
        grads = (cast(torch.Tensor, weight.grad).flatten() for weight in self._weights)
        some = [grad[:: -(-len(grad) // COMPARED_VALUES)] for grad in grads]
        return [held.states.clone(), torch.cat(some)]

    def _capture(self, sizes: Sequence[int]) -> float:
        """Capture the passes of each size, and return the error of their replay."""
        every = [_Passes(self._model, self._device, size) for size in sorted(sizes, reverse=True)]
        # A weight's gradient node keeps its stream, and one of another stream breaks a capture.
        with on_capture_stream(self._device):
            expected = [r for h in every for r in self._results(h, h.forward, h.backward)]
            works = [work for held in every for work in (held.forward, held.backward)]
            graphs = iter(as_graphs(self._device, works))
            self.captured = {held.size: (held, next(graphs), next(graphs)) for held in every}
            found = [r for captured in self.captured.values() for r in self._results(*captured)]
            return worst_error(zip(found, expected, strict=True))

    def _can_be_captured(self) -> bool:
        """Recurrent layers get batches of varying shapes, and 8-bit layers wait for the GPU."""
        model = self._model
        in_8_bits = getattr(model, "is_loaded_in_8bit", False)
        return not (family_of(model.config.to_dict()).stateful or in_8_bits or has_dropout(model))

    @contextmanager
    def accelerated(self, sizes: Sequence[int]) -> Iterator[None]:
        """Check each fast way against the plain one, and use it if it passes."""
        swaps, was_training = fused_kernels(self._model), self._model.training
        with ExitStack() as stack:
            stack.callback(self._release)
            self._model.eval()
            if passes("attention with a mask", self._attention_error, "one call for each row"):
                self.sizes = sizes
                for weight in self._weights:
                    weight.grad = torch.zeros_like(weight)
            if passes("the set of fused kernels", partial(self._fused_error, swaps), "plain ones"):
                stack.enter_context(swapped(swaps))
            self._model.train(was_training)
            if self.sizes and self._can_be_captured():
                capture, instead = partial(self._capture, sizes), "one launch for each kernel"
                if not passes("the step's CUDA graph", capture, instead, GRAPH_TOLERANCE):
                    self.captured = {}
            self.drop_gradients()
            yield

    def _release(self) -> None:
        self.captured, self.sizes = {}, None
        self.drop_gradients()
        gc.collect()
        self._device.gpu.empty_cache()
