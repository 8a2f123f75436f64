"""gpt-oss's clamped SwiGLU as one Triton kernel in each direction. Liger has none for it."""

import torch
import triton
import triton.language as tl

BLOCK = 1024


@triton.jit
def clamped_swiglu(
    both, grads, outputs, count, alpha, limit, BACKWARD: tl.constexpr, BLOCK: tl.constexpr
):
    """`both` holds `count` pairs of a gate and an up value."""
    places = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = places < count
    pairs = 2 * places[:, None] + tl.arange(0, 2)[None, :]
    raw_gate, raw_up = tl.split(tl.load(both + pairs, inside[:, None], 0.0).to(tl.float32))
    gate = tl.minimum(raw_gate, limit)
    up = tl.minimum(tl.maximum(raw_up, -limit), limit) + 1
    share = 1 / (1 + tl.exp(-alpha * gate))
    if BACKWARD:
        grad = tl.load(grads + places, inside, 0.0).to(tl.float32) * share
        by_gate = tl.where(raw_gate <= limit, grad * up * (1 + alpha * gate * (1 - share)), 0.0)
        by_up = tl.where(tl.abs(raw_up) <= limit, grad * gate, 0.0)
        joined = tl.join(by_gate, by_up).to(outputs.dtype.element_ty)
        tl.store(outputs + pairs, joined, inside[:, None])
    else:
        tl.store(outputs + places, (up * gate * share).to(outputs.dtype.element_ty), inside)


def _launch(both, grads, outputs, alpha, limit, backward):
    count = both.numel() // 2
    grid = (triton.cdiv(count, BLOCK),)
    clamped_swiglu[grid](both, grads, outputs, count, float(alpha), float(limit), backward, BLOCK)
    return outputs


class ClampedSwiglu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, both, alpha, limit):
        ctx.save_for_backward(both := both.contiguous())
        ctx.constants = alpha, limit
        outputs = both.new_empty(len(both), both.shape[1] // 2)
        return _launch(both, both, outputs, alpha, limit, False)

    @staticmethod
    def backward(ctx, *grads):
        (both,) = ctx.saved_tensors
        outputs = torch.empty_like(both)
        alpha, limit = ctx.constants
        return _launch(both, grads[0].contiguous(), outputs, alpha, limit, True), None, None
