"""Padding in the middle of a row, for models whose cache holds a running state.

Attention can skip padding. A running state would decay through it, so a row's state is put back
where its padding ends.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import torch


def _running_states(cache: Any) -> Iterator[torch.Tensor]:
    for layer in cache.layers:
        for kind in ("conv_states", "recurrent_states"):
            yield from (state for state in getattr(layer, kind, {}).values() if state is not None)


def padded_spans(
    cache: Any, opening: Any, padding: Sequence[int], width: int, step: int
) -> Iterator[slice]:
    """Spans of at most `step` columns, each of which must be fed before the next is read.

    Each row of `cache` starts as a copy of `opening`, and continues with its `padding`.
    """
    ends = set(padding) if any(True for _ in _running_states(cache)) else set()
    for start, stop in pairwise(sorted({*range(0, width, step), *ends, width})):
        if start in ends:
            rows = [row for row, length in enumerate(padding) if length == start]
            for state, first in zip(_running_states(cache), _running_states(opening), strict=True):
                state[rows] = first
        yield slice(start, stop)
