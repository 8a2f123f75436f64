"""From one book's passages to its dataset rows."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, groupby

from shelftune.chat.rows import Row
from shelftune.config.select import Dataset
from shelftune.dataset.chunks import PARAGRAPH_BREAK, chunk_book
from shelftune.dataset.junk import is_junk
from shelftune.dataset.repeats import Repeats
from shelftune.files import digest
from shelftune.select.passage import Passage

Run = list[tuple[Passage, str]]
"""Paragraphs with no dropped text between them, each with its passage."""


@dataclass
class BookStats:
    """What one book gave: its entry in dataset.stats.json."""

    path: str
    rows: list[str] = field(default_factory=list)
    """The ids of its rows."""
    chars: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    """How many paragraphs or rows were left out, for each reason."""
    repeats: list[str] = field(default_factory=list)
    """The ids of the passages that lost a repeated paragraph."""
    row_of: dict[str, str] = field(default_factory=dict)
    """By the id of each passage, that of the row in which it begins."""


class RowMaker:
    """Makes rows book by book, and remembers enough to leave out what comes twice."""

    def __init__(self, settings: Dataset) -> None:
        self._settings = settings
        self._repeats = Repeats()
        self._ids: set[str] = set()

    def rows(self, passages: Sequence[Passage], stats: BookStats) -> Iterator[Row]:
        contents: list[tuple[Row, list[Passage]]] = [
            ({"kind": passage.kind, **passage.row}, [passage])
            for passage in passages
            if passage.row and passage.decision == "keep"
        ]
        runs = self._runs([passage for passage in passages if passage.kind == "book"], stats)
        contents += [({"kind": "book", "text": text}, own) for text, own in self._chunks(runs)]
        for content, sources in contents:
            row_id = digest(content)
            stats.row_of |= {p.id: row_id for p in sources if p.id not in stats.row_of}
            if row_id in self._ids and self._settings.drop_repeats:
                stats.dropped["identical row"] += 1
                continue
            self._ids.add(row_id)
            stats.rows.append(row_id)
            stats.chars += len(content.get("text", "")) + sum(
                len(message.get("content") or "") for message in content.get("messages", ())
            )
            # It is no part of the id, so that what was studied of the row is kept.
            if any(passage.first for passage in sources):
                content["first"] = True
            yield {"id": row_id, **content}

    def _chunks(self, runs: Sequence[Run]) -> Iterator[tuple[str, list[Passage]]]:
        """Each chunk, and the passages that it draws on past its overlap with the one before."""
        texts = [PARAGRAPH_BREAK.join(paragraph for _, paragraph in run) for run in runs]
        whole, paragraphs = PARAGRAPH_BREAK.join(texts), list(chain(*runs))
        ends = list(accumulate(len(text) + len(PARAGRAPH_BREAK) for _, text in paragraphs))
        done = 0
        for chunk in chunk_book(texts, self._settings):
            start = whole.find(
                chunk, max(done - min(self._settings.overlap_chars + 1, len(chunk)), 0)
            )
            first = bisect_right(ends, max(start, done + len(PARAGRAPH_BREAK)))
            done = start + len(chunk)
            yield chunk, [passage for passage, _ in paragraphs[first : bisect_left(ends, done) + 1]]

    def _runs(self, passages: Sequence[Passage], stats: BookStats) -> list[Run]:
        """The kept text, less junk and repeats, cut wherever passages were dropped."""
        kept: list[tuple[int, Passage, str]] = []
        gaps = 0
        for passage in passages:
            if passage.decision == "drop":
                gaps += 1
                continue
            may_be_junk = self._settings.drop_junk and passage.curation_line is None
            for paragraph in passage.paragraphs:
                if may_be_junk and is_junk(paragraph):
                    stats.dropped["junk paragraph"] += 1
                else:
                    kept.append((gaps, passage, paragraph))
        if self._settings.drop_repeats:
            marks = self._repeats.mark([paragraph for _, _, paragraph in kept])
            repeats = [entry[1].id for entry, mark in zip(kept, marks, strict=True) if mark]
            stats.dropped.update(["repeated paragraph"] * len(repeats))
            stats.repeats = list(dict.fromkeys(repeats))
            kept = [entry for entry, mark in zip(kept, marks, strict=True) if not mark]
        runs = [[entry[1:] for entry in run] for _, run in groupby(kept, lambda entry: entry[0])]
        # Headings whose text has all gone teach nothing.
        return [
            run
            for run in runs
            if not (stats.dropped and all(paragraph.startswith("#") for _, paragraph in run))
        ]
