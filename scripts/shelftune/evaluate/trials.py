"""The record of one question put to one model, and the cases that ship with shelftune."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

__all__ = ["Trial"]

CASES = Path(__file__).parent / "cases"


@dataclass(frozen=True)
class Trial:
    question: str
    expected: list[str]
    reply: str
    """What the model said, with its tool calls written out."""
    right: bool
    stopped: bool
    source: str = ""
    """The passage that holds the answer, or the tools on offer."""
    row: str | None = None
    retrieved: list[str] = field(default_factory=list)
    citation: str = ""
    """Of the first source, where the question was looked up."""
    cited: bool | None = None
    """Whether that source holds the answer."""


@cache
def cases(name: str) -> Any:
    return yaml.safe_load((CASES / f"{name}.yaml").read_text("utf-8"))
