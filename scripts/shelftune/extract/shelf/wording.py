"""Text in the form that all its copies share, for finding duplicate books and repeated paragraphs.

Case, spacing, hyphens, accents and punctuation are removed, so Chinese needs no word splitting.
Letters that OCR confuses are spelt alike. The signs that give a number its meaning stay.
"""

import re
import string
import unicodedata

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

WINDOW = 32
"""A fingerprint is a hash of this many bytes: about six English words, or eleven CJK characters."""

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_DASH = re.compile("[\u2010-\u2013\u2212]")
_OTHER_MARKS = re.compile(
    "[\u00a0\u00a1\u00ab\u00ad\u00bb\u00bf\u0300-\u036f\u2000-\u206f\u3000-\u303f\u30fb]+"
)
# A minus sign, the dash of a range, and a decimal point or comma. Not the comma of 1,000.
_NUMBER_MARK = re.compile(rb"[-.,](?=\d)(?:(?<=[\d (]-)|(?<=[\d ]\.)|(?<=\d,)(?!\d{3}\b))")
_MARKS = bytes(set((string.punctuation + string.whitespace).encode()) - set(b"$%+/<=>"))
_LOOK_ALIKE_PAIRS = {b"m": b"rn", b"w": b"vv", b"d": b"cl", b"h": b"li", b"b": b"li"}
_LOOK_ALIKES = bytes.maketrans(b"eiuf105", b"clntlos")


def letters(text: str) -> bytes:
    """Two texts with the same letters say the same."""
    if not text.isascii():
        text = _OTHER_MARKS.sub("", _DASH.sub("-", unicodedata.normalize("NFKD", text)))
    plain = text.casefold().encode(errors="replace")
    plain = _NUMBER_MARK.sub(lambda mark: b"M" if mark[0] == b"-" else b"P", plain)
    for letter, pair in _LOOK_ALIKE_PAIRS.items():
        plain = plain.replace(letter, pair)
    return plain.translate(_LOOK_ALIKES, _MARKS)


def fingerprints(stream: bytes, one_in: int) -> tuple[NDArray[np.intp], Hashes]:
    """The offsets and hashes of a sample of the windows in a stream of `letters`.

    A window's own bytes decide whether it is sampled, so copies sample the same windows.
    """
    stream = stream.ljust(WINDOW)
    eights: Hashes = np.ndarray(len(stream) - 7, "<u8", stream, strides=(1,))
    mixed = eights[: len(stream) - WINDOW + 1] * _MIXER
    offsets = np.flatnonzero(mixed < np.uint64(2**64 // one_in))
    hashes = mixed[offsets]
    for step in range(8, WINDOW, 8):
        hashes = (hashes ^ (hashes >> np.uint64(29)) ^ eights[offsets + step]) * _MIXER
    return offsets, hashes
