"""How long GPU work will take here, and the guard against days on a CPU that nobody asked for."""

from shelftune.compute.device import Device
from shelftune.config.model import Train
from shelftune.config.study import Study
from shelftune.errors import UserError
from shelftune.hardware.cards import find_card
from shelftune.hardware.forecast import forecast
from shelftune.hardware.pace import EFFICIENCY, TRAINING_FLOPS, Pace
from shelftune.hardware.size import Size
from shelftune.hardware.workload import Shelf
from shelftune.models.checkpoint import Checkpoint
from shelftune.progress import duration

CPU_LIMIT_SECONDS = 6000


def training_seconds(tokens: int, model: Checkpoint, device: Device) -> float:
    efficiency = EFFICIENCY["float32" if device.dtype.itemsize == 4 else "half"]
    return tokens * TRAINING_FLOPS * model.active_parameters / (device.flops() * efficiency)


def generation_seconds(tokens: int, model: Checkpoint, device: Device) -> float:
    """In batches, reading or writing a token costs about as long as half of training on it."""
    return training_seconds(tokens, model, device) / 2


def rough_training_tokens(text: int, chat: int, study: int, settings: Train) -> int:
    """What training will see, judged from the dataset's tokens before any study row exists."""
    shelf = Shelf(text, chat, code=study)  # So that there is always enough to study.
    return int(shelf.workload(Study(), settings, False, study).trained)


def pace_on(device: Device, base: Checkpoint, teacher: Checkpoint, settings: Train) -> Pace:
    """By the card's published rates where they are known, or by a measured matrix product."""
    if device.card and (
        card := find_card(device.card.get_device_name(), device.card.mem_get_info()[1])
    ):
        return Pace.on_card(*(forecast(model, settings, card) for model in (base, teacher)))
    return Pace.at(device.flops(), device.dtype.itemsize, Size.of(base), Size.of(teacher))


def guard_cpu(seconds: float, device: Device, wanted: str) -> None:
    if wanted == "auto" and device.kind == "cpu" and seconds > CPU_LIMIT_SECONDS:
        raise UserError(
            f"No GPU was found, and this would take about {duration(seconds)} on the CPU. Choose:\n"
            "  - use a GPU: run on a machine with one, with the right torch (docs/install.md);\n"
            "  - do less: a smaller base, or lower `study.budget` or `train.max_steps`;\n"
            "  - go ahead on the CPU: set `train.device: cpu`."
        )
