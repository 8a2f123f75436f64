"""How long a workload takes: on a card that we know, or at a measured rate of arithmetic."""

from dataclasses import dataclass

from shelftune.hardware.forecast import Forecast
from shelftune.hardware.size import Size
from shelftune.hardware.workload import Workload

# With frozen weights, a token costs 2 operations a weight forward and 2 backward.
TRAINING_FLOPS = 4
# The shares of a bare matrix product's speed that training reaches. Faster products leave more of
# the time to everything else. Whole CPU runs in float32 give 0.4 to 0.6; a GPU's is a guess.
EFFICIENCY = {"float32": 0.5, "half": 0.3}


def _active_parameters(size: Size) -> float:
    experts = size.experts * size.experts_per_token / (size.expert_count or 1)
    return size.vocabulary * size.width + size.linear + experts


@dataclass(frozen=True)
class Pace:
    """Seconds for a token."""

    read: float
    written: float
    trained: float
    scored: float
    answered: float

    @classmethod
    def on_card(cls, base: Forecast, teacher: Forecast) -> "Pace":
        return cls(
            teacher.seconds_per_read_token,
            teacher.seconds_per_written_token,
            base.seconds_per_trained_token,
            base.seconds_per_scored_token,
            base.seconds_per_written_token,
        )

    @classmethod
    def at(cls, flops: float, value_bytes: int, base: Size, teacher: Size) -> "Pace":
        """A forward pass is half of training. Writing a token at a time is slower than reading."""
        useful = flops * EFFICIENCY["float32" if value_bytes == 4 else "half"]
        own, other = (TRAINING_FLOPS * _active_parameters(s) / useful for s in (base, teacher))
        return cls(other / 2, other, own, own / 2, own)

    def study_seconds(self, work: Workload) -> float:
        return work.read * self.read + work.written * self.written

    def training_seconds(self, work: Workload) -> float:
        passes = work.trained * self.trained + work.scored * self.scored
        return passes + work.answered * self.answered

    def seconds(self, work: Workload) -> float:
        return self.study_seconds(work) + self.training_seconds(work)
