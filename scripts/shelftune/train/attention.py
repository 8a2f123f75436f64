"""Attention over a pack, one example at a time, so that nothing is spent between examples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention

from shelftune.compute.model import Model
from shelftune.train.packs import Pack

PACKED = "shelftune_packed"


@dataclass(frozen=True)
class Sight:
    """What each token of a pack may see. It is worked out once for all layers."""

    queries: list[int]
    keys: list[int]
    places: torch.Tensor
    masks: list[torch.Tensor | None]
    """None for an example that shares no opening, and so is plainly causal."""

    @classmethod
    def of(cls, pack: Pack, place: str) -> "Sight":
        keys = [len(context) for context in pack.contexts]
        masks = [
            None if q == k else torch.ones(q, k, dtype=torch.bool, device=place).tril(k - q)
            for q, k in zip(pack.added, keys, strict=True)
        ]
        return cls(
            pack.added, keys, torch.tensor(np.concatenate(pack.contexts), device=place), masks
        )


def _packed_attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    scaling: float,
    sight: Sight | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    # On a CPU, the 16-bit kernel's backward pass is the slower one.
    dtype = torch.float32 if query.is_cpu else value.dtype
    whole = [query.shape[2]]
    sight = sight or Sight(whole, whole, torch.arange(0), [None])

    def by_example(states: torch.Tensor) -> tuple[torch.Tensor, ...]:
        if sight.keys != sight.queries:
            states = states.transpose(1, 2).index_select(1, sight.places).transpose(1, 2)
        if (
            not states.is_cpu
        ):  # A GPU's fast kernel for a mask wants a key head for each query head.
            states = states.repeat_interleave(query.shape[1] // states.shape[1], 1)
        return states.to(dtype).split_with_sizes(sight.keys, 2)

    queries = query.to(dtype).split_with_sizes(sight.queries, 2)
    with torch.autocast(query.device.type, enabled=False):
        attended = [
            scaled_dot_product_attention(
                q, k, v, mask, is_causal=mask is None, scale=scaling, enable_gqa=q.is_cpu
            )
            for q, k, v, mask in zip(
                queries, by_example(key), by_example(value), sight.masks, strict=True
            )
        ]
    return torch.cat([part.transpose(1, 2) for part in attended], 1).to(value.dtype), None


def attend_within_examples(model: Model) -> None:
    """From here on the model takes a `sight`, and neither padding nor a cache."""
    from transformers import AttentionInterface

    AttentionInterface.register(PACKED, _packed_attention)
    model.set_attn_implementation(PACKED)
