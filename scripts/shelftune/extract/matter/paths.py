"""The heading path that a citation gives for each block: chapter first, with its number.

`Structure.trails` takes every heading at face value, and decides where passages are cut. The
corrections here change only what a place is called, so no passage gets a new id from them.
"""

from collections.abc import Sequence
from itertools import groupby, takewhile

from shelftune.extract.book import Block
from shelftune.extract.matter.shapes import is_prose
from shelftune.extract.matter.structure import Trail, same_title
from shelftune.extract.matter.titles import division, split_label, title_kind
from shelftune.extract.matter.wordlists import plain_words
from shelftune.extract.prose.titles import CAPTION

Headings = dict[int, str]
"""The headings that are open at some point, by level."""

LONGEST_CHAPTER_TITLE = 200
PART, CHAPTER = -2, -1
"""Levels above all others, for the parts and chapters of a book that does not mark its headings."""


def heading_paths(blocks: Sequence[Block], matter: Sequence[str | None]) -> list[Trail]:
    """Each block's path, outermost first. `matter` says which blocks are not body text."""
    levels = _division_levels(blocks, matter)
    last_division = max(levels, default=len(blocks))
    only = only_chapter(blocks)
    numbered = _numbered_entries(blocks)
    outline: Trail = ()
    headings: Headings = {}
    above = caption = ""
    paths = []
    for index, block in enumerate(blocks):
        if block.outline != outline:
            outline, headings, caption = block.outline, {}, ""
        entries = [numbered.get(outline[:at], title) for at, title in enumerate(outline, 1)]
        if block.kind == "heading":
            title, caption = _whole_title(blocks, index), ""
            ends_book = block.guessed and index > last_division and title_kind(title)
            level = PART if ends_book else levels.get(index, block.level)
            if block.text == only or _is_chapter_of(title, outline):
                above, headings = title, {}
            elif CAPTION.match(title):
                caption = title
            elif any(_repeats(block.text, entry) for entry in (*outline[-2:], *entries[-1:])):
                headings = _still_open(headings, title, level)
            elif _is_caption(blocks, index, headings):
                caption, headings = title, _still_open(headings, title, level)
            else:
                headings = _still_open(headings, title, level) | {level: title}
        elif caption and is_prose(block):
            caption = ""
        chapter = above if above and (only or _is_chapter_of(above, outline)) else ""
        paths.append(tuple(filter(None, (chapter, *entries, *headings.values(), caption))))
    return paths


def _still_open(headings: Headings, title: str, level: int) -> Headings:
    """The headings that a new one stands under."""
    outer = {rank: text for rank, text in headings.items() if rank < level}
    chapter, dot, _ = split_label(title)[1].partition(".")
    if not dot or CHAPTER not in outer:
        return outer
    # Section 5.3 lies under numbered headings only, and not in chapter 4.
    numbers = {rank: split_label(text)[1] for rank, text in outer.items()}
    if numbers[CHAPTER].isdecimal() and numbers[CHAPTER].zfill(3) < chapter.zfill(3):
        numbers[CHAPTER] = ""
    return {rank: text for rank, text in outer.items() if numbers[rank]}


def _repeats(heading: str, entry: str) -> bool:
    """Whether a heading says no more than an outline entry, as "II" under "II: The Treaty"."""
    _, number, rest = split_label(heading)
    if number and not rest:
        return number == split_label(entry)[1]
    return same_title(heading, entry) or plain_words(heading) == plain_words(entry)


