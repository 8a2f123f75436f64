"""Which books add nothing to the others, and which are kept although they overlap."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from shelftune.extract.book import Block, Book
from shelftune.extract.manifest import Document, readable_text
from shelftune.extract.prose.legibility import noise
from shelftune.extract.readers.formats import FORMATS
from shelftune.extract.shelf.editions import BookText, added_text, variants
from shelftune.extract.shelf.wording import fingerprints, letters
from shelftune.runtime.files import digest
from shelftune.runtime.progress import counted, log, progress
from shelftune.text.sentences import UNSPACED

ONE_IN = 48
RELATED = 0.3
"""Two books are compared if the shorter has this share of its fingerprints in the longer."""
OVERLAP = 0.1
"""The user is told of a kept book that has this share of its body in another."""
WHOLE = 0.85
"""A copy that is shorter than this share of another is only a part of it."""
COMPLETE = 0.95
"""A copy with this share of the length of a less clean one is never dropped for it."""
CLOSEST = 3
FEWEST_HASHES = 12
MOST_OWNERS = 32
"""Each hash leads to this many books at most, or shared boilerplate would pair them all."""
NOISY = 0.0005
MISSPELT = 1.15
"""A copy with this many times the distinct words of another is full of misread ones."""
RANKS: dict[str | None, int] = {format.name: format.rank for format in FORMATS}
OCR_RANK = 1 + max(RANKS.values())
VARIANT = "[Another copy reads: {}]"

_WORD = re.compile(rf"[^\W_{UNSPACED}]+")


class _Quality(NamedTuple):
    """Lower is better, and the fields are in order of weight."""

    noise: float
    lacks_accents: bool
    variety: float
    """Distinct words for the book's length. Misread, split and glued words raise it."""


class Copy:
    """A readable file, with the facts by which it is compared. None comes from its name."""

    def __init__(self, entry: Document, read: Callable[[], Book]) -> None:
        self.entry, self.read = entry, read
        book = read()
        text = readable_text(book)
        entry.title, entry.kind, entry.chars = book.title, book.kind, len(text)
        entry.author, entry.notes = book.author, list(book.notes)
        self.digest = digest(book.kind, [record.row for record in book.records] or text)
        prose = text if book.kind == "prose" else ""
        self.hashes = np.unique(fingerprints(letters(prose), ONE_IN)[1])
        scanned = book.ocr_pages > len({block.page for block in book.blocks}) / 2
        self.rank = OCR_RANK if scanned else RANKS[entry.format]
        self.variants: dict[str, str] = {}
        """Sentences that a duplicate words differently, each with the paragraph that it is for."""

    @cached_property
    def quality(self) -> _Quality:
        text = readable_text(self.read())
        words = _WORD.findall(text.lower())
        # A vocabulary grows about as the square root of a text's length.
        return _Quality(noise(text), text.isascii(), len(set(words)) / max(1, len(words)) ** 0.5)

    def with_variants(self) -> Book:
        """The book, with each of its `variants` after its paragraph."""
        book = self.read()
        for sentence, paragraph in reversed(self.variants.items()):
            at = next((at for at, block in enumerate(book.blocks) if paragraph in block.text), 0)
            block = book.blocks[at]
            text, page = VARIANT.format(sentence), block.last_page or block.page
            book.blocks.insert(at + 1, Block(text, page=page, outline=block.outline))
        return book

    def set_aside(self, keeper: str, reason: str) -> None:
        self.entry.status, self.entry.duplicate_of, self.entry.reason = "duplicate", keeper, reason


def mark_duplicates(copies: Sequence[Copy]) -> None:
    """Record in each copy's entry whether it is a duplicate, or overlaps a cleaner book."""
    originals: dict[str | None, Copy] = {}
    same = []
    # The name only chooses among files with the same bytes. The shortest is the likely original.
    for copy in sorted(copies, key=lambda copy: (copy.rank, copy.entry.id, len(copy.entry.path))):
        original = originals.get(copy.entry.id) or originals.setdefault(copy.digest, copy)
        originals[copy.entry.id] = original
        if original is not copy:
            same.append((copy, original.entry))
    _compare([copy for copy in set(originals.values()) if len(copy.hashes) >= FEWEST_HASHES])
    for copy, entry in same:
        reason = entry.reason or "It has the same text as the kept file."
        copy.set_aside(entry.duplicate_of or entry.path, reason)


