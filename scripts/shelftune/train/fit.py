"""How a step is cut into passes on this device, which changes nothing but the rounding."""

from dataclasses import dataclass

from shelftune.base.size import Size
from shelftune.compute.device import Device
from shelftune.compute.model import Model, model_lanes
from shelftune.config.model import Train

# Lanes are for short passes. Long ones keep all threads busy, and each would hold its activations.
TOKENS_IN_LANES = 2048


@dataclass(frozen=True)
class Fit:
    pass_tokens: int
    lanes: int
    recompute: bool
    """Whether activations are computed again for the backward pass, and not kept."""


def fit_to(model: Model, size: Size, settings: Train, device: Device) -> Fit:
    free = max(0, device.free_bytes() - size.optimizer_bytes(settings))
    room = int(free / 2 / (size.layers * size.layer_values * device.dtype.itemsize))
    length = settings.max_length
    recompute = room < length if settings.recompute == "auto" else bool(settings.recompute)
    if device.kind != "cpu":
        return Fit(max(length, min(room, length * settings.batch_size)), 1, recompute)
    # Lanes would draw their dropout from one generator, in an order that differs from run to run.
    # In full training, each would hold gradients of the model's size.
    if settings.dropout or recompute or settings.method == "full":
        return Fit(length, 1, recompute)
    lanes = min(model_lanes(model), min(room, TOKENS_IN_LANES) // length)
    return Fit(length, max(1, lanes), recompute)
