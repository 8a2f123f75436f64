"""The best preset that fits a machine, judged with no torch and no network."""

from pathlib import Path

from shelftune.compute.hardware.gpus import published_base
from shelftune.compute.hardware.memory import plan_memory
from shelftune.compute.hardware.size import RAM_OVERHEAD, Size
from shelftune.config.layers import read_preset
from shelftune.config.schema import Config
from shelftune.runtime.driver import output_lines

BEST_FIRST = ("qwen3.5-27b", "qwen3.5-9b", "qwen3.5-4b", "smollm2-1.7b")
ANYWHERE = "small"
DRM = Path("/sys/class/drm")
USABLE_RAM = 0.75


def largest_gpu_bytes() -> int:
    """The bytes of the largest NVIDIA or AMD GPU here, or 0."""
    query = ("nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits")
    nvidia = [int(mib) << 20 for mib in output_lines(*query) if mib.isdigit()]
    amd = [int(file.read_text()) for file in DRM.glob("card*/device/mem_info_vram_total")]
    return max(nvidia + amd, default=0)


def _fits(preset: str, gpu_bytes: int, ram_bytes: int) -> bool:
    config = Config.model_validate(read_preset(preset))
    base = published_base(config.base.model)
    assert base, f"bases.yaml lacks {config.base.model}"
    if gpu_bytes:
        return plan_memory(base, config.train, gpu_bytes).fits
    need = Size.of(base).training_bytes(config.train, None, 4) + RAM_OVERHEAD
    return config.train.device == "auto" and need <= USABLE_RAM * ram_bytes


def best_preset(gpu_bytes: int, ram_bytes: int) -> str:
    """Training uses a GPU if there is one, and then RAM does not matter."""
    return next((name for name in BEST_FIRST if _fits(name, gpu_bytes, ram_bytes)), ANYWHERE)
