"""Cutting running text into overlapping chunks, with none of it lost."""

import re
from collections.abc import Iterable, Iterator

from shelftune.config.select import Dataset
from shelftune.text.sentences import SENTENCE_END, last_cut

PARAGRAPH_BREAK = "\n\n"
_BREAK = re.compile(r"\n\n+")
_HEADING = re.compile(r"#{1,6} ")
_RESUME = re.compile(rf"\n\n+|{SENTENCE_END.pattern}")


def chunk_book(runs: Iterable[str], settings: Dataset) -> Iterator[str]:
    """Chunk each run of unbroken text. A run too short for a row is joined to its neighbour."""
    joined: list[str] = []
    for run in runs:
        if joined and min(len(joined[-1]), len(run)) < settings.min_chars:
            joined[-1] += PARAGRAPH_BREAK + run
        else:
            joined.append(run)
    for run in joined:
        for start, end in chunk_spans(run, settings):
            if chunk := run[start:end].strip():
                yield chunk


def chunk_spans(text: str, settings: Dataset) -> Iterator[tuple[int, int]]:
    """The start and end of each chunk. Together they cover the text."""
    size = settings.chunk_chars
    overlap = min(settings.overlap_chars, size // 2)
    shortest = min(settings.min_chars, size // 2)
    start = done = 0
    while len(text) - start > size:
        # The cut comes early where the last chunk would be a stub.
        high = min(start + size, len(text) - shortest)
        least = max(start + shortest, done)
        done = _cut(text, least, max(least, (start + high) // 2), max(high, least + 1))
        yield start, done
        resume = _RESUME.search(text, max(done - overlap - 1, start), done) if overlap else None
        start = resume.end() if resume else done
    yield start, len(text)


def _cut(text: str, least: int, low: int, high: int) -> int:
    """Where to cut: before a late heading, or else after a paragraph, or else a sentence."""
    breaks = [
        match.end()
        for match in _BREAK.finditer(text, least, high)
        if not _HEADING.match(text, text.rfind("\n", 0, match.start()) + 1)
    ]
    late = [cut for cut in breaks if cut > low]
    if cuts := [cut for cut in late if _HEADING.match(text, cut)] or late:
        return cuts[-1]
    if breaks and not SENTENCE_END.search(text, breaks[-1], high):
        return breaks[-1]
    return last_cut(text, least, high)
