"""Reducing a slide that is revealed step by step to its last step."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from itertools import pairwise

from shelftune.extract.pdf.page import TextPage


def without_overlays(pages: Sequence[TextPage], keep: Container[int]) -> list[TextPage]:
    """Drop each slide whose words are all on the next one, unless its number is in `keep`."""
    kept = [
        page
        for page, following in pairwise(pages)
        if page.number in keep
        or not (page.landscape and following.landscape)
        or _words(page) - _words(following)
    ]
    return [*kept, *pages[-1:]]


def _words(page: TextPage) -> Counter[str]:
    """Count a slide's words, without the digits of its last row, where the slide number is."""
    foot = max((line.y for line in page.lines), default=0.0)
    words: Counter[str] = Counter()
    for line in page.lines:
        words.update(re.findall(r"[^\W\d]+" if line.y > foot - 2 else r"\w+", line.text))
    return words
