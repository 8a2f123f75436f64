"""Attention that also returns the log of its softmax's denominator.

With that, attention over two parts of a KV cache can be joined, and a sink can be added. torch's
public function does not return it, so this calls the fused kernels behind that function.
"""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from shelftune.compute.checks import passes, worst_error

Kernel = Callable[[Tensor, Tensor, Tensor, Tensor, float], tuple[Tensor, Tensor]]

HIDDEN = -30_000.0
"""Finite even in float16, so that a query which sees no key gives no NaN."""
ALIGNMENT = 16


def as_bias(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """A mask to add to the scores. CUDA's kernel needs each of its rows to be aligned."""
    *shape, width = visible.shape
    bias = visible.new_full((*shape, width + -width % ALIGNMENT), HIDDEN, dtype=dtype)
    return bias[..., :width].masked_fill_(visible, 0)


def unfused(q: Tensor, k: Tensor, v: Tensor, bias: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    scores = (q * scale @ k.mT).float() + bias
    return scores.softmax(-1).to(v.dtype) @ v, scores.logsumexp(-1)


def fused(q: Tensor, k: Tensor, v: Tensor, bias: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    if q.is_cuda:
        kernel = torch.ops.aten._scaled_dot_product_efficient_attention
        output, log_sum, *_ = kernel(q, k, v, bias.expand(*q.shape[:3], -1), True, scale=scale)
    else:
        kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
        output, log_sum = kernel(q, k, v, attn_mask=bias, scale=scale)
    return output, log_sum[..., : q.shape[2]]


@cache
def checked_kernel(place: torch.device, dtype: torch.dtype, head_size: int) -> Kernel:
    """The fused kernel, if it agrees with the unfused one here. Apple's GPUs have none."""
    if place.type == "mps":
        return unfused
    values = torch.randn(3, 2, 2, 40, head_size, generator=torch.Generator().manual_seed(0))
    q, k, v = values.to(place, dtype)
    visible = torch.arange(40, device=place).expand(2, 1, 1, -1) < 25
    inputs = q[:, :, :3], k, v, as_bias(visible, dtype), head_size**-0.5

    def error() -> float:
        return worst_error(zip(fused(*inputs), unfused(*inputs), strict=True))

    return fused if passes("fused attention in generation", error, "plain attention") else unfused


def attend(queries: Tensor, states: Tensor, bias: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    """`queries` are [batch, key head, query, size] and `states` [batch, 2, key head, key, size].

    The query heads that share a key head come as its queries, so keys and values are read once.
    """
    kernel = checked_kernel(queries.device, queries.dtype, queries.shape[-1])
    output, log_sum = kernel(queries, states[:, 0], states[:, 1], bias, scale)
    return output, log_sum[..., None]
