"""What a check finds, and its entry in verify.json."""

from dataclasses import dataclass
from typing import Any

FAILED = ".failed.json"
"""Snakemake deletes a failed rule's outputs, so a failed report gets this suffix."""
Outcome = tuple[bool, str, dict[str, Any]]
"""Whether it passed, a sentence, and the figures."""


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    required: bool
    detail: str
    figures: dict[str, Any]

    def line(self) -> str:
        verdict = "ok" if self.passed else "FAILED" if self.required else "waived"
        return f"  {verdict:6} {self.detail}"
