"""The best preset that fits a machine, judged with no torch and no network."""

import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from shelftune.config.layers import read_preset
from shelftune.config.schema import Config
from shelftune.hardware.bases import published_base
from shelftune.hardware.forecast import forecast
from shelftune.hardware.size import RAM_OVERHEAD, Size

BEST_FIRST = ("qwen3.5-27b", "qwen3.5-9b", "qwen3.5-4b", "smollm2-1.7b")
ANYWHERE = "small"
DRM = Path("/sys/class/drm")
USABLE_RAM = 0.75


def card_memory() -> int:
    """The bytes of the largest NVIDIA or AMD card here, or 0."""
    query = ("nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits")
    try:
        listed = subprocess.run(query, capture_output=True, text=True, timeout=60).stdout.split()
    except (OSError, subprocess.SubprocessError):
        listed = []
    nvidia = [int(mib) << 20 for mib in listed if mib.isdigit()]
    amd = [int(file.read_text()) for file in DRM.glob("card*/device/mem_info_vram_total")]
    return max(nvidia + amd, default=0)


def _fits(preset: str, card_bytes: int, ram_bytes: int) -> bool:
    config = Config.model_validate(read_preset(preset))
    with tempfile.TemporaryDirectory() as folder:
        published = published_base(config.base.model, Path(folder))
        assert published, f"bases.yaml lacks {config.base.model}"
        base, card = published
        if card_bytes:
            return forecast(base, config.train, replace(card, memory=card_bytes)).fits
        need = Size.of(base).training_bytes(config.train, None, 4) + RAM_OVERHEAD
    return config.train.device == "auto" and need <= USABLE_RAM * ram_bytes


def best_preset(card_bytes: int, ram_bytes: int) -> str:
    """Where there is a card, training uses it, so then RAM does not count."""
    return next((name for name in BEST_FIRST if _fits(name, card_bytes, ram_bytes)), ANYWHERE)
