"""The optimizer, and its rate at each step."""

import math
from collections.abc import Sequence

import torch

from shelftune.config.model import Train


def rate_share(step: int, steps: int, settings: Train) -> float:
    """A linear rise, and then the scheduler's fall. No step has a rate of zero."""
    rise = max(1, math.ceil(settings.warmup * steps))
    if step < rise:
        return (step + 1) / rise
    left = (steps - step) / (steps - rise + 1)
    falls = {"linear": left, "cosine": (1 - math.cos(math.pi * left)) / 2, "constant": 1.0}
    return falls[settings.scheduler]


def make_optimizer(weights: Sequence[torch.Tensor], settings: Train) -> torch.optim.Optimizer:
    """Norms and biases are not decayed."""
    groups = [
        {"params": [w for w in weights if w.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [w for w in weights if w.ndim == 1], "weight_decay": 0.0},
    ]
    groups = [group for group in groups if group["params"]]
    if settings.optimizer == "adamw_8bit":
        from bitsandbytes.optim.adamw import AdamW8bit

        optimizer: torch.optim.Optimizer = AdamW8bit(groups)
        return optimizer
    return torch.optim.AdamW(groups, fused=True)
