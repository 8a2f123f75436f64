"""A book's headings and chapters, from whatever evidence its format left."""

from dataclasses import dataclass

from shelftune.extract.book import Block


@dataclass(frozen=True, slots=True)
class Structure:
    blocks: list[Block]
    levels: dict[int, int]
    """The depth of each block that is a heading, by index."""
    trails: list[tuple[str, ...]]
    """The titles that each block stands under, outermost first."""
    chapters: set[int]
    """The blocks that open a chapter."""


def read_structure(blocks: list[Block]) -> Structure:
    levels = {i: max(block.level, 1) for i, block in enumerate(blocks) if block.kind == "heading"}
    trails = []
    open_headings: dict[int, str] = {}
    for index, block in enumerate(blocks):
        if level := levels.get(index):
            open_headings = {k: title for k, title in open_headings.items() if k < level}
            open_headings[level] = block.text
        trails.append(block.outline or tuple(open_headings.values()))
    return Structure(blocks, levels, trails, {i for i, level in levels.items() if level == 1})
