"""Dropping debris and repeats from the kept passages, so that all kept text is in the dataset."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress

from shelftune.config.select import Dataset
from shelftune.extract.guard import LOST
from shelftune.runtime.files import digest
from shelftune.select.passage import DEBRIS, REPEAT, Passage, kept_runs
from shelftune.select.repeats import find_repeats

_UNREADABLE = re.compile(rf"{re.escape(LOST)}|[\ufffd\ue000-\uf8ff\x00-\x08\x0e-\x1f\x7f-\x9f]")
_GLYPH_NUMBER = re.compile(r"\(cid:\d+\)")
_ENCODED = re.compile(r"[A-Za-z0-9+/=]{60,}")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_FORMULA_PIECE = re.compile(r"(?:[=+<>±×·÷/\u2190-\u22ff]\s*){1,2}")
_BLANK_PAGE = re.compile(
    r"\W*(this )?page (is |has been )?(intentionally left|left intentionally) blank\W*", re.I
)


def prune(
    books: Sequence[Sequence[Passage]], settings: Dataset, pinned: Collection[int]
) -> list[list[Passage]]:
    """Each book's passages, with those that lose only some paragraphs split in two.

    Repeated text stays in the first book that has it. `pinned` holds the curation lines that name
    a passage by its id: what they keep is kept whole.
    """
    kept = [passage for book in books for passage in book if passage.decision == "keep"]
    prose = [passage for passage in kept if passage.kind == "book"]
    texts = {(id(p), at): text for p in prose for at, text in enumerate(p.paragraphs)}
    dropped: dict[tuple[int, int], str] = {}
    if settings.drop_junk:
        automatic = {id(passage) for passage in prose if passage.curation_line is None}
        dropped = {key: DEBRIS for key in texts if key[0] in automatic and is_debris(texts[key])}
    if settings.drop_repeats:
        _drop_repeated_records([passage for passage in kept if passage.row], pinned)
        clean = {key: text for key, text in texts.items() if key not in dropped}
        dropped |= dict.fromkeys(compress(clean, find_repeats([*clean.values()])), REPEAT)
    pruned = []
    for book in books:
        parts = [part for passage in book for part in _split(passage, dropped, pinned)]
        if any(part.reason in (DEBRIS, REPEAT) for part in parts):
            _drop_bare_headings(parts)
        pruned.append(parts)
    return pruned


def is_debris(paragraph: str) -> bool:
    """Whether the paragraph is debris. Tables and formulas never are."""
    if not _LETTER_OR_DIGIT.search(paragraph):
        return not _FORMULA_PIECE.fullmatch(paragraph)
    if _BLANK_PAGE.fullmatch(paragraph):
        return True
    if _share(_UNREADABLE, paragraph) + _share(_GLYPH_NUMBER, paragraph) > 0.3:
        return True
    return paragraph.count(" ") < len(paragraph) / 40 and _share(_ENCODED, paragraph) > 0.8


def _share(pattern: re.Pattern[str], text: str) -> float:
    return sum(map(len, pattern.findall(text))) / len(text)


def _drop_repeated_records(records: Sequence[Passage], pinned: Collection[int]) -> None:
    seen = set()
    for record in records:
        key = digest(record.kind, record.row)
        if key in seen and record.curation_line not in pinned:
            _drop(record, REPEAT)
        seen.add(key)


def _split(
    passage: Passage, dropped: Mapping[tuple[int, int], str], pinned: Collection[int]
) -> Iterator[Passage]:
    """The kept paragraphs as one passage, and the dropped ones as one for each reason."""
    marked = [(text, dropped.get((id(passage), at))) for at, text in enumerate(passage.paragraphs)]
    if passage.curation_line in pinned or not any(reason for _, reason in marked):
        yield passage
        return
    needs_headings = any(not reason and not text.startswith("#") for text, reason in marked)
    groups = defaultdict(list)
    for text, reason in marked:
        stays = needs_headings and reason == REPEAT and text.startswith("#")
        groups[None if stays else reason].append(text)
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
