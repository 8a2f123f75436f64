"""Counts with confidence intervals."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist

__all__ = ["Score"]

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Score:
    right: int
    total: int
    low: float
    high: float
    """The Wilson interval, which stays sound for few cases and for shares near 0 or 1."""

    @classmethod
    def of(cls, marks: Iterable[bool]) -> "Score":
        listed = list(marks)
        right, total = sum(listed), len(listed)
        if not total:
            return cls(0, 0, 0.0, 1.0)
        z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
        centre = (right + z * z / 2) / (total + z * z)
        half = z * sqrt(right * (total - right) / total + z * z / 4) / (total + z * z)
        return cls(right, total, abs(round(centre - half, 4)), round(centre + half, 4))

    @property
    def share(self) -> float:
        return self.right / self.total if self.total else 0.0

    def __str__(self) -> str:
        return f"{self.right}/{self.total} ({self.low * 100:.0f}-{self.high:.0%})"