def _compare(books: Sequence[Copy]) -> None:
    related = _related(sorted(books, key=lambda book: (-len(book.hashes), book.entry.id)))
    faults = {book: _faults(book, others) for book, others in related.items()}
    best_first = sorted(faults, key=lambda book: (faults[book], book.quality, book.entry.id))
    text_of = lru_cache(2 * MOST_OWNERS)(lambda book: BookText(book.read().blocks))
    hosts: dict[Copy, list[Copy]] = {}
    with progress("Comparing copies", len(best_first), "files") as task:
        for book in reversed(best_first):
            others = [
                other
                for other in related[book]
                if other not in hosts
                and (faults.get(other, ())[:4] <= faults[book][:4] or _is_longer(other, book))
            ]
            if others and (found := _hosts(book, others, text_of)):
                hosts[book] = found
            task.advance()

    def keepers(book: Copy) -> list[Copy]:
        return [each for host in hosts[book] for each in keepers(host)] if book in hosts else [book]

    for book in hosts:
        _merge(book, list(dict.fromkeys(keepers(book))), text_of)
    kept = [book for book in best_first if book not in hosts]
    for place, book in enumerate(kept):
        for other in (other for other in related[book] if other in kept[:place]):
            if (share := text_of(book).share_in(text_of(other))) >= OVERLAP:
                book.entry.overlaps.append(other.entry.path)
                book.entry.notes.append(
                    f"It overlaps {other.entry.path}, which has {share:.0%} of its body. They "
                    "differ, so both are kept, and the paragraphs that they share are used once."
                )


def _hosts(book: Copy, others: list[Copy], text_of: Callable[[Copy], BookText]) -> list[Copy]:
    """One close book that has all of this book's body, or the others if they have it together."""
    groups = [[other] for other in others[:CLOSEST]] + [others] * (len(others) > 1)
    for group in groups:
        scanned = any(copy.rank == OCR_RANK for copy in (book, *group))
        added = added_text(text_of(book), [*map(text_of, group)], scanned)
        if added is None:
            return group if text_of(book).body else []
    log(f"{book.entry.path} has text that no other file has: {added!r:.200}")
    return []


def _merge(book: Copy, keepers: Sequence[Copy], text_of: Callable[[Copy], BookText]) -> None:
    """Set a duplicate aside. Nothing tells which copy has the slip, so both wordings are kept."""
    first = keepers[0]
    relation = "a part" if _is_longer(first, book, WHOLE) else "another copy"
    shared = len(np.intersect1d(book.hashes, first.hashes)) / len(book.hashes)
    reason = f"It is {relation} of the kept book, which has {shared:.0%} of its wording."
    book.set_aside(first.entry.path, reason)
    for keeper in keepers:
        if found := variants(text_of(book), text_of(keeper)):
            keeper.variants |= found
            keeper.entry.notes.append(
                f"Its duplicate {book.entry.path} has another word or number in "
                f"{counted(len(found), 'sentence')}. Each is added after its paragraph."
            )


def _is_longer(book: Copy, other: Copy, margin: float = COMPLETE) -> bool:
    return len(other.hashes) < margin * len(book.hashes)


def _faults(book: Copy, others: Sequence[Copy]) -> tuple[int, ...]:
    """The reasons not to keep this copy, the most serious first."""
    peers = [other for other in others if not _is_longer(book, other, WHOLE)]
    return (
        any(_is_longer(other, book, WHOLE) for other in others),
        book.quality.noise > NOISY,
        any(book.quality.variety > MISSPELT * peer.quality.variety for peer in peers),
        book.rank,
        any(_is_longer(other, book) for other in others),
    )


def _related(books: Sequence[Copy]) -> dict[Copy, list[Copy]]:
    """For each book that shares much with others, those others. The one with most comes first."""
    if len(books) < 2:
        return {}
    sizes = np.array([len(book.hashes) for book in books])
    hashes = np.concatenate([book.hashes for book in books])
    order = np.argsort(hashes, kind="stable")
    hashes, all_owners = hashes[order], np.repeat(np.arange(len(books)), sizes)[order]
    related = {}
    for book in books:
        starts = hashes.searchsorted(book.hashes, "left")
        counts = np.minimum(hashes.searchsorted(book.hashes, "right") - starts, MOST_OWNERS)
        places = np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        owners, shared = np.unique(all_owners[places], return_counts=True)
        enough = shared >= RELATED * np.minimum(sizes[owners], len(book.hashes))
        closest = owners[enough][np.argsort(-shared[enough], kind="stable")]
        if others := [books[owner] for owner in closest if books[owner] is not book]:
            related[book] = others
    return related
