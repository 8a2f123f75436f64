"""How far a served model's log-probabilities may be from the trained one's, on average."""

from collections.abc import Iterable

from shelftune.gguf.file import bits_of

EXACT = 0.05
# What each rounding adds, by its bits. docs/publishing.md has the measurements behind these.
ROUNDING = {8: 0.25, 6: 0.55, 5: 1.05, 4: 1.75, 3: 2.0, 2: 2.0, 1: 2.0}
# An engine multiplies by packed weights with its inputs rounded to 8 bits.
PACKED = ROUNDING[8]


def tolerance(roundings: Iterable[str | None], served_types: Iterable[str]) -> float:
    """`roundings` lie between the trained weights and the served ones, such as 4bit or Q8_0."""
    floats = (None, "F32", "F16", "BF16")
    lossy = [name for name in roundings if name not in (*floats, "mxfp4", "MXFP4") and name]
    added = sum(ROUNDING[bits_of(name)] for name in lossy)
    packed = PACKED if any(name not in floats for name in served_types) else 0
    return round(EXACT + max(added, packed), 2)
