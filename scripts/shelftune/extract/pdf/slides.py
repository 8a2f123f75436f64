"""Slides that reveal themselves step by step, reduced to their last step."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from itertools import pairwise

from shelftune.extract.pdf.page import Page


def without_overlays(pages: Sequence[Page], keep: Container[int]) -> list[Page]:
    """Drop each slide that says nothing which the next does not, unless its number is in `keep`."""
    kept = [
        page
        for page, following in pairwise(pages)
        if page.number in keep
        or not (page.landscape and following.landscape)
        or _words(page) - _words(following)
    ]
    return [*kept, *pages[-1:]]


def _words(page: Page) -> Counter[str]:
    """Without the digits of the last row, where a slide's number is."""
    foot = max((line.y for line in page.lines), default=0.0)
    words: Counter[str] = Counter()
    for line in page.lines:
        words.update(re.findall(r"[^\W\d]+" if line.y > foot - 2 else r"\w+", line.text))
    return words
