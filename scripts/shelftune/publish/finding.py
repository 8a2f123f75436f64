"""What a check finds, and its entry in verify.json."""

from dataclasses import dataclass, field
from typing import Any

Outcome = tuple[bool, str, dict[str, Any]]
"""Whether it passed, a sentence, and the figures."""


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    required: bool
    detail: str
    figures: dict[str, Any] = field(default_factory=dict)

    def line(self) -> str:
        verdict = "ok" if self.passed else "FAILED" if self.required else "waived"
        return f"  {verdict:6} {self.detail}"
