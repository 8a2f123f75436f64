"""Which books add nothing to the others, and which are kept although they overlap."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from shelftune.extract.book import Block
from shelftune.extract.readers.formats import FORMATS
from shelftune.extract.shelf.editions import BookText, added_text
from shelftune.extract.shelf.wording import Hashes, fingerprints, letters
from shelftune.runtime.progress import log, progress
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
OCR_RANK = 1 + max(format.rank for format in FORMATS)

_WORD = re.compile(rf"[^\W_{UNSPACED}]+")


@dataclass(frozen=True, slots=True)
class Copy:
    """The facts by which books are compared. None comes from the name of a file."""

    id: str
    hashes: Hashes
    read_blocks: Callable[[], Sequence[Block]]
    variety: float = 0.0
    noise: float = 0.0
    rank: int = 0
    """The rank of its format, or `OCR_RANK`."""
    accented: bool = False


@dataclass(frozen=True, slots=True)
class Match:
    """A book that holds some of another book's text."""

    id: str
    shared: float
    """The share of the other book that it holds."""
    part: bool = False
    """Whether the other book is only a part of it."""


def hashes_of(text: str) -> Hashes:
    return np.unique(fingerprints(letters(text), ONE_IN)[1])


def variety_of(text: str) -> float:
    """Distinct words for the book's length. Misread, split and glued words raise it."""
    words = _WORD.findall(text.lower())
    # A vocabulary grows about as the square root of a text's length.
    return float(len(set(words)) / max(1, len(words)) ** 0.5)


def compare_copies(copies: Sequence[Copy]) -> tuple[dict[str, Match], dict[str, list[Match]]]:
    """By id: the kept book that stands for each duplicate, and the overlaps of each kept book.

    An overlap is listed under the less clean of its two books.
    """
    books = {copy.id: copy for copy in copies if len(copy.hashes) >= FEWEST_HASHES}
    related = _related(sorted(books.values(), key=lambda book: (-len(book.hashes), book.id)))
    faults = {id: _faults(books[id], others) for id, others in related.items()}
    best_first = sorted(faults, key=lambda id: (*faults[id], *_tie_break(books[id])))
    text_of = lru_cache(2 * MOST_OWNERS)(lambda id: BookText(books[id].read_blocks()))
    hosts: dict[str, str] = {}
    with progress("Comparing copies", len(best_first), "files") as task:
        for book in (books[id] for id in reversed(best_first)):
            others = [
                other
                for other in related[book.id]
                if other.id not in hosts
                and (faults.get(other.id, ())[:4] <= faults[book.id][:4] or _is_longer(other, book))
            ]
            if others and _adds_nothing(book, others, text_of):
                hosts[book.id] = others[0].id
            task.advance()

    duplicates = {}
    for id, host in hosts.items():
        while host in hosts:
            host = hosts[host]
        book, keeper = books[id], books[host]
        shared = len(np.intersect1d(book.hashes, keeper.hashes)) / len(book.hashes)
        duplicates[id] = Match(host, shared, _is_longer(keeper, book, WHOLE))
    overlaps = {}
    kept = {id: place for place, id in enumerate(best_first) if id not in hosts}
    for id, place in kept.items():
        better = [other.id for other in related[id] if kept.get(other.id, place) < place]
        shares = {other: text_of(id).share_in(text_of(other)) for other in better}
        overlaps[id] = [Match(other, share) for other, share in shares.items() if share >= OVERLAP]
    return duplicates, overlaps


def _adds_nothing(book: Copy, others: Sequence[Copy], text_of: Callable[[str], BookText]) -> bool:
    """Whether one of the closest books has all of this book's body, or they do together."""
    groups = [[other] for other in others[:CLOSEST]] + [others] * (len(others) > 1)
    for group in groups:
        scanned = any(copy.rank == OCR_RANK for copy in (book, *group))
        added = added_text(text_of(book.id), [text_of(other.id) for other in group], scanned)
        if added is None:
            return bool(text_of(book.id).body)
    log(f"The book {book.id} has text that no other file has: {added!r:.200}")
    return False


def _is_longer(book: Copy, other: Copy, margin: float = COMPLETE) -> bool:
    return len(other.hashes) < margin * len(book.hashes)


def _faults(book: Copy, others: Sequence[Copy]) -> tuple[int, ...]:
    """The reasons not to keep this copy, the most serious first."""
    peers = [other for other in others if not _is_longer(book, other, WHOLE)]
    return (
        any(_is_longer(other, book, WHOLE) for other in others),
        book.noise > NOISY,
        any(book.variety > MISSPELT * peer.variety for peer in peers),
        book.rank,
        any(_is_longer(other, book) for other in others),
    )


def _tie_break(book: Copy) -> tuple[float, bool, float, str]:
    return book.noise, not book.accented, book.variety, book.id


def _related(books: Sequence[Copy]) -> dict[str, list[Copy]]:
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
            related[book.id] = others
    return related
