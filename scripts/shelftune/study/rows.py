"""What study makes of one passage, and keeps in its cache."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from shelftune.chat.rows import Row

NO_REPLY = "no reply"


@dataclass
class PassageRows:
    """All that was written about one passage. Its fields are the cache's keys."""

    rows: list[Row] = field(default_factory=list)
    held_out: list[dict[str, Any]] = field(default_factory=list)
    rejected: dict[str, int] = field(default_factory=Counter)
    covered: int = 0
    """Facts with at least one of the teacher's questions."""
