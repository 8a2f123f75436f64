"""How a step is cut into micro-batches on this device, which changes nothing but the rounding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shelftune.compute.device import Device
from shelftune.compute.hardware.memory import gpu_micro_batch
from shelftune.compute.hardware.size import Size
from shelftune.compute.model import Model, model_workers
from shelftune.config.model import Train
from shelftune.train.examples import Example
from shelftune.train.packs import Pack, packs

# Long micro-batches keep all threads busy without workers, each of which holds its activations.
TOKENS_IN_WORKERS = 2048


@dataclass(frozen=True)
class BatchPlan:
    micro_batch_tokens: int
    cpu_workers: int
    gradient_checkpointing: bool

    def cut(self, examples: Sequence[Example], settings: Train) -> list[Pack]:
        return packs(examples, settings.batch_size, self.micro_batch_tokens, self.cpu_workers)

    def smaller(self, examples: Sequence[Example], settings: Train) -> "BatchPlan | None":
        """The next plan to try for examples that ran out of memory, or None if there is none."""
        cut = self.cut(examples, settings)
        tokens = max(len(pack.ids) for pack in cut) * 3 // 4
        tokens = min(tokens, self.micro_batch_tokens * 3 // 4)
        divisible = len(cut) < len(examples)
        may_checkpoint = not self.gradient_checkpointing and settings.recompute == "auto"
        if may_checkpoint and (not divisible or tokens < max(map(len, examples))):
            return replace(self, gradient_checkpointing=True)
        return replace(self, micro_batch_tokens=tokens) if divisible else None

    def as_json(self) -> dict[str, int | bool]:
        """The plan under the keys that checkpoints and training summaries store."""
        return {
            "pass_tokens": self.micro_batch_tokens,
            "lanes": self.cpu_workers,
            "recompute": self.gradient_checkpointing,
        }


def plan_batches(model: Model, size: Size, settings: Train, device: Device) -> BatchPlan:
    if device.kind != "cpu":
        free_bytes, value_bytes = device.free_bytes(), device.dtype.itemsize
        tokens, checkpointing = gpu_micro_batch(size, settings, free_bytes, value_bytes)
        return BatchPlan(tokens, 1, checkpointing)
    free = max(0, device.free_bytes() - size.optimizer_bytes(settings))
    fitting = int(free / 2 / size.activation_bytes(device.dtype.itemsize, checkpointing=False))
    length = settings.max_length
    recompute = fitting < length if settings.recompute == "auto" else bool(settings.recompute)
    # Workers would draw their dropout from one generator, in an order that differs from run to run.
    # In full training, each would hold gradients of the model's size.
    if settings.dropout or recompute or settings.method == "full":
        return BatchPlan(length, 1, recompute)
    workers = min(model_workers(model), min(fitting, TOKENS_IN_WORKERS) // length)
    return BatchPlan(length, max(1, workers), recompute)
