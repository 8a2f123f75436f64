"""The geometry of the loss curve. The template draws it as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, isfinite, log10
from statistics import fmean

WIDTH, HEIGHT = 640, 220
MOST_POINTS = 400
TREND_SHARE = 0.04
"""The trend is a moving average, over this share of the run on each side."""
TICKS = 5


@dataclass(frozen=True)
class Chart:
    points: str
    trend: str
    steps: list[tuple[float, str]]
    """The place and label of each tick."""
    levels: list[tuple[float, str]]
    first: float
    last: float
    width: int = WIDTH
    height: int = HEIGHT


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
    levels = ceil((max(means) or 1) / spacing)
    stride = max(int(_round_step(len(losses))), 1)

    def x(step: int) -> float:
        return round(WIDTH * step / len(losses), 1)

    def y(loss: float) -> float:
        return round(HEIGHT * (1 - loss / (spacing * levels)), 1)

    def line(values: Sequence[float]) -> str:
        return " ".join(f"{x(step)},{y(loss)}" for step, loss in zip(steps, values, strict=True))

    return Chart(
        line(means),
        line(trend),
        [(x(step), f"{step:,}") for step in range(0, len(losses) + 1, stride)],
        [(y(spacing * level), f"{spacing * level:g}") for level in range(levels + 1)],
        trend[0],
        trend[-1],
    )
