"""Whether a build fits the card, the RAM and the disk, and what to change if it does not."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import psutil

from shelftune.base.checkpoint import Checkpoint
from shelftune.base.size import CARD_OVERHEAD, GIB, RAM_OVERHEAD, Size, gib
from shelftune.config.model import Train
from shelftune.config.schema import Config
from shelftune.errors import UserError


@dataclass(frozen=True)
class Card:
    free: int
    total: int


def choose_quant(base: Checkpoint, settings: Train, card: Card | None) -> str | None:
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
    too_big = card and Size.of(base).training_bytes(settings, None, 2) + CARD_OVERHEAD > card.total
    return "4bit" if too_big else None


def ways_to_shrink(settings: Train, quant: str | None) -> str:
    ways = {
        "set `train.method: lora`": settings.method == "full",
        "set `train.quant: 4bit`": settings.method == "lora" and quant in (None, "8bit"),
        "set `train.optimizer: adamw_8bit`": settings.optimizer != "adamw_8bit",
        "lower `train.max_length` or `train.rank`": True,
    }
    return ", ".join(way for way, helps in ways.items() if helps) + ", or choose a smaller base"


def check_card(base: Checkpoint, settings: Train, card: Card) -> None:
    quant = choose_quant(base, settings, card)
    need = Size.of(base).training_bytes(settings, quant, 2)
    if need + CARD_OVERHEAD > card.total:
        raise UserError(
            f"Training {base.name} needs about {gib(need + CARD_OVERHEAD)}, and the card has "
            f"{gib(card.total)}. To fit, {ways_to_shrink(settings, quant)}."
        )
    if need > card.free:
        raise UserError(
            f"Training {base.name} needs about {gib(need)}, and other processes leave only "
            f"{gib(card.free)} of the card's {gib(card.total)}. Close them: `ollama ps` lists "
            "loaded models, `ollama stop` frees one, and `nvidia-smi` lists the rest."
        )


def _check_here(base: Checkpoint, settings: Train) -> None:
    size = Size.of(base)
    if settings.device == "auto" and size.training_bytes(settings, None, 4) < 2 * GIB:
        return  # It fits anywhere, and importing torch takes seconds.
    from shelftune.compute.device import card_of, choose_kind

    if card := card_of(choose_kind(settings.device)):
        check_card(base, settings, card)
        return
    quant = choose_quant(base, settings, None)
    need = size.training_bytes(settings, quant, 2) + RAM_OVERHEAD
    if need > (total := psutil.virtual_memory().total):
        raise UserError(
            f"With no GPU, training {base.name} needs at least {gib(need)} of RAM, and this "
            f"machine has {gib(total)}. To fit, {ways_to_shrink(settings, quant)}."
        )


def _disk_need(config: Config, base: Checkpoint) -> float:
    """A download, base.gguf, merged.gguf and Ollama's copy, less what is there already."""
    copies = 2 + (not base.is_complete()) + (not config.base.gguf and not config.base.ollama)
    copies += 5 * (config.train.method == "full")  # The model in two places, and a checkpoint.
    present = sum(path.lstat().st_size for path in Path("results").glob("*.gguf"))
    return max(0, copies * Size.of(base).file_bytes - present)


def check_room(config: Config, base: Checkpoint, *, trains_here: bool) -> str:
    """Stop a build that cannot fit. Returns the estimate, as a sentence."""
    settings, size = config.train, Size.of(base)
    quant = choose_quant(base, settings, None)
    if size.experts and config.export.quantize not in ("F16", "Q8_0"):
        raise UserError("The experts of gpt-oss are in 4 bits already. Remove `export.quantize`.")
    if trains_here:
        _check_here(base, settings)
    disk, free = _disk_need(config, base), shutil.disk_usage(".").free
    if disk > free:
        raise UserError(
            f"A build of {base.name} needs about {gib(disk)} of disk, and {Path.cwd()} has "
            f"{gib(free)} free. Make room (`shelftune clean` lists what can go), or use -d."
        )
    card = size.training_bytes(settings, quant, 2) + CARD_OVERHEAD
    ram = size.training_bytes(settings, quant, 4) + RAM_OVERHEAD
    return (
        f"{base.name} should need {gib(disk)} of disk, and to train at least {gib(card)} on a GPU "
        f"or {gib(ram)} of RAM on a CPU."
    )
