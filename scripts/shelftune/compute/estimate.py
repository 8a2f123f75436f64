"""How long GPU work will take here, and the guard against days on a CPU that nobody asked for."""

from shelftune.compute.device import Device
from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.models.checkpoint import Checkpoint
from shelftune.progress import duration

CPU_LIMIT_SECONDS = 3600

# With frozen weights, a token costs 2 operations a weight forward and 2 backward.
TRAINING_FLOPS = 4
# The shares of a bare matrix product's speed that training reaches. Faster products leave more of
# the time to everything else. The CPU's are measured; the GPU's is a guess.
EFFICIENCY = {"float32": 0.8, "half": 0.3}

TOOL_ROW_TOKENS = 160
GENERAL_ROW_TOKENS = 60
READING_ROW_TOKENS = 150
STUDY_MIX_ROW_TOKENS = 68
# Study rows gain system prompts, and bring more rehearsal with them.
STUDY_GROWTH = 1.4


def training_seconds(tokens: int, model: Checkpoint, device: Device) -> float:
    efficiency = EFFICIENCY["float32" if device.dtype.itemsize == 4 else "half"]
    return tokens * TRAINING_FLOPS * model.active_parameters / (device.flops() * efficiency)


def generation_seconds(tokens: int, model: Checkpoint, device: Device) -> float:
    """In batches, reading or writing a token costs about as long as half of training on it."""
    return training_seconds(tokens, model, device) / 2


def rough_training_tokens(text: int, chat: int, study: int, settings: Train) -> int:
    """What training will see, judged from the dataset's tokens before any study row exists."""
    rehearsal = TOOL_ROW_TOKENS * settings.tool_rows + GENERAL_ROW_TOKENS * settings.general_rows
    rehearsal += settings.reading_rows * (READING_ROW_TOKENS + settings.reading_chars // 2)
    tokens = (
        settings.text_epochs * text + settings.epochs * (chat + STUDY_GROWTH * study) + rehearsal
    )
    step = settings.batch_size * settings.grad_accum * STUDY_MIX_ROW_TOKENS
    return int(min(tokens, settings.max_steps * step) if settings.max_steps else tokens)


def guard_cpu(seconds: float, device: Device, wanted: str) -> None:
    if wanted == "auto" and device.kind == "cpu" and seconds > CPU_LIMIT_SECONDS:
        raise UserError(
            f"No GPU was found, and this would take about {duration(seconds)} on the CPU. Choose:\n"
            "  - use a GPU: run on a machine with one, with the right torch (docs/install.md);\n"
            "  - do less: a smaller base, or lower `study.budget` or `train.max_steps`;\n"
            "  - go ahead on the CPU: set `train.device: cpu`."
        )
