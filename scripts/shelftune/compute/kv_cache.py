"""A KV cache of fixed size that stores a shared prefix once, and the attention that reads it.

Each row has room for its own tokens, and points at a slot that holds its prefix. A layer with a
sliding window has no slots: each row keeps its last tokens in a ring.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shelftune.compute.attention_kernels import as_bias, attend
from shelftune.compute.device import Device
from shelftune.compute.hardware.memory import Lengths
from shelftune.compute.model import Model
from shelftune.compute.prefixes import Tree

CACHED = "shelftune_cached"


class LayerCache:
    """One layer's keys and values, as [row or slot, 2, key head, token, size]."""

    def __init__(self, like: Tensor, rows: int, lengths: Lengths, window: int | None) -> None:
        def zeros(count: int, tokens: int) -> Tensor:
            return like.new_zeros(count, 2, like.shape[2], tokens, like.shape[4])

        self.window = window if window and window < lengths.shared + lengths.own else None
        self.own = zeros(rows, self.window or lengths.own)
        self.shared = zeros(0 if self.window else lengths.slots(rows), lengths.shared)
        self.newest_prefix = zeros(1, 0)


class KVCache:
    def __init__(self, rows: int, lengths: Lengths) -> None:
        self._rows, self._lengths = rows, lengths
        self.layers: dict[int, LayerCache] = {}

    def layer(self, index: int, like: Tensor, window: int | None) -> LayerCache:
        """A layer's shape is taken from its first keys, since layers of one model may differ."""
        if index not in self.layers:
            self.layers[index] = LayerCache(like, self._rows, self._lengths, window)
        return self.layers[index]

    def copy_slot(self, source: int, target: int) -> None:
        for layer in self.layers.values():
            if not layer.window:
                layer.shared[target] = layer.shared[source]


Attention = Callable[[LayerCache, Tensor, Tensor, float], tuple[Tensor, Tensor]]
"""Stores new keys and values, and gives `attend`'s results as [token, head, size or 1]."""


