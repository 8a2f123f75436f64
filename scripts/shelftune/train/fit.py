"""How a step is cut into passes on this device, which changes nothing but the rounding."""

from dataclasses import dataclass

from shelftune.compute.device import Device
from shelftune.compute.lanes import lane_count
from shelftune.compute.model import Model
from shelftune.config.model import Train

# Lanes are for short passes. Long ones keep all threads busy, and each would hold its activations.
TOKENS_IN_LANES = 2048


@dataclass(frozen=True)
class Fit:
    pass_tokens: int
    lanes: int
    recompute: bool
    """Whether activations are computed again for the backward pass, and not kept."""


def fit_to(model: Model, settings: Train, device: Device) -> Fit:
    shape = model.config
    kept_values = shape.num_hidden_layers * (20 * shape.hidden_size + 6 * shape.intermediate_size)
    room = int(device.free_bytes() / 2 / (kept_values * device.dtype.itemsize))
    length = settings.max_length
    recompute = room < length if settings.recompute == "auto" else bool(settings.recompute)
    if device.kind != "cpu":
        return Fit(max(length, min(room, length * settings.batch_size)), 1, recompute)
    # Lanes would draw their dropout from one generator, in an order that differs from run to run.
    if settings.dropout or recompute:
        return Fit(length, 1, recompute)
    lanes = min(lane_count(device.place), min(room, TOKENS_IN_LANES) // length)
    return Fit(length, max(1, lanes), recompute)
