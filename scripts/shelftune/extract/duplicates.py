"""Which books are copies or parts of others, and which copy to keep."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shelftune.extract.shingles import Hashes

SHARED = 0.65
"""A book with this share of its wording in another is a duplicate."""
WHOLE = 0.85
"""A copy this long, against the longest, may stand for it. A shorter one is only a part."""
FEWEST_HASHES = 12
MOST_OWNERS = 32
"""Each hash leads to this many books at most, or shared boilerplate would pair them all."""
NOISY = 0.0005
MISSPELT = 1.15
"""A copy with this many times the distinct words of another is full of misread ones."""


@dataclass(frozen=True, slots=True)
class Copy:
    """What is compared of a book. Nothing here comes from its file's name."""

    id: str
    hashes: Hashes
    variety: float = 0.0
    noise: float = 0.0
    rank: int = 0
    """Of its format, and worst for OCR."""
    accented: bool = False


@dataclass(frozen=True, slots=True)
class Match:
    keeper: str
    shared: float
    part: bool


def find_duplicates(copies: Sequence[Copy]) -> dict[str, Match]:
    """For the id of each duplicate, the copy that is kept in its place."""
    books = [copy for copy in copies if len(copy.hashes) >= FEWEST_HASHES]
    books.sort(key=lambda book: (-len(book.hashes), book.id))
    if len(books) < 2:
        return {}
    index = _Index(books)
    matches: dict[str, Match] = {}
    kept: set[str] = set()
    for book in books:
        if book.id in matches or book.id in kept:
            continue
        near = index.neighbours(book)
        hosts = [(_shared(book, other), other.id, other) for other in near if other.id in kept]
        shared, _, host = max(hosts, key=lambda found: found[:2], default=(0.0, "", book))
        if shared >= SHARED:
            matches[book.id] = Match(host.id, shared, not _is_whole(book, host))
            continue
        peers = [book]
        peers += [
            other
            for other in near
            if other.id not in matches
            and other.id not in kept
            and _is_whole(other, book)
            and _shared(other, book) >= SHARED
        ]
        keeper = _cleanest(peers)
        kept.add(keeper.id)
        for peer in peers:
            if peer is not keeper:
                matches[peer.id] = Match(keeper.id, _shared(peer, keeper), part=False)
    return matches


def _shared(book: Copy, other: Copy) -> float:
    return len(np.intersect1d(book.hashes, other.hashes, assume_unique=True)) / len(book.hashes)


def _is_whole(book: Copy, longest: Copy) -> bool:
    return len(book.hashes) >= WHOLE * len(longest.hashes)


def _cleanest(peers: Sequence[Copy]) -> Copy:
    plainest = min(peer.variety for peer in peers)
    longest = max(len(peer.hashes) for peer in peers)
    return min(
        peers,
        key=lambda peer: (
            peer.noise > NOISY,
            peer.variety > MISSPELT * plainest,
            peer.rank,
            len(peer.hashes) < 0.95 * longest,
            peer.noise,
            not peer.accented,
            peer.variety,
            peer.id,
        ),
    )


class _Index:
    """From each hash to the books that have it, longest first."""

    def __init__(self, books: Sequence[Copy]) -> None:
        self._books = books
        self._sizes = np.array([len(book.hashes) for book in books])
        hashes = np.concatenate([book.hashes for book in books])
        order = np.argsort(hashes, kind="stable")
        self._hashes = hashes[order]
        self._owners = np.repeat(np.arange(len(books), dtype=np.int32), self._sizes)[order]

    def neighbours(self, book: Copy) -> list[Copy]:
        """The other books that share enough with this one to be worth comparing."""
        starts = np.searchsorted(self._hashes, book.hashes, "left")
        ends = np.searchsorted(self._hashes, book.hashes, "right")
        counts = np.minimum(ends - starts, MOST_OWNERS)
        places = np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        owners, shared = np.unique(self._owners[places], return_counts=True)
        enough = shared >= SHARED / 2 * np.minimum(self._sizes[owners], len(book.hashes))
        return [self._books[owner] for owner in owners[enough] if self._books[owner] is not book]
