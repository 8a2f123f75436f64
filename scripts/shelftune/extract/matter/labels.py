"""The labels of one book's blocks, while they are being worked out."""

from shelftune.extract.matter.shapes import is_prose, notices
from shelftune.extract.matter.structure import Structure
from shelftune.extract.matter.titles import opens_body, split_label, title_kind


class Labels:
    def __init__(self, book: Structure) -> None:
        self.book = book
        self.blocks = book.blocks
        self.kinds: list[str | None] = [None] * len(book.blocks)

    def mark(self, start: int, end: int, kind: str) -> None:
        """Label the blocks from `start` up to `end` that have no label yet."""
        self.kinds[start:end] = [old or kind for old in self.kinds[start:end]]

    def body_chars(self, start: int = 0, end: int | None = None) -> int:
        pairs = zip(self.blocks[start:end], self.kinds[start:end], strict=True)
        return sum(len(block.text) for block, kind in pairs if not kind)

    def opens_body(self, index: int) -> bool:
        """Whether a chapter starts here, and not merely its line in the contents."""
        titles = self.book.openings.get(index, ())
        if not any(opens_body(title) or _is_first(title) for title in titles):
            return False
        for ahead in range(index, min(index + 8, len(self.blocks))):
            # "Introduction to Gardening" over a copyright notice is the book's own title.
            if notices(self.blocks[ahead].text[:300], "copyright"):
                break
            if is_prose(self.blocks[ahead]):
                return True
            if ahead > index + 1 and any(map(opens_body, self.book.openings.get(ahead, ()))):
                break
        return False


def _is_first(title: str) -> bool:
    return split_label(title)[1] in ("1", "I") and not title_kind(title)
