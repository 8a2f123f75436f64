"""Whether training fits a GPU's memory, and what to change if it does not."""

from dataclasses import dataclass

from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.hardware.size import GPU_OVERHEAD, Size, gib
from shelftune.models.checkpoint import Checkpoint


@dataclass(frozen=True)
class Gpu:
    free: int
    total: int


def choose_quant(base: Checkpoint, settings: Train, gpu: Gpu | None) -> str | None:
    """`auto` is as the base is stored, or 4 bits where 16 would not fit the card."""
    stored, wanted = base.quantization, settings.quant
    if stored and wanted not in ("auto", stored):
        raise UserError(f"{base.name} is stored in {stored}. Set `train.quant: auto`.")
    if settings.method == "full":
        if stored or wanted in ("4bit", "8bit"):
            raise UserError(
                "`train.method: full` needs a 16-bit base and no `train.quant`. "
                "Set `train.method: lora`."
            )
        return None
    if stored or wanted != "auto":
        return stored or (None if wanted == "none" else wanted)
    too_big = gpu and Size.of(base).training_bytes(settings, None, 2) + GPU_OVERHEAD > gpu.total
    return "4bit" if too_big else None


def ways_to_shrink(settings: Train, quant: str | None) -> str:
    ways = {
        "set `train.method: lora`": settings.method == "full",
        "set `train.quant: 4bit`": settings.method == "lora" and quant in (None, "8bit"),
        "set `train.optimizer: adamw_8bit`": settings.optimizer != "adamw_8bit",
        "lower `train.max_length` or `train.rank`": True,
    }
    return ", ".join(way for way, helps in ways.items() if helps) + ", or choose a smaller base"


def check_gpu(base: Checkpoint, settings: Train, gpu: Gpu) -> None:
    quant = choose_quant(base, settings, gpu)
    need = Size.of(base).training_bytes(settings, quant, 2)
    if need + GPU_OVERHEAD > gpu.total:
        raise UserError(
            f"Training {base.name} needs about {gib(need + GPU_OVERHEAD)}, and the card has "
            f"{gib(gpu.total)}. To fit, {ways_to_shrink(settings, quant)}."
        )
    if need > gpu.free:
        raise UserError(
            f"Training {base.name} needs about {gib(need)}, and other processes leave only "
            f"{gib(gpu.free)} of the card's {gib(gpu.total)}. Close them: `ollama ps` lists "
            "loaded models, `ollama stop` frees one, and `nvidia-smi` lists the rest."
        )
