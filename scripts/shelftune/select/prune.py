"""Dropping debris and repeats from the kept passages, so that all kept text is in the dataset."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from shelftune.config.select import Dataset
from shelftune.runtime.files import digest
from shelftune.select.debris import is_debris
from shelftune.select.passage import DEBRIS, REPEAT, Passage, kept_runs
from shelftune.select.repeats import find_repeats


@dataclass(slots=True)
class _Paragraph:
    text: str
    dropped_as: str | None = None

    @property
    def is_kept_text(self) -> bool:
        return not self.dropped_as and not self.text.startswith("#")


def prune(
    books: Sequence[Sequence[Passage]], settings: Dataset, pinned: Collection[int]
) -> list[list[Passage]]:
    """Each book's passages, with those that lose only some paragraphs split in two.

    Repeated text stays in the first book that has it. `pinned` holds the curation lines that name
    a passage by its id: what they keep is kept whole.
    """
    kept = [passage for book in books for passage in book if passage.decision == "keep"]
    prose = [passage for passage in kept if passage.kind == "book"]
    paragraphs = {id(passage): [*map(_Paragraph, passage.paragraphs)] for passage in prose}
    for passage in prose:
        if settings.drop_junk and passage.curation_line is None:
            for paragraph in paragraphs[id(passage)]:
                paragraph.dropped_as = DEBRIS if is_debris(paragraph.text) else None
    if settings.drop_repeats:
        _drop_repeated_records([passage for passage in kept if passage.row], pinned)
        clean = [each for own in paragraphs.values() for each in own if not each.dropped_as]
        for paragraph, repeat in zip(clean, find_repeats([p.text for p in clean]), strict=True):
            paragraph.dropped_as = REPEAT if repeat else None
    pruned = []
    for book in books:
        parts = [
            part
            for passage in book
            for part in _split(passage, paragraphs.get(id(passage), ()), pinned)
        ]
        if any(part.reason in (DEBRIS, REPEAT) for part in parts):
            _drop_bare_headings(parts)
        pruned.append(parts)
    return pruned


def _drop_repeated_records(records: Sequence[Passage], pinned: Collection[int]) -> None:
    seen = set()
    for record in records:
        key = digest(record.kind, record.row)
        if key in seen and record.curation_line not in pinned:
            _drop(record, REPEAT)
        seen.add(key)


def _split(
    passage: Passage, paragraphs: Sequence[_Paragraph], pinned: Collection[int]
) -> Iterator[Passage]:
    """The kept paragraphs as one passage, and the dropped ones as one for each reason."""
    if passage.curation_line in pinned or not any(each.dropped_as for each in paragraphs):
        yield passage
        return
    needs_headings = any(paragraph.is_kept_text for paragraph in paragraphs)
    groups = defaultdict(list)
    for paragraph in paragraphs:
        stays = needs_headings and paragraph.dropped_as == REPEAT and paragraph.text[0] == "#"
        groups[None if stays else paragraph.dropped_as].append(paragraph.text)
    for place, reason in enumerate(sorted(groups, key=bool)):
        part = replace(passage, paragraphs=groups[reason])
        if reason:
            _drop(part, reason)
        if reason and place:
            part.id, part.starts_chapter = reason[0] + passage.id[1:], False
        yield part


def _drop_bare_headings(passages: Sequence[Passage]) -> None:
    """Headings whose text has all gone teach nothing."""
    for run in kept_runs(passages):
        if all(text.startswith("#") for passage in run for text in passage.paragraphs):
            for passage in run:
                _drop(passage, DEBRIS)


def _drop(passage: Passage, reason: str) -> None:
    passage.forget_curation()
    passage.decide("drop", reason)
