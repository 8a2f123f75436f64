"""Attention over a pack, one example at a time, so that nothing is spent between examples."""

from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention

from shelftune.compute.model import Model

PACKED = "shelftune_packed"


def _packed_attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    scaling: float,
    example_lengths: list[int] | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    # On a CPU, the 16-bit kernel's backward pass is the slower one.
    dtype = torch.float32 if query.is_cpu else value.dtype
    lengths = example_lengths or [query.shape[2]]
    examples = zip(
        *(states.to(dtype).split(lengths, 2) for states in (query, key, value)), strict=True
    )
    with torch.autocast(query.device.type, enabled=False):
        attended = [
            scaled_dot_product_attention(q, k, v, is_causal=True, scale=scaling, enable_gqa=True)
            for q, k, v in examples
        ]
    return torch.cat([part.transpose(1, 2) for part in attended], 1).to(value.dtype), None


def attend_within_examples(model: Model) -> None:
    """From here on the model takes `example_lengths`, and neither padding nor a cache."""
    from transformers import AttentionInterface

    AttentionInterface.register(PACKED, _packed_attention)
    model.set_attn_implementation(PACKED)
