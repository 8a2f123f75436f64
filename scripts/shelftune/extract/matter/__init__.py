"""Telling front and back matter from the body of a book.

Each step labels blocks that the steps before it left alone, from the surest evidence to the
weakest. In doubt, text is body: a lost chapter costs more than a stray page.
"""

from shelftune.extract.matter.edges import mark_back, mark_front
from shelftune.extract.matter.labels import Labels
from shelftune.extract.matter.sections import mark_gutenberg, mark_semantics, mark_titled
from shelftune.extract.matter.structure import Structure


def find_matter(structure: Structure) -> list[str | None]:
    """The kind of matter that each block is, or None for body text."""
    labels = Labels(structure)
    for step in (mark_gutenberg, mark_semantics, mark_titled, mark_front, mark_back):
        step(labels)
    return labels.kinds
