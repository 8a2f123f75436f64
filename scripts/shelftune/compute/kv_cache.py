"""A KV cache that is written in place, and whose rows may be padded in the middle.

transformers copies its whole cache for each new token, and again for each row that ends. With
long passages that takes several times as long as the model does.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer


class _ReservedLayer(DynamicLayer):
    """Its keys and values are views of the filled part of longer tensors."""

    def __init__(self, layer: Any, rows: torch.Tensor, room: int) -> None:
        vars(self).update(vars(layer))
        self.reserved = [
            torch.nn.functional.pad(states[rows], (0, 0, 0, room))
            for states in (layer.keys, layer.values)
        ]
        self._show(len(rows), layer.get_seq_length())

    def _show(self, rows: int, length: int) -> None:
        self.keys, self.values = (states[:rows, :, :length] for states in self.reserved)

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any
    ) -> Any:
        rows, start = len(key_states), self.get_seq_length()
        stop = start + key_states.shape[-2]
        for states, new in zip(self.reserved, (key_states, value_states), strict=True):
            states[:rows, :, start:stop] = new
        self._show(rows, stop)
        return self.keys, self.values

    def move(self, sources: torch.Tensor, targets: torch.Tensor, rows: int) -> None:
        length = self.get_seq_length()
        for states in self.reserved:
            states[targets, :, :length] = states[sources, :, :length]
        self._show(rows, length)


def reserve(cache: Any, rows: torch.Tensor, room: int) -> None:
    """Take these rows, with `room` for more tokens. Windows and running states need none."""
    for place, layer in enumerate(cache.layers):
        if type(layer) is DynamicLayer and layer.get_seq_length():
            cache.layers[place] = _ReservedLayer(layer, rows, room)
        else:
            layer.reorder_cache(rows)


def keep_rows(cache: Any, going: Sequence[int], device: str) -> list[int]:
    """Drop the other rows. Returns the new order, in which the last rows have filled the gaps."""
    last = [row for row in going if row >= len(going)]
    gaps = sorted(set(range(len(going))) - set(going))
    filled = dict(zip(gaps, last, strict=True))
    order = [filled.get(row, row) for row in range(len(going))]
    rows, sources, targets = (
        torch.tensor(values, dtype=torch.long, device=device) for values in (order, last, gaps)
    )
    for layer in cache.layers:
        if isinstance(layer, _ReservedLayer):
            layer.move(sources, targets, len(order))
        else:
            layer.reorder_cache(rows)
    return order


def _running_states(cache: Any) -> Iterator[torch.Tensor]:
    for layer in cache.layers:
        for kind in ("conv_states", "recurrent_states"):
            yield from (state for state in getattr(layer, kind, {}).values() if state is not None)


def padded_spans(
    cache: Any, opening: Any, padding: Sequence[int], width: int, step: int
) -> Iterator[slice]:
    """Spans of at most `step` columns, each of which must be fed before the next is read.

    Each row of `cache` starts as a copy of `opening`, and continues with its `padding`.
    Attention can skip padding, but a recurrent layer's state would decay through it. So a row's
    state is put back where its padding ends.
    """
    ends = set(padding) if any(True for _ in _running_states(cache)) else set()
    for start, stop in pairwise(sorted({*range(0, width, step), *ends, width})):
        if start in ends:
            rows = [row for row, length in enumerate(padding) if length == start]
            for state, first in zip(_running_states(cache), _running_states(opening), strict=True):
                state[rows] = first
        yield slice(start, stop)
