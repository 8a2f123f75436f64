"""How a step is cut into micro-batches on this device, which changes nothing but the rounding."""

from dataclasses import dataclass

from shelftune.compute.device import Device
from shelftune.compute.model import Model, model_workers
from shelftune.config.model import Train
from shelftune.hardware.size import Size

# Long micro-batches keep all threads busy without workers, each of which holds its activations.
TOKENS_IN_WORKERS = 2048


@dataclass(frozen=True)
class BatchPlan:
    micro_batch_tokens: int
    cpu_workers: int
    gradient_checkpointing: bool

    def as_json(self) -> dict[str, int | bool]:
        """Under the keys that checkpoints and training summaries have."""
        return {
            "pass_tokens": self.micro_batch_tokens,
            "lanes": self.cpu_workers,
            "recompute": self.gradient_checkpointing,
        }


def plan_batches(model: Model, size: Size, settings: Train, device: Device) -> BatchPlan:
    free = max(0, device.free_bytes() - size.optimizer_bytes(settings))
    fitting = int(free / 2 / (size.layers * size.layer_values * device.dtype.itemsize))
    length = settings.max_length
    recompute = fitting < length if settings.recompute == "auto" else bool(settings.recompute)
    if device.kind != "cpu":
        return BatchPlan(max(length, min(fitting, length * settings.batch_size)), 1, recompute)
    # Workers would draw their dropout from one generator, in an order that differs from run to run.
    # In full training, each would hold gradients of the model's size.
    if settings.dropout or recompute or settings.method == "full":
        return BatchPlan(length, 1, recompute)
    workers = min(model_workers(model), min(fitting, TOKENS_IN_WORKERS) // length)
    return BatchPlan(length, max(1, workers), recompute)
