"""Attention over a pack, one example at a time, so that no work goes on pairs of examples.

Layers that carry state along the row get the examples as padded batches instead. So does the whole
of a model whose layers shelftune does not know.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.nn.functional import pad, scaled_dot_product_attention

from shelftune.compute.device import Device
from shelftune.compute.model import Model
from shelftune.models.families import FAMILIES, has_family
from shelftune.train.packs import Pack
from shelftune.train.padded import PaddedBatches

PACKED = "shelftune_packed"
# A GPU's kernels want a head's size to be a multiple of this.
ALIGNMENT = 8


@dataclass(frozen=True)
class PackedAttention:
    """What each token of a pack may see. It is worked out once for all layers."""

    queries: list[int]
    keys: list[int]
    places: torch.Tensor
    padded: Callable[[], PaddedBatches] | None = None
    masks: dict[tuple[int, int, int, bool], torch.Tensor] = field(default_factory=dict)

    @classmethod
    def of(cls, pack: Pack, device: Device) -> "PackedAttention":
        keys = [len(context) for context in pack.contexts]
        padded = cache(partial(PaddedBatches.of, pack, device))
        return cls(pack.added, keys, device.put(np.concatenate(pack.contexts)), padded)

    def mask(self, example: int, window: int | None, sink: bool) -> torch.Tensor | None:
        """The mask, or None if it is just causal. A sink is a last key, which every query sees."""
        q, k = self.queries[example], self.keys[example]
        reach = min(window or k, k)
        if q == k == reach and not sink:
            return None
        if (q, k, reach, sink) not in self.masks:
            everything = torch.ones(q, k, dtype=torch.bool, device=self.places.device)
            seen = everything.tril(k - q).triu(k - q - reach + 1)
            self.masks[q, k, reach, sink] = pad(seen, (0, 1), value=True) if sink else seen
        return self.masks[q, k, reach, sink]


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
    packed: PackedAttention | None = None,
    sliding_window: int | None = None,
    s_aux: torch.Tensor | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    # On a CPU, the 16-bit kernel's backward pass is the slower one.
    dtype = torch.float32 if query.is_cpu else value.dtype
    # Asked for the last logits alone, Gemma 4 drops the other queries.
    lengths = [query.shape[2]], [key.shape[2]]
    packed = packed or PackedAttention(*lengths, torch.arange(0, device=query.device))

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
    if not (packed and packed.padded):
        return forward(hidden_states, **more)
    return packed.padded().run(forward, hidden_states)


def _decoder(
    forward: Model, *given: Any, packed: PackedAttention | None = None, **more: Any
) -> Any:
    if not (packed and packed.padded):
        return forward(*given, **more)
    states = packed.padded().run(
        lambda ids: forward(input_ids=ids, use_cache=False).last_hidden_state, more["input_ids"]
    )
    return SimpleNamespace(last_hidden_state=states)


def attend_within_examples(model: Model) -> None:
    """Switch the model to packed inputs. It then accepts neither padding nor a KV cache."""
    from transformers import AttentionInterface

    decoder = model.get_decoder()
    if not has_family(model.config.to_dict()):
        decoder.forward = partial(_decoder, decoder.forward)
        return
    AttentionInterface.register(PACKED, _packed_attention)
    model.set_attn_implementation(PACKED)
    stateful = FAMILIES[model.config.model_type].stateful
    for layer in decoder.layers if stateful else ():
        if module := getattr(layer, stateful or "", None):
            module.forward = partial(_stateful, module.forward)


def predicting_states(model: Model, device: Device, pack: Pack) -> torch.Tensor:
    """The last hidden states of a pack, at the tokens that predict its labels."""
    on_host = getattr(model.get_input_embeddings(), "on_host", False)
    ids = torch.from_numpy(pack.ids) if on_host else device.put(pack.ids)
    positions, sources = device.put(pack.positions), device.put(pack.sources)
    with device.autocast():
        states = model.get_decoder()(
            input_ids=ids[None],
            position_ids=positions[None],
            packed=PackedAttention.of(pack, device),
            use_cache=False,
        )
    hidden: torch.Tensor = states.last_hidden_state[0]
    return hidden.index_select(0, sources)
