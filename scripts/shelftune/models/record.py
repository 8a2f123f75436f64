"""base.json: the base's exact version, and where later stages find its files."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from shelftune.models.checkpoint import Checkpoint
from shelftune.models.source import described, reopened
from shelftune.runtime.files import read_json, write_json


@dataclass(frozen=True)
class Inherited:
    """The settings that the tuned model inherits from `base.ollama`."""

    parameters: dict[str, Any] = field(default_factory=dict)
    template: str | None = None
    renderer: str | None = None
    parser: str | None = None


@dataclass(frozen=True)
class Serving:
    """The GGUF that the update is merged into, if the user named one."""

    gguf: str | None = None
    rounded_to: str | None = None
    """The base GGUF's most common type, if training used more precise weights."""
    inherited: Inherited = field(default_factory=Inherited)


def record_base(path: Path, base: Checkpoint, original: Checkpoint, serving: Serving) -> None:
    write_json(path, described(base) | {"original": described(original)} | asdict(serving))


def open_original(path: Path) -> Checkpoint:
    """The 16-bit model: the base itself, unless the base came quantized."""
    record = read_json(path)
    return reopened(record.get("original", record), path)


def read_serving(path: Path) -> Serving:
    record = read_json(path)
    inherited = Inherited(**record.get("inherited", {}))
    return Serving(record.get("gguf"), record.get("rounded_to"), inherited)
