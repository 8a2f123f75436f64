"""How long GPU work will take here, and the guard against days on a CPU that nobody asked for."""

from shelftune.base.checkpoint import Checkpoint
from shelftune.compute.device import Device
from shelftune.errors import UserError
from shelftune.progress import duration

CPU_LIMIT_SECONDS = 3600

# With frozen weights, a token costs 2 operations a weight forward and 2 backward.
TRAINING_FLOPS = 4
# The shares of a bare matrix product's speed that training reaches. Faster products leave more of
# the time to everything else. The CPU's are measured; the GPU's is a guess.
EFFICIENCY = {"float32": 0.6, "half": 0.3}


def training_seconds(tokens: int, model: Checkpoint, device: Device) -> float:
    efficiency = EFFICIENCY["float32" if device.dtype.itemsize == 4 else "half"]
    return tokens * TRAINING_FLOPS * model.parameters / (device.flops() * efficiency)


def guard_cpu(seconds: float, device: Device, wanted: str) -> None:
    if wanted == "auto" and device.kind == "cpu" and seconds > CPU_LIMIT_SECONDS:
        raise UserError(
            f"No GPU was found, and this would take about {duration(seconds)} on the CPU. Choose:\n"
            "  - use a GPU: run on a machine with one, with the right torch (docs/training.md);\n"
            "  - do less: a smaller base, fewer books, or lower `train.epochs` or `train.max_steps`;\n"
            "  - go ahead on the CPU: set `train.device: cpu`."
        )
