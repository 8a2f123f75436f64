"""The record of one question put to one model."""

from dataclasses import dataclass, field

__all__ = ["Trial"]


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
    """The citation of the first source, if the question was looked up."""
    cited: bool | None = None
    """Whether that source holds the answer."""