class Prefill:
    """Reads a tree that continues the first `start` tokens of the newest prefix.

    The tree becomes the prefix in a `slot`, or else its sequences go to the rows from `row` on.
    """

    def __init__(
        self, tree: Tree, start: int, device: Device, *, slot: int | None = None, row: int = 0
    ) -> None:
        self._tree, self._start, self._device = tree, start, device
        self._slot, self._row = slot, row
        self._by_window: dict[tuple[int | None, int], tuple[Tensor, Tensor]] = {}

    def _bias(self, window: int | None, group: int, dtype: torch.dtype) -> Tensor:
        visible = np.pad(self._tree.visible(), ((0, 0), (self._start, 0)), constant_values=True)
        if window:
            depths = np.array([*range(-self._start, 0), *self._tree.depths])
            visible &= depths[self._start :, None] - depths < window
        return as_bias(self._device.put(visible).repeat(1, 1, group, 1), dtype)

    def _places(self, window: int | None) -> Tensor:
        """The row, the column and the source of each token that a row keeps."""
        found = []
        for row, path in enumerate(self._tree.paths, self._row):
            sources = np.array(path, np.int64) + self._start
            columns = np.arange(len(path))
            if window:
                sources = np.concatenate([np.arange(self._start), sources])
                sources, columns = sources[-window:], np.arange(len(sources))[-window:] % window
            found.append(np.stack([np.full_like(sources, row), columns, sources]))
        return self._device.put(np.concatenate(found, 1))

    def __call__(
        self, layer: LayerCache, queries: Tensor, states: Tensor, scale: float
    ) -> tuple[Tensor, Tensor]:
        packed = states.movedim(0, 2).flatten(2, 3)[None]
        states = torch.cat([layer.newest_prefix[..., : self._start, :], packed], 3)
        heads, key_heads = queries.shape[1], states.shape[2]
        if (kind := (layer.window, heads // key_heads)) not in self._by_window:
            self._by_window[kind] = self._bias(*kind, queries.dtype), self._places(layer.window)
        bias, (rows, columns, sources) = self._by_window[kind]
        if self._slot is None:
            layer.own[rows, :, :, columns] = states[0].movedim(2, 0).index_select(0, sources)
        else:
            layer.newest_prefix = states
            if not layer.window:
                layer.shared[self._slot, :, :, : states.shape[3]] = states[0]
        queries = queries.transpose(0, 1).reshape(1, key_heads, -1, queries.shape[-1])
        output, log_sum = (
            part.reshape(heads, -1, part.shape[-1]).transpose(0, 1)
            for part in attend(queries, states, bias, scale)
        )
        return output, log_sum


class Decode:
    """Reads one token for each row, with no work on the host that depends on a tensor's values.

    Each row has a position, its prefix's length, a slot, and its place among that slot's
    `members`. `own` and `shared` are the numbers of columns to read.
    """

    def __init__(self, rows: Tensor, members: Tensor, own: int, shared: int) -> None:
        self._positions, self._prefixes, self._slots, self._places = rows
        self._members, self._own, self._shared = members, own, shared
        self._rows = torch.arange(len(self._positions), device=rows.device)
        self._by_window: dict[int | None, tuple[Tensor, ...]] = {}

    def _layout(self, window: int | None, dtype: torch.dtype) -> tuple[Tensor, ...]:
        """The column of each row's new token, and masks of the rows' and slots' filled columns."""

        def bias(counts: Tensor, width: int) -> Tensor:
            columns = torch.arange(width, device=counts.device)
            return as_bias(columns < counts[:, None, None, None], dtype)

        if window:
            return self._positions % window, bias(self._positions + 1, window)
        columns, prefixes = self._positions - self._prefixes, self._prefixes[self._members[:, 0]]
        return columns, bias(columns + 1, self._own), bias(prefixes, self._shared)

    def _on_prefixes(self, layer: LayerCache, queries: Tensor, scale: float) -> Iterator[Tensor]:
        """All the rows of a slot are its queries, so a prefix is read once for them all."""
        slots, members = self._members.shape
        key_heads = torch.arange(queries.shape[1], device=queries.device)
        by_slot = queries[self._members[:, None], key_heads[:, None]].flatten(2, 3)
        states = layer.shared[:slots, :, :, : self._shared]
        for part in attend(by_slot, states, self._by_window[None][2], scale):
            yield part.unflatten(2, (members, -1))[self._slots, :, self._places]

    def __call__(
        self, layer: LayerCache, queries: Tensor, states: Tensor, scale: float
    ) -> tuple[Tensor, Tensor]:
        if layer.window not in self._by_window:
            self._by_window[layer.window] = self._layout(layer.window, queries.dtype)
        columns, bias, *_ = self._by_window[layer.window]
        layer.own[self._rows, :, :, columns] = states[:, :, :, 0]
        queries = queries[:, :, 0].unflatten(1, (states.shape[2], -1))
        own = layer.own[: len(queries), :, :, : bias.shape[-1]]
        output, log_sum = attend(queries, own, bias, scale)
        if self._shared and not layer.window:
            on_prefix, prefix_sum = self._on_prefixes(layer, queries, scale)
            output = output.lerp(on_prefix, (prefix_sum - log_sum).sigmoid().to(output.dtype))
            log_sum = log_sum.logaddexp(prefix_sum)
        return output.flatten(1, 2), log_sum.flatten(1, 2)


def cached_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    scaling: float,
    kv_cache: KVCache,
    attention: Attention,
    sliding_window: int | None = None,
    s_aux: Tensor | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """`s_aux` has gpt-oss's sinks: one more logit for each head, which has no value."""
    states = torch.stack([key, value], 1)
    layer = kv_cache.layer(module.layer_idx, states, sliding_window)
    output, log_sum = attention(layer, query, states, scaling)
    if s_aux is not None:
        output = output * (log_sum - s_aux[:, None]).sigmoid().to(output.dtype)
    return output.unflatten(0, (len(query), -1)), None


@contextmanager
def attending_to_cache(model: Model) -> Iterator[None]:
    from transformers import AttentionInterface

    AttentionInterface.register(CACHED, cached_attention)
    before = model.config._attn_implementation
    model.set_attn_implementation(CACHED)
    try:
        yield
    finally:
        model.set_attn_implementation(before)
