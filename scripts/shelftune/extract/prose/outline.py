"""Placing a book's blocks under its bookmarks or navigation entries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shelftune.extract.book import Block


@dataclass(frozen=True, slots=True)
class Mark:
    """An entry's titles, outermost first, and the index of the block at which it starts."""

    titles: tuple[str, ...]
    start: int


def under_outline(blocks: Sequence[Block], marks: Sequence[Mark]) -> list[Block]:
    """Set each block's `outline`. If several entries start at one block, the last one wins."""
    starts = {mark.start: mark.titles for mark in marks}
    titles: tuple[str, ...] = ()
    placed = []
    for index, block in enumerate(blocks):
        titles = starts.get(index, titles)
        placed.append(replace(block, outline=titles) if titles else block)
    return placed