def _numbered_entries(blocks: Sequence[Block]) -> dict[Trail, str]:
    """Bookmarks often leave out the number that the page prints. These titles have it back."""
    numbered: dict[Trail, str] = {}
    for outline, section in groupby(blocks, lambda block: block.outline):
        for at, block in enumerate(section):
            title = " ".join(block.text.split()) if block.kind == "heading" else ""
            _, number, rest = split_label(title)
            for entry in (outline, outline[:-1]) if number else ():
                if not entry or split_label(entry[-1])[1]:
                    continue
                if same_title(title, entry[-1]):
                    numbered.setdefault(entry, title)
                elif not rest and at == 0 and entry == outline:
                    numbered.setdefault(entry, f"{title} {entry[-1]}")
    for entry, title in list(numbered.items()):  # Section 5.3 gives its chapter the number 5.
        chapter, _, rest = split_label(title)[1].partition(".")
        if rest.isdecimal() and len(entry) > 1 and not split_label(entry[-2])[1]:
            numbered.setdefault(entry[:-1], f"{chapter}. {entry[-2]}")
    return numbered


def only_chapter(blocks: Sequence[Block]) -> str:
    """The heading of the one chapter that a file holds, as a lecture's slides do, or else ""."""
    chapters = [
        (index, block.text)
        for index, block in enumerate(blocks)
        if block.kind == "heading" and division(block.text) == "chapter"
    ]
    if len({text for _, text in chapters}) != 1 or any(map(is_prose, blocks[: chapters[0][0]])):
        return ""
    index, text = chapters[0]
    entries = {title for block in blocks for title in block.outline}
    if any(division(title) or same_title(text, title) for title in entries):
        return ""
    # Slides repeat the heading in each section. Elsewhere, no later heading may rank as high.
    repeated = len(chapters) > 1 or _is_chapter_of(text, blocks[index].outline)
    rivals = any(0 < block.level <= blocks[index].level for block in blocks[index + 1 :])
    return text if repeated or not rivals else ""


def _is_chapter_of(title: str, outline: Trail) -> bool:
    """Whether the title is "Chapter 3", and the outline starts at a section such as "§ 3.2"."""
    section = split_label(outline[0].lstrip("§ "))[1] if outline else ""
    return division(title) == "chapter" and section.startswith(f"{split_label(title)[1]}.")


def _division_levels(blocks: Sequence[Block], matter: Sequence[str | None]) -> dict[int, int]:
    """The levels of guessed headings such as "CHAPTER II", which outrank those with no number."""
    found = {
        index: kind
        for index, block in enumerate(blocks)
        if block.guessed and not matter[index] and (kind := division(block.text))
    }
    words = {index: split_label(blocks[index].text)[0].casefold() for index in found}
    # "Part" can also divide a chapter. It stands above the chapters if it comes before the first.
    outer = {words[index] for index in takewhile(lambda index: found[index] == "part", found)}
    return {
        index: CHAPTER if kind == "chapter" else PART
        for index, kind in found.items()
        if kind != "part" or words[index] in outer
    }


def _whole_title(blocks: Sequence[Block], index: int) -> str:
    """A heading's text. "CHAPTER II." gets the title that stands on a line of its own below it."""
    title = " ".join(blocks[index].text.split())
    for below in blocks[index + 1 : index + 2] if division(title) else ():
        words = [word for word in below.text.split() if len(word) > 4]
        capitalised = sum(word[0].isupper() for word in words) > 0.8 * len(words)
        is_line = below.kind == "paragraph" and "\n" not in below.text
        is_title = is_line and capitalised and len(below.text) < LONGEST_CHAPTER_TITLE
        if is_title and not split_label(title)[2]:
            return f"{title} {below.text}"
    return title


def _is_caption(blocks: Sequence[Block], index: int, headings: Headings) -> bool:
    """Whether a heading names only the table below it, and opens no section."""
    block = blocks[index]
    if not block.guessed or split_label(block.text)[1] or title_kind(block.text):
        return False
    # With no section for it to lie in, a heading above a table may well open a chapter.
    inside = block.outline or any(level < block.level for level in headings)
    introduced = index > 0 and blocks[index - 1].text.endswith(":")
    below = takewhile(
        lambda each: not (each.level or is_prose(each)), blocks[index + 1 : index + 3]
    )
    above_table = any(each.kind == "table" or each.text.count("|") > 2 for each in below)
    return bool(inside or introduced) and above_table
