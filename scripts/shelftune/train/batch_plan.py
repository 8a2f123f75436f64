"""How a step is cut into micro-batches on this device, which changes nothing but the rounding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shelftune.compute.device import Device
from shelftune.compute.hardware.memory import gpu_micro_batch
from shelftune.compute.hardware.size import Size
from shelftune.compute.model import Model, model_workers
from shelftune.config.model import Train
from shelftune.train.examples import Example
from shelftune.train.packs import Pack, packs

# Long micro-batches keep all threads busy without workers, each of which holds its activations.
TOKENS_IN_WORKERS = 2048
PACK_SIZES = 4
SIZE_MULTIPLE = 64


def padded_size(tokens: int, sizes: Sequence[int] = ()) -> int:
    """The smallest of the sizes that holds these tokens, or else the next round number."""
    rounded = -(-tokens // SIZE_MULTIPLE) * SIZE_MULTIPLE
    return min((size for size in sizes if size >= tokens), default=rounded)


def pack_sizes(lengths: Sequence[int], least: int) -> list[int]:
    """A few sizes that pad packs of these lengths little. The largest is at least `least`."""
    rounded = np.array([padded_size(length) for length in lengths])
    sizes = {padded_size(max([least, *lengths]))}

    def padded_tokens(more: int) -> int:
        ordered = np.array(sorted({more, *sizes}))
        return int(ordered[ordered.searchsorted(rounded)].sum())

    while len(sizes) < PACK_SIZES and (others := sorted(set(rounded.tolist()) - sizes)):
        sizes.add(min(others, key=padded_tokens))
    return sorted(sizes)


@dataclass(frozen=True)
class BatchPlan:
    micro_batch_tokens: int
    cpu_workers: int
    gradient_checkpointing: bool
    kept_layers: int = 0
    """With gradient checkpointing, this many of the last layers still keep their activations."""

    def cut(self, examples: Sequence[Example], settings: Train) -> list[Pack]:
        return packs(examples, settings.batch_size, self.micro_batch_tokens, self.cpu_workers)

    def smaller(self, examples: Sequence[Example], settings: Train) -> "BatchPlan | None":
        """The next plan to try for examples that ran out of memory, or None if there is none."""
        if self.kept_layers:
            return replace(self, kept_layers=self.kept_layers // 2)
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
            "kept_layers": self.kept_layers,
        }


def plan_batches(model: Model, size: Size, settings: Train, device: Device) -> BatchPlan:
    if device.kind != "cpu":
        # Apple's GPU has no fused kernels, so its layers keep up to twice as much.
        free_bytes = device.free_bytes() / (1 if device.gpu else 2)
        tokens, kept = gpu_micro_batch(size, settings, free_bytes, device.dtype.itemsize)
        return BatchPlan(tokens, 1, kept < size.layers, kept % size.layers)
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
