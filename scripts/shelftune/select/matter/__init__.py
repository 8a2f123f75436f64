"""Telling front and back matter from the body of a book."""

from shelftune.select.structure import Structure
from shelftune.select.wordlists import plain_words

KINDS = {"contents", "copyright", "dedication", "preface", "index", "bibliography"}


def find_matter(structure: Structure) -> list[str | None]:
    """The sort of matter that each block is, or None for body text."""
    return [
        next((title for title in map(plain_words, trail) if title in KINDS), None)
        for trail in structure.trails
    ]
