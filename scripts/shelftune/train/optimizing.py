"""The optimizer, and its rate at each step."""

import math
from collections.abc import Sequence

import torch

from shelftune.config.model import Train


def rate_share(step: int, steps: int, settings: Train) -> float:
    """Linear warmup, then the scheduler's decay. Unlike in transformers, no step has rate 0."""
    # Noise grows with the square root of the number of steps, so a long run gets a lower rate.
    peak = math.sqrt(min(1, (settings.full_rate_steps or steps) / steps))
    warmup = max(1, math.ceil(settings.warmup * steps))
    if step < warmup:
        return peak * (step + 1) / warmup
    left = (steps - step) / (steps - warmup + 1)
    decays = {"linear": left, "cosine": (1 - math.cos(math.pi * left)) / 2, "constant": 1.0}
    return peak * decays[settings.scheduler]


def make_optimizer(
    weights: Sequence[torch.Tensor], settings: Train, output_factors: Sequence[torch.Tensor] = ()
) -> torch.optim.Optimizer:
    """Norms and biases are not decayed. LoRA+ slows the factors A."""
    ratio, decay = settings.loraplus_ratio, settings.weight_decay
    # Checkpoints store the groups, so without LoRA+ both factors must stay in one.
    apart = dict.fromkeys(output_factors if ratio != 1 else ())
    matrices = [w for w in weights if w.ndim > 1 and w not in apart]
    groups = [
        {"params": matrices, "weight_decay": decay, "lr_ratio": 1 / ratio if apart else 1},
        {"params": [w for w in weights if w.ndim == 1], "weight_decay": 0.0},
        {"params": list(apart), "weight_decay": decay / ratio},
    ]
    groups = [group for group in groups if group["params"]]
    betas = (settings.adam_beta1, 0.999)
    if settings.optimizer == "adamw_8bit":
        from bitsandbytes.optim.adamw import AdamW8bit

        optimizer: torch.optim.Optimizer = AdamW8bit(groups, betas=betas)
        return optimizer
    return torch.optim.AdamW(groups, betas=betas, fused=True)


def set_rate(optimizer: torch.optim.Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = rate * group.get("lr_ratio", 1)
