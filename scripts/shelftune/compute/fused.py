"""Fused kernels for norms, gates and rotary embeddings in training. All but one are Liger's."""

import sys
from functools import partial
from typing import Any

import torch

from shelftune.compute.checks import Swap
from shelftune.compute.model import Model

# These norms store their weights less one.
OFFSET_NORMS = ("Gemma3RMSNorm", "Qwen3_5RMSNorm")


def _norm(norm: Model, states: torch.Tensor) -> Any:
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction

    epsilon = norm.eps if hasattr(norm, "eps") else norm.variance_epsilon
    offset = float(type(norm).__name__ in OFFSET_NORMS)
    # In "gemma" mode all arithmetic is in float32. The residual still needs the incoming gradient.
    return LigerRMSNormFunction.apply(states, norm.weight, epsilon, offset, "gemma", False, None)


def _feed_forward(block: Model, states: torch.Tensor) -> Any:
    from liger_kernel.ops.swiglu import LigerSiLUMulFunction

    gated = LigerSiLUMulFunction.apply(block.gate_proj(states), block.up_proj(states), 1.0, 1.0)
    return block.down_proj(gated)


def _experts_gate(experts: Model, both: torch.Tensor) -> Any:
    from shelftune.compute.gate_kernel import ClampedSwiglu

    return ClampedSwiglu.apply(both, experts.alpha, experts.limit)


def _rotate(
    per_angle: int, q: torch.Tensor, k: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor
) -> Any:
    from liger_kernel.ops.rope import LigerStridedRopeFunction

    by_token, rotated = (q.transpose(1, 2), k.transpose(1, 2)), per_angle * cos.shape[-1]
    q, k = LigerStridedRopeFunction.apply(*by_token, cos[0], sin[0], rotated, 1)
    return q.transpose(1, 2), k.transpose(1, 2)


def fused_kernels(model: Model) -> list[Swap]:
    """The swaps for a model of a known family, which is given one packed row at a time."""
    decoder, kind, swaps = model.get_decoder(), model.config.model_type, []
    for module in decoder.modules():
        name, activation = (type(m).__name__ for m in (module, getattr(module, "act_fn", None)))
        if name.endswith("RMSNorm") and hasattr(module, "weight"):
            swaps.append(Swap(module, "forward", partial(_norm, module)))
        elif hasattr(module, "gate_proj") and activation.startswith("SiLU"):
            swaps.append(Swap(module, "forward", partial(_feed_forward, module)))
        elif name == "PackedExperts":
            swaps.append(Swap(module, "gate", partial(_experts_gate, module)))
    if kind != "gemma4_text":  # Gemma 4 rotates queries and keys in separate calls.
        # gpt-oss's tables have each angle once, and all others have it twice.
        rotate = partial(_rotate, 2 if kind == "gpt_oss" else 1)
        swaps.append(Swap(sys.modules[type(decoder).__module__], "apply_rotary_pos_emb", rotate, 2))
    return swaps
