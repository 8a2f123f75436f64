"""The paired test of whether a new model is worse than another on the same questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb, sqrt

MAX_LOSS = 0.10
"""The aim: a tuned model loses at most 10 points."""
SIGNIFICANCE = 0.01
EARLY_PASS_ERRORS = 2
"""A loss that is this many standard errors under the aim needs no more questions."""


@dataclass(frozen=True)
class PairedScore:
    asked: int
    right: int
    """By the new model."""
    lost: int
    """Questions that only the other model got right."""
    gained: int
    """Questions that only the new model got right."""

    @classmethod
    def of(cls, new: Sequence[bool], other: Sequence[bool]) -> "PairedScore":
        pairs = list(zip(new, other, strict=True))
        return cls(len(pairs), sum(new), pairs.count((False, True)), pairs.count((True, False)))

    @property
    def loss(self) -> float:
        return (self.lost - self.gained) / self.asked

    @property
    def is_worse(self) -> bool:
        """The loss is over the aim, and by McNemar's exact test it is not chance."""
        changed = self.lost + self.gained
        chance = sum(comb(changed, count) for count in range(self.gained + 1)) / (1 << changed)
        return self.loss > MAX_LOSS and chance < SIGNIFICANCE

    @property
    def is_clearly_within_aim(self) -> bool:
        # The added 1 keeps the standard error above zero when no answer has changed.
        error = sqrt(self.lost + self.gained + 1) / self.asked
        return self.loss + EARLY_PASS_ERRORS * error <= MAX_LOSS
