"""Published figures of common GPUs and of the presets' bases, for planning with no network."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shelftune.compute.hardware.size import GIB
from shelftune.errors import UserError
from shelftune.models.checkpoint import Checkpoint
from shelftune.runtime.files import read_data

RESERVED = 0.4 * GIB
"""A GPU reports about this much less memory than its name says."""


@dataclass(frozen=True)
class GpuSpec:
    name: str
    memory: int
    """In bytes, as the driver reports it."""
    bytes_per_second: float
    flops: float


def find_gpu(name: str) -> GpuSpec | None:
    """Look a GPU up by the driver's name for it."""
    table = read_data(__file__, "gpus.yaml")
    matches = [key for key in table if re.search(rf"\b{key}\b", name, re.IGNORECASE)]
    if not matches:
        return None
    row = table[best := max(matches, key=len)]
    memory = int(row["gib"] * GIB - RESERVED)
    return GpuSpec(best, memory, row["gb_per_second"] * 1e9, row["tflops"] * 1e12)


def named_gpu(typed: str) -> GpuSpec:
    """The GPU that a user means by `4090`, `rtx-5060ti` or the driver's whole name."""
    names = list(read_data(__file__, "gpus.yaml"))
    squeezed = re.sub(r"[\W_]", "", typed).upper()
    spelt = (n for n in names if squeezed in ("".join(n.upper().split()[at:]) for at in (0, 1)))
    if gpu := squeezed and find_gpu(next(spelt, typed)):
        return gpu
    raise UserError(f"shelftune has no figures for `{typed}`. Choose from: {', '.join(names)}.")


def preset_gpu(model: str) -> GpuSpec:
    """The GPU that this base's preset is made for, or else a common one of 16 GB."""
    known = read_data(__file__, "bases.yaml").get(model)
    gpu = find_gpu(known["gpu"] if known else "RTX 5060 Ti")
    assert gpu, f"gpus.yaml lacks the GPU of {model}"
    return gpu


class _PublishedBase(Checkpoint):
    """A base with no files, whose dimensions are in bases.yaml."""

    def settings(self, file: str) -> dict[str, Any]:
        config = read_data(__file__, "bases.yaml")[self.name]["config"]
        return dict(config) if file == "config.json" else {}


def published_base(model: str) -> Checkpoint | None:
    is_known = model in read_data(__file__, "bases.yaml")
    return _PublishedBase(model, Path(os.devnull), "") if is_known else None
