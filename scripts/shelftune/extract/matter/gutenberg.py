"""Project Gutenberg's header and licence, in the forms that they have had since the 1990s."""

from shelftune.extract.matter.labels import Labels
from shelftune.extract.matter.shapes import notices

GUTENBERG = "Project Gutenberg boilerplate"
HEADER_CHARS = 30_000
"""The longest headers, with the old "small print", are half of this."""


def mark_gutenberg(labels: Labels) -> None:
    """A file may hold several books, each between its own markers."""
    since: int | None = 0
    ended = False
    for index, block in enumerate(labels.blocks):
        text = block.text
        if not ("GUTENBERG" in text or "Gutenberg" in text or "SMALL PRINT" in text):
            continue
        if notices(text, "gutenberg_start"):
            if since is not None and (ended or labels.book.chars(since, index) < HEADER_CHARS):
                labels.mark(since, index, GUTENBERG)
            labels.mark(index, index + 1, GUTENBERG)
            since, ended = None, False
        elif not ended and notices(text, "gutenberg_end"):
            since, ended = index, True
    if ended and since is not None:
        labels.mark(since, len(labels.blocks), GUTENBERG)
