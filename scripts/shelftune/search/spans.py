"""Splitting a passage into sentences, and grouping those into the chunks that are ranked."""

import re
from collections.abc import Sequence

from shelftune.text.sentences import pieces, split_sentences

Span = tuple[int, int]

SENTENCE_CHARS = 500
CHUNK_CHARS = 650
"""With its heading, a chunk is read whole by the embedding model and by the cross-encoder."""
# A listing is quoted whole, and a heading is never quoted.
_UNIT = re.compile(r"^(?P<listing>```(?s:.*?)^```)|^#{1,6} .*|(?P<line>.+)", re.MULTILINE)


def sentence_spans(text: str) -> list[Span]:
    """A table's row and a list's item each count as a sentence."""
    found: list[Span] = []
    for unit in _UNIT.finditer(text):
        if unit.lastgroup:
            stop = unit.start()
            for sentence in split_sentences(unit[0]) if unit["line"] else [unit[0]]:
                for piece in pieces(sentence, SENTENCE_CHARS):
                    start = text.index(piece, stop)
                    found.append((start, stop := start + len(piece)))
    return found


def chunk_spans(sentences: Sequence[Span]) -> list[Span]:
    """Runs of whole sentences, of about equal length."""
    if not sentences:
        return []
    first, length = sentences[0][0], sentences[-1][1] - sentences[0][0]
    count = max(1, round(length / CHUNK_CHARS))
    chunks: dict[int, Span] = {}
    for start, stop in sentences:
        number = ((start + stop) // 2 - first) * count // length
        chunks[number] = chunks.get(number, (start, stop))[0], stop
    return list(chunks.values())
