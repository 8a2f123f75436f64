"""How far a served model's log-probabilities may be from the trained one's, on average."""

from collections.abc import Iterable

from shelftune.gguf.file import bits_of

FLOATS = ("F32", "F16", "BF16")
EXACT = 0.05
# What each rounding adds, by its bits. docs/publishing.md has the measurements behind these.
ROUNDING = {8: 0.25, 6: 0.55, 5: 1.05, 4: 1.75, 3: 2.0, 2: 2.0, 1: 2.0}
# An engine multiplies by packed weights with its inputs rounded to 8 bits.
PACKED = ROUNDING[8]


def engine_tolerance(served_types: Iterable[str]) -> float:
    """From what the served weights give in float32."""
    return round(EXACT + PACKED * any(name not in FLOATS for name in served_types), 2)


def tolerance(roundings: Iterable[str | None], served_types: Iterable[str]) -> float:
    """From what training recorded. `roundings` lie between the two, such as 4bit or Q8_0."""
    lossy = [name for name in roundings if name and name not in (*FLOATS, "mxfp4", "MXFP4")]
    added = sum(ROUNDING[bits_of(name)] for name in lossy)
    return max(round(EXACT + added, 2), engine_tolerance(served_types))
