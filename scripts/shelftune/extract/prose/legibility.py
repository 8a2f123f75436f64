"""Detecting text that a broken font map or a wrong encoding has garbled."""

import re

from shelftune.extract.guard import LOST

SAMPLE_CHARS = 200_000

_UNMAPPED = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")
_CONTROL = re.compile("[\x00-\x07\x0e-\x1a\x1c-\x1f\ufffd]")
_MOJIBAKE = re.compile("[ÃÂ][\xa0-\xbf]|â€")
_ACCENTED = re.compile("[\xc0-\xff]")


def noise(text: str) -> float:
    """The share of characters that could not be decoded, or were decoded wrongly."""
    sample = text[:SAMPLE_CHARS]
    lost = sample.count(LOST) + len(_UNMAPPED.findall(sample)) + len(_MOJIBAKE.findall(sample))
    return lost / max(1, len(sample))


def is_binary(text: str) -> bool:
    """Whether these characters were decoded from binary data."""
    return len(_CONTROL.findall(text)) > max(2, 0.03 * len(text))


def is_unmapped(text: str) -> bool:
    """Whether the text has glyph numbers in place of characters."""
    return len(_UNMAPPED.findall(text)) > max(20, 0.25 * len(text))


def is_enciphered(text: str) -> bool:
    """Whether a font map gives the wrong Latin letters, judged by their share of vowels.

    A page of formulas or hexadecimal has few vowels too, so pass text from the whole book.
    """
    sample = text[:SAMPLE_CHARS]
    if len(_ACCENTED.findall(sample)) > 0.5 * len(sample):
        return True
    letters = re.sub("[^A-Za-z]+", "", sample).lower()
    vowels = sum(map(letters.count, "aeiouy"))
    return len(letters) >= max(300, 0.4 * len(sample)) and vowels < 0.25 * len(letters)
