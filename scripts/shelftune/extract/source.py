"""What a reader is given, and how it declines."""

from dataclasses import dataclass
from pathlib import Path

from shelftune.config.extract import Extract


@dataclass(frozen=True, slots=True)
class Source:
    """One file to read. A reader must not let the name of `path` reach the book."""

    path: Path
    id: str
    settings: Extract


class Unreadable(Exception):
    """The file gives no book. The message names the cause and the next step."""


DRM = "It is locked with DRM. Use a copy without DRM."
