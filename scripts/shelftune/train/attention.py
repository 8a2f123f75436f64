"""Attention over a pack, one example at a time, so that no work goes on pairs of examples.

Layers that carry state along the row get the examples as padded batches instead. So does the whole
of a model whose layers shelftune does not know.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch.nn.functional import pad, scaled_dot_product_attention

from shelftune.compute.device import Device
from shelftune.compute.model import Model
from shelftune.models.families import FAMILIES, has_family
from shelftune.train.packs import Pack, Places

PACKED = "shelftune_packed"
# A GPU's kernels want a head's size to be a multiple of this.
ALIGNMENT = 8


def _groups(contexts: Sequence[Places]) -> list[list[int]]:
    """Group examples of similar length, so that less than half of a batch is padding."""
    groups: list[list[int]] = []
    for number in sorted(range(len(contexts)), key=lambda number: -len(contexts[number])):
        if groups and 2 * len(contexts[number]) > len(contexts[groups[-1][0]]):
            groups[-1].append(number)
        else:
            groups.append([number])
    # Whitening keeps the last input that a layer had, so the largest goes last.
    return sorted(groups, key=lambda group: len(group) * len(contexts[group[0]]))


class PackedAttention:
    """What each token of a pack may see. It is worked out once for all layers."""

    def __init__(self, pack: Pack, device: Device) -> None:
        self._pack, self._device = pack, device
        self.queries, self.keys = pack.added, [len(context) for context in pack.contexts]
        self.places = device.put(np.concatenate(pack.contexts))
        self._masks: dict[tuple[int, int, int, bool], torch.Tensor] = {}

    def mask(self, example: int, window: int | None, sink: bool) -> torch.Tensor | None:
        """The mask, or None if it is just causal. A sink is a last key, which every query sees."""
        q, k = self.queries[example], self.keys[example]
        reach = min(window or k, k)
        if q == k == reach and not sink:
            return None
        if (q, k, reach, sink) not in self._masks:
            everything = torch.ones(q, k, dtype=torch.bool, device=self.places.device)
            seen = everything.tril(k - q).triu(k - q - reach + 1)
            self._masks[q, k, reach, sink] = pad(seen, (0, 1), value=True) if sink else seen
        return self._masks[q, k, reach, sink]

    @cached_property
    def _padding(self) -> tuple[list[torch.Tensor], torch.Tensor]:
        """Padded batches of places in the pack, and each token's place in all batches, joined."""
        pack = self._pack
        batches, back, start = [], np.zeros(len(pack.ids), np.int64), 0
        for group in _groups(pack.contexts):
            places = np.zeros((len(group), self.keys[group[0]]), np.int64)
            for row, number in zip(places, group, strict=True):
                context, own = pack.contexts[number], slice(-pack.added[number], None)
                row[: len(context)] = context
                back[context[own]] = start + np.arange(len(context))[own]
                start += len(row)
            batches.append(self._device.put(places))
        return batches, self._device.put(back)

    def padded(self, causal: Callable[..., torch.Tensor], row: torch.Tensor) -> torch.Tensor:
        """What a causal function gives each token of the row, from its own example alone."""
        batches, back = self._padding
        inputs = (row[0].index_select(0, b.flatten()).unflatten(0, b.shape) for b in batches)
        joined = torch.cat([causal(batch).flatten(0, 1) for batch in inputs])
        return joined.index_select(0, back)[None]


def _attend(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    mask: torch.Tensor | None,
    scale: float,
    sinks: torch.Tensor | None,
) -> torch.Tensor:
    """A sink is a logit with no value. The fused kernels have none, so it is made a key.

    That key is 1 in a new dimension, in which each query holds its head's sink.
    """
    size = q.shape[-1]
    if sinks is not None:
        held = (sinks / scale).to(q.dtype).view(1, -1, 1, 1).expand(*q.shape[:-1], 1)
        q = pad(torch.cat([q, held], -1), (0, ALIGNMENT - 1))
        k, v = pad(k, (0, ALIGNMENT, 0, 1)), pad(v, (0, ALIGNMENT, 0, 1))
        k[..., -1, size].fill_(1)
    attended = scaled_dot_product_attention(
        q, k, v, mask, is_causal=mask is None, scale=scale, enable_gqa=q.is_cpu
    )
    return attended if sinks is None else attended[..., :size]


def _packed_attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    scaling: float,
    packed: PackedAttention,
    sliding_window: int | None = None,
    s_aux: torch.Tensor | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    # On a CPU, the 16-bit kernel's backward pass is the slower one.
    dtype = torch.float32 if query.is_cpu else value.dtype

    def by_example(states: torch.Tensor) -> tuple[torch.Tensor, ...]:
        if len(packed.places) > states.shape[2]:
            states = states.transpose(1, 2).index_select(1, packed.places).transpose(1, 2)
        # A GPU's fast kernel for a mask wants a key head for each query head.
        if not states.is_cpu:
            states = states.repeat_interleave(query.shape[1] // states.shape[1], 1)
        return states.to(dtype).split_with_sizes(packed.keys, 2)

    queries = query.to(dtype).split_with_sizes(packed.queries, 2)
    examples = zip(queries, by_example(key), by_example(value), strict=True)
    with torch.autocast(query.device.type, enabled=False):
        attended = [
            _attend(q, k, v, packed.mask(index, sliding_window, s_aux is not None), scaling, s_aux)
            for index, (q, k, v) in enumerate(examples)
        ]
    return torch.cat([part.transpose(1, 2) for part in attended], 1).to(value.dtype), None


def _stateful(
    forward: Model, hidden_states: torch.Tensor, packed: PackedAttention | None = None, **more: Any
) -> Any:
    return packed.padded(forward, hidden_states) if packed else forward(hidden_states, **more)


def attend_within_examples(model: Model) -> None:
    """Switch a model of a known family to packed inputs, which `predicting_states` gives it."""
    from transformers import AttentionInterface

    if has_family(model.config.to_dict()):
        AttentionInterface.register(PACKED, _packed_attention)
        model.set_attn_implementation(PACKED)
        for layer in model.get_decoder().layers:
            if module := getattr(layer, FAMILIES[model.config.model_type].stateful or "", None):
                module.forward = partial(_stateful, module.forward)


def predicting_states(model: Model, device: Device, pack: Pack) -> torch.Tensor:
    """The last hidden states of a pack, at the tokens that predict its labels."""
    on_host = getattr(model.get_input_embeddings(), "on_host", False)
    ids = (torch.from_numpy(pack.ids) if on_host else device.put(pack.ids))[None]
    positions, sources = device.put(pack.positions)[None], device.put(pack.sources)
    packed = PackedAttention(pack, device)

    def decode(ids: torch.Tensor, **more: Any) -> Any:
        return model.get_decoder()(input_ids=ids, use_cache=False, **more).last_hidden_state

    with device.autocast():
        if has_family(model.config.to_dict()):
            states: torch.Tensor = decode(ids, position_ids=positions, packed=packed)
        else:
            states = packed.padded(decode, ids)
    return states[0].index_select(0, sources)
