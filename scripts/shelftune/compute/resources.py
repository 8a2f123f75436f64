"""Whether a whole build fits this machine's GPU, RAM and disk."""

import shutil
from pathlib import Path

import psutil

from shelftune.compute.hardware.memory import check_gpu, choose_quant, ways_to_shrink
from shelftune.compute.hardware.size import GIB, GPU_OVERHEAD, RAM_OVERHEAD, Size, gib
from shelftune.config.model import Train
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.models.checkpoint import Checkpoint
from shelftune.ollama.placement import publishes_on_box


def _check_here(base: Checkpoint, settings: Train) -> None:
    size = Size.of(base)
    if settings.device == "auto" and size.training_bytes(settings, None, 4) < 2 * GIB:
        return  # So small a model fits anywhere, and importing torch takes seconds.
    from shelftune.compute.device import choose_kind, gpu_of

    if gpu := gpu_of(kind := choose_kind(settings.device)):
        check_gpu(base, settings, gpu)
        return
    quant = choose_quant(base, settings, None)
    need = size.training_bytes(settings, quant, 2) + RAM_OVERHEAD
    if need > (total := psutil.virtual_memory().total):
        where = "On the Apple GPU" if kind == "mps" else "With no GPU"
        raise UserError(
            f"{where}, training {base.name} needs at least {gib(need)} of RAM, and this "
            f"machine has {gib(total)}. To fit, {ways_to_shrink(settings, quant)}."
        )


def disk_need(config: Config, base: Checkpoint) -> float:
    """Bytes for the download, base.gguf, merged.gguf and Ollama's copy, less what exists."""
    copies = 2 + (not base.is_complete()) + (not config.base.gguf and not config.base.ollama)
    copies += 5 * (config.train.method == "full")  # Two copies of the model, and a checkpoint.
    present = sum(path.lstat().st_size for path in Path("results").glob("*.gguf"))
    return max(0, copies * Size.of(base).file_bytes - present)


def check_resources(config: Config, base: Checkpoint, *, trains_here: bool) -> str:
    """Stop a build that cannot fit. Returns the estimate, as a sentence."""
    settings, size = config.train, Size.of(base)
    quant = choose_quant(base, settings, None)
    if size.packed_experts and config.export.quantize not in ("F16", "Q8_0"):
        raise UserError("The experts of gpt-oss are in 4 bits already. Remove `export.quantize`.")
    if trains_here:
        _check_here(base, settings)
    disk, free = disk_need(config, base), shutil.disk_usage(".").free
    if disk > free and (trains_here or not publishes_on_box(config)):
        raise UserError(
            f"A build of {base.name} needs about {gib(disk)} of disk, and {Path.cwd()} has "
            f"{gib(free)} free. Make room (`shelftune clean` lists what can go), or use -d."
        )
    gpu = size.training_bytes(settings, quant, 2) + GPU_OVERHEAD
    ram = size.training_bytes(settings, quant, 4) + RAM_OVERHEAD
    return (
        f"{base.name} should need {gib(disk)} of disk, and to train at least {gib(gpu)} on a GPU "
        f"or {gib(ram)} of RAM on a CPU."
    )
