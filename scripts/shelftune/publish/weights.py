"""The check that each tensor of the served file is the base plus its update, rounded.

Rounding to 4 bits moves a tensor further than training does, and moves predictions further than a
skipped projection does. But its errors are unrelated to the update, so along the update's
direction they cancel, and the share of the update that is there can be read off.
"""

import math
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from shelftune.models.gguf.file import MOST_THREADS, Tensor, TensorType, Values, bits_of
from shelftune.publish.expected import Expected
from shelftune.publish.finding import Outcome
from shelftune.runtime.progress import progress

# docs/publishing.md has the measurements behind these two.
SHARE_TOLERANCE = 0.2
MAX_ERROR = 1.5
STANDARD_ERRORS = 6
BLOCK = 32
# The step between a float's values as a share of the value, at most. MXFP4 is copied, not rounded.
FLOAT_STEPS = {
    TensorType.F32: 2.0**-23,
    TensorType.F16: 2.0**-10,
    TensorType.BF16: 2.0**-7,
    TensorType.MXFP4: 0.0,
}
SMALLEST_STEP = 2.0**-24


@dataclass(frozen=True)
class Comparison:
    name: str
    fault: str | None = None
    error: float = 0.0
    """The tensor's distance from the expected values, as a multiple of its rounding error."""
    share: float | None = None
    """How much of its update the tensor holds. None if it has none, or rounding hides it."""


def _rounding_variance(values: Values, type_: TensorType) -> Values:
    """The variance of each value's rounding error. A block's largest value sets its step size."""
    if type_ in FLOAT_STEPS:
        steps = np.abs(values) * FLOAT_STEPS[type_]
    else:
        largest = np.abs(values).reshape(-1, BLOCK).max(1).repeat(BLOCK)
        steps = largest / 2 ** (bits_of(type_.name) - 1)
    return np.asarray(np.square(np.maximum(steps, SMALLEST_STEP)) / 12, np.float32)


def _judge(name: str, type_: TensorType, sums: Sequence[float]) -> Comparison:
    squared_error, variance, squared_update, along, variance_along = sums
    error, share, fault = math.sqrt(squared_error / variance), None, None
    if squared_update:
        share = 1 + along / squared_update
        allowed = max(SHARE_TOLERANCE, STANDARD_ERRORS * math.sqrt(variance_along) / squared_update)
        if not abs(share - 1) <= allowed:
            fault = f"holds {round(100 * share, 0):z.0f}% of its update"
        elif allowed >= 1:
            share = None
    if not fault and not error <= MAX_ERROR:
        fault = f"is {error:.3g} times as far from its right values as {type_.name} explains"
    return Comparison(name, fault, error, share)


def _compare(name: str, served: Tensor | None, expected: Expected) -> Comparison:
    base, trained = expected.base[name], expected.trained.get(name)
    if served is None or served.shape != base.shape:
        return Comparison(name, f"has the shape {served.shape}" if served else "is missing")
    sums = np.zeros(5)
    for rows in base.blocks():
        copied = not trained and served.type == base.type
        if copied and served.stored(rows).tobytes() == base.stored(rows).tobytes():
            continue
        before = base.values(rows).ravel()
        after = trained.values(rows).ravel() if trained else before
        error, update = served.values(rows).ravel() - after, after - before
        variance = _rounding_variance(after, served.type)
        products = [error @ error, variance.sum(), update @ update, error @ update]
        sums += [*products, variance @ np.square(update)]
    return _judge(name, served.type, sums.tolist()) if sums.any() else Comparison(name)


def compare_weights(served: Mapping[str, Tensor], expected: Expected) -> list[Comparison]:
    def compare(name: str) -> Comparison:
        with np.errstate(all="ignore"):  # A value that is not finite fails the comparison.
            return _compare(name, served.get(name), expected)

    found = [Comparison(name, "is not the base's") for name in served if name not in expected.base]
    with (
        progress("Comparing the weights", len(expected.base), "tensors") as task,
        threadpool_limits(1),
        ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool,
    ):
        for comparison in pool.map(compare, expected.base):
            found.append(comparison)
            task.advance()
    return found


def same_weights(comparisons: Sequence[Comparison], updates: int) -> Outcome:
    if faults := {one.name: one.fault for one in comparisons if one.fault}:
        name, fault = next(iter(faults.items()))
        detail = f"{len(faults)} of {len(comparisons)} tensors are wrong: {name} {fault}"
        return False, detail, {"faults": faults}
    shares = [one.share for one in comparisons if one.share is not None]
    error = max(one.error for one in comparisons)
    detail = f"its {len(comparisons)} tensors are the right ones, rounded"
    figures = {"updates": updates, "updates_seen": len(shares), "largest_error": error}
    if shares:
        detail += f", and hold {min(shares):.0%} to {max(shares):.0%} of {len(shares)} updates"
        figures |= {"least_share": min(shares), "greatest_share": max(shares)}
    if len(shares) < updates:
        detail += f"; {updates - len(shares)} updates are too small to see under the rounding"
    return True, detail, figures
