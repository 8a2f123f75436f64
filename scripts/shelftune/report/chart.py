"""The points and axes of the loss curve. The template scales them, and draws them as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, isfinite, log10
from statistics import fmean

MOST_POINTS = 400
TREND_SHARE = 0.04
"""The trend is a moving average, over this share of the run on each side."""
TICKS = 5


@dataclass(frozen=True)
class Chart:
    points: list[tuple[int, float]]
    """Each a step and its loss. In a long run, one point stands for several steps."""
    trend: list[tuple[int, float]]
    steps: range
    """The ticks on the horizontal axis."""
    levels: list[float]


def _round_step(span: float) -> float:
    power = 10.0 ** floor(log10(span / TICKS))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor * TICKS >= span)


def loss_chart(losses: Sequence[float]) -> Chart | None:
    """None if fewer than two steps have a loss."""
    known = [(step, loss) for step, loss in enumerate(losses, 1) if isfinite(loss)]
    if len(known) < 2:
        return None
    size = ceil(len(known) / MOST_POINTS)
    buckets = [known[start : start + size] for start in range(0, len(known), size)]
    steps = [bucket[-1][0] for bucket in buckets]
    means = [fmean(loss for _, loss in bucket) for bucket in buckets]
    reach = round(len(means) * TREND_SHARE)
    trend = [fmean(means[max(at - reach, 0) : at + reach + 1]) for at in range(len(means))]
    spacing = _round_step(max(means) or 1)
    return Chart(
        list(zip(steps, means, strict=True)),
        list(zip(steps, trend, strict=True)),
        range(0, len(losses) + 1, max(int(_round_step(len(losses))), 1)),
        [spacing * level for level in range(ceil((max(means) or 1) / spacing) + 1)],
    )
