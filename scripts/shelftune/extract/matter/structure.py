"""A book's headings and chapters, from whatever evidence its format left."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from shelftune.extract.book import Block
from shelftune.extract.matter.shapes import is_prose, leaders
from shelftune.extract.matter.titles import division, split_label, title_kind
from shelftune.extract.matter.wordlists import plain_words
from shelftune.extract.prose.titles import LONGEST_TITLE, is_box_label

Trail = tuple[str, ...]

FEWEST_ENTRIES = 3
BODY_CHARS = 500


@dataclass(frozen=True, slots=True)
class Structure:
    blocks: list[Block]
    """Headings that the reader took for paragraphs are marked as headings here."""
    offsets: list[int]
    """The characters before each block, and last those of the whole book."""
    trails: list[Trail]
    """The titles that each block stands under, outermost first."""
    openings: dict[int, Trail]
    """The blocks at which a heading or a bookmark opens a section, with its titles."""
    chapters: set[int]
    """The blocks that open a chapter, or another part of that rank."""

    def chars(self, start: int = 0, end: int = -1) -> int:
        return self.offsets[end] - self.offsets[start]


def read_structure(found: Sequence[Block]) -> Structure:
    parts = [part for block in found for part in _contents_apart(block) if part.text.strip()]
    blocks = _join_labels(_with_headings(parts))
    trails, openings = _trails(blocks)
    offsets = [0, *accumulate(len(block.text) for block in blocks)]
    return Structure(blocks, offsets, trails, openings, _chapters(blocks, trails))


def _contents_apart(block: Block) -> list[Block]:
    """Split a block that holds both the contents and body text, such as one long <pre>."""
    if len(block.text) < BODY_CHARS or block.page or block.text.count("\n") < FEWEST_ENTRIES:
        return [block]
    lines = block.text.split("\n")
    entries = [at for at, line in enumerate(lines) if leaders(line)]
    if len(entries) < FEWEST_ENTRIES:
        return [block]
    gaps = pairwise([*entries, len(lines)])
    cut = next((a + 1 for a, b in gaps if sum(map(len, lines[a + 1 : b])) > BODY_CHARS), 0)
    if not cut:
        return [block]
    body = re.split(r"\n\s*\n", "\n".join(lines[cut:]))
    return [
        replace(block, text="\n".join(lines[:cut])),
        *(replace(block, text=text.strip(), kind="paragraph") for text in body),
    ]


def _with_headings(blocks: list[Block]) -> list[Block]:
    """Mark the short paragraphs that are headings, as in plain text and unmarked EPUBs."""
    marked = [block for block in blocks if block.kind == "heading"]
    unmarked = len(marked) < 3
    chapter_level = next((block.level for block in marked if division(block.text)), 1)
    levels = {}
    guesses = []
    for index, block in enumerate(blocks):
        if block.kind != "paragraph" or len(block.text) > LONGEST_TITLE:
            continue
        if is_box_label(block.text):
            continue
        ahead = blocks[index + 1 : index + 4]
        if division(block.text):
            if _is_chapter_line(block.text, ahead):
                levels[index] = chapter_level
        elif (kind := title_kind(block.text)) and _is_title_line(block.text):
            # Among real headings, a line such as "Notes" or "Credits" must not end their sections.
            levels[index] = chapter_level if unmarked or kind == "preface" else 6
        elif unmarked and ahead and is_prose(ahead[0]) and _is_title_line(block.text):
            guesses.append(index)
    has_chapters = any(division(blocks[index].text) for index in levels)
    levels |= dict.fromkeys(guesses, chapter_level + has_chapters)
    return [
        replace(block, kind="heading", level=levels[index], guessed=True)
        if index in levels
        else block
        for index, block in enumerate(blocks)
    ]


def _is_chapter_line(text: str, ahead: Sequence[Block]) -> bool:
    """Whether the line is a chapter's title, and not a sentence or an entry of the contents."""
    rest = split_label(text)[2]
    if rest and not _is_title_line(rest.rstrip('?!”"')):
        return False
    for block in ahead:
        if is_prose(block):
            return True
        if block.kind == "heading" or division(block.text[:LONGEST_TITLE]) == division(text):
            break
    return False


def _is_title_line(text: str) -> bool:
    first = split_label(text)[2][:1]
    if "\n" in text or not first.isalpha() or first.islower() or len(text.split()) > 10:
        return False
    if text.endswith((".", ":")):
        return text.isupper() or (text.istitle() and title_kind(text) is not None)
    return text[-1].isalnum() or text[-1] in "*_=)"


def _join_labels(blocks: list[Block]) -> list[Block]:
    """Join 'Chapter 3' on one line and its title on the next into one heading."""
    joined: list[Block] = []
    for block in blocks:
        last = joined[-1] if joined else None
        is_title = block.kind == "heading" and not any(split_label(block.text)[:2])
        if is_title and last and last.kind == "heading" and not split_label(last.text)[2]:
            joined[-1] = replace(last, text=f"{last.text} {block.text}")
        else:
            joined.append(block)
    return joined


def _trails(blocks: Sequence[Block]) -> tuple[list[Trail], dict[int, Trail]]:
    """The outline comes first in a trail, and then the headings that it does not list."""
    trails = []
    openings: dict[int, Trail] = {}
    outline: Trail = ()
    trail: Trail = ()
    headings: dict[int, str] = {}
    for index, block in enumerate(blocks):
        if block.outline != outline:
            new = tuple(t for at, t in enumerate(block.outline) if outline[at : at + 1] != (t,))
            openings[index] = new
            outline, trail, headings = block.outline, block.outline, {}
        if block.kind == "heading":
            openings[index] = (*openings.get(index, ()), block.text)
            headings = {level: title for level, title in headings.items() if level < block.level}
            if not any(same_title(block.text, title) for title in outline[-2:]):
                headings[block.level] = " ".join(block.text.split())
            trail = (*outline, *headings.values())
        trails.append(trail)
    return trails, openings


def same_title(heading: str, entry: str) -> bool:
    first, second = (plain_words(split_label(title)[2] or title) for title in (heading, entry))
    return first == second


def _chapters(blocks: Sequence[Block], trails: Sequence[Trail]) -> set[int]:
    """A chapter is the outermost section that is neither a part nor most of the book."""
    own: Counter[Trail] = Counter()
    for block, trail in zip(blocks, trails, strict=True):
        own[trail] += len(block.text)
    within: Counter[Trail] = Counter()
    for trail, chars in own.items():
        for depth in range(len(trail) + 1):
            within[trail[:depth]] += chars

    def chapter_of(trail: Trail) -> Trail:
        divisions = [division(title) for title in trail]
        if "chapter" in divisions:
            return trail[: divisions.index("chapter") + 1]
        for depth, kind in enumerate(divisions, 1):
            if kind != "part" and within[trail[:depth]] <= 0.7 * within[()]:
                return trail[:depth]
        return trail

    chapter = {trail: chapter_of(trail) for trail in own}
    return {
        index
        for index, trail in enumerate(trails)
        if index == 0 or chapter[trail] != chapter[trails[index - 1]]
    }
