"""From one book's passages to its dataset rows."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain

from shelftune.config.select import Dataset
from shelftune.dataset.chunks import PARAGRAPH_BREAK, chunk_book
from shelftune.models.chat.rows import Row
from shelftune.runtime.files import digest
from shelftune.select.passage import DEBRIS, REPEAT, Passage, kept_runs, whole_id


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
    """Maps each passage's id to the id of the row in which it begins."""


def book_rows(
    passages: Sequence[Passage], settings: Dataset, stats: BookStats, seen: set[str]
) -> Iterator[Row]:
    """One book's rows. `seen` holds the ids of all rows so far."""
    for passage in passages:
        if passage.reason == DEBRIS:
            stats.dropped["junk paragraph"] += len(passage.paragraphs)
        elif passage.reason == REPEAT and passage.row:
            stats.dropped["identical row"] += 1
        elif passage.reason == REPEAT:
            stats.dropped["repeated paragraph"] += len(passage.paragraphs)
            stats.repeats.append(whole_id(passage.id))
    contents: list[tuple[Row, list[Passage]]] = [
        ({"kind": passage.kind, **passage.row}, [passage])
        for passage in passages
        if passage.row and passage.decision == "keep"
    ]
    contents += [
        ({"kind": "book", "text": text}, own)
        for text, own in _chunks(kept_runs(passages), settings)
    ]
    for content, sources in contents:
        row_id = digest(content)
        stats.row_of |= {p.id: row_id for p in sources if p.id not in stats.row_of}
        if row_id in seen and settings.drop_repeats:
            stats.dropped["identical row"] += 1
            continue
        seen.add(row_id)
        stats.rows.append(row_id)
        stats.chars += len(content.get("text", "")) + sum(
            len(message.get("content") or "") for message in content.get("messages", ())
        )
        # `first` is not part of the id, so marking a row keeps its cached study.
        if any(passage.first for passage in sources):
            content["first"] = True
        yield {"id": row_id, **content}


def _chunks(
    runs: Sequence[list[Passage]], settings: Dataset
) -> Iterator[tuple[str, list[Passage]]]:
    """Each chunk, and the passages that it draws on past its overlap with the one before."""
    texts = [PARAGRAPH_BREAK.join(passage.text for passage in run) for run in runs]
    whole, passages = PARAGRAPH_BREAK.join(texts), list(chain(*runs))
    ends = list(accumulate(len(passage.text) + len(PARAGRAPH_BREAK) for passage in passages))
    done = 0
    for chunk in chunk_book(texts, settings):
        start = whole.find(chunk, max(done - min(settings.overlap_chars + 1, len(chunk)), 0))
        first = bisect_right(ends, max(start, done + len(PARAGRAPH_BREAK)))
        done = start + len(chunk)
        yield chunk, passages[first : bisect_left(ends, done) + 1]
