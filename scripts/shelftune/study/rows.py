"""The rows that study makes of one passage."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from shelftune.models.chat.messages import message
from shelftune.models.chat.rows import Row

NO_REPLY = "no reply"


@dataclass
class PassageRows:
    rows: list[Row] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)
    """How many of the teacher's lines were rejected, by reason."""
    covered: int = 0
    """How many facts have at least one of the teacher's questions."""

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> "PassageRows":
        return cls(entry["rows"], Counter(entry["rejected"]), entry["covered"])

    def as_json(self) -> dict[str, Any]:
        """A cache entry. `held_out` is part of the stored format, and is always empty."""
        return {
            "rows": self.rows,
            "held_out": [],
            "rejected": self.rejected,
            "covered": self.covered,
        }


def question_row(kind: str, question: str, answer: str) -> Row:
    return {"kind": kind, "messages": [message("user", question), message("assistant", answer)]}
