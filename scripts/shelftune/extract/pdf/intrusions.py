"""Handling what interrupts the text: stamps, line numbers, side notes and drop caps."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median

from shelftune.extract.pdf.page import Body, TextLine, TextPage
from shelftune.extract.prose.stamps import EMAIL, LONGEST, WORDING, stamp_key

MOST_PAGES = 0.75
DRAWN_APART = 5
"""A stamp is added to a finished page, so it is among the first or last lines to be drawn."""


def remove_page_stamps(pages: Sequence[TextPage]) -> list[TextLine]:
    """Remove and return the lines that most pages repeat exactly, or that name a buyer."""
    on_pages: defaultdict[str, set[int]] = defaultdict(set)
    keys = {}
    for page in pages:
        for line in (*page.lines[:DRAWN_APART], *page.lines[-DRAWN_APART:], *page.sideways):
            if len(line.text) < LONGEST:
                keys[line.text] = stamp_key(line.text)
                on_pages[keys[line.text]].add(page.number)
    named = {
        text
        for text, found in on_pages.items()
        if (EMAIL.search(text) and (len(found) >= max(2, len(pages) / 2) or WORDING.match(text)))
        or (len(found) >= min(3, max(2, len(pages))) and WORDING.match(text))
    }
    # The lines of a postal address are on the same pages as the name.
    places = [on_pages[text] for text in named if len(on_pages[text]) > 1]
    named |= {text for text, found in on_pages.items() if found in places}
    common = {
        text
        for text, found in on_pages.items()
        if len(found) >= max(3, MOST_PAGES * len(pages)) and len(text) > 8
    }
    # Cards and forms repeat most of what they say.
    total = sum(len(line.text) for page in pages for line in page.lines)
    stamps = named | common if sum(map(len, common)) * len(pages) < 0.4 * total else named
    stamps = {text for text, key in keys.items() if key in stamps}
    removed: list[TextLine] = []
    for page in pages if stamps else ():
        for line in (*page.lines, *page.sideways):
            line.page = page.number
            removed += [line] * (line.text in stamps)
        page.lines = [line for line in page.lines if line.text not in stamps]
        page.sideways = [line for line in page.sideways if line.text not in stamps]
    return removed


def remove_line_numbers(page: TextPage) -> None:
    """Remove a column of numbers that counts the lines of the text beside it."""
    columns: defaultdict[int, list[TextLine]] = defaultdict(list)
    for line in page.lines:
        if len(line.text) < 5 and line.text.isdecimal():
            near = (x for x in columns if abs(x - line.right) < 1.5 * line.size)
            columns[next(near, round(line.right))].append(line)
    for numbers in columns.values():
        if len(numbers) > 2 and _count_lines(sorted(numbers, key=lambda line: line.y), page.lines):
            unwanted = set(map(id, numbers))
            page.lines = [line for line in page.lines if id(line) not in unwanted]


def _count_lines(numbers: Sequence[TextLine], lines: Sequence[TextLine]) -> bool:
    steps = [int(below.text) - int(above.text) for above, below in pairwise(numbers)]
    step = median(steps)
    if step not in (1, 5, 10) or steps.count(int(step)) < 0.7 * len(steps):
        return False
    first, last = numbers[0], numbers[-1]
    beside = [
        line
        for line in lines
        if first.y - 2 < line.y < last.y + 2 and not (len(line.text) < 5 and line.text.isdecimal())
    ]
    baselines = len({round(line.y) for line in beside})
    counted = int(last.text) - int(first.text) + 1
    if not 0.75 * counted <= baselines <= 1.25 * counted:
        return False
    if step > 1:
        return True
    # The rows of a table or a list are numbered too, but each starts afresh, in the same type.
    wide = [line for line in beside if line.right - line.left > 15 * line.size]
    smaller = first.size < 0.85 * median(line.size for line in beside)
    runs_on = sum(line.text[0].islower() for line in wide) > 0.3 * baselines
    return len(numbers) > 4 and (smaller or (runs_on and len(wide) > 0.6 * len(beside)))


def set_side_notes_apart(page: TextPage, body: Body) -> None:
    """Move short lines that lie wholly in the left or right margin to `page.side_notes`."""
    prose = [
        line
        for line in page.lines
        if line.right - line.left > 18 * body.size and abs(line.size - body.size) < 0.5
    ]
    if len(prose) < 3 or page.landscape:
        return
    left, right = min(line.left for line in prose), max(line.right for line in prose)
    in_left_margin = [line for line in page.lines if line.right < left - 2]
    in_right_margin = [line for line in page.lines if line.left > right + 2]
    groups: list[list[TextLine]] = []
    for margin in (in_left_margin, in_right_margin):
        above = -math.inf
        for line in sorted(margin, key=lambda line: line.y):
            if line.y - above >= 1.5 * line.size:
                groups.append([])
            groups[-1].append(line)
            above = line.y
    page.side_notes = [group for group in groups if _is_side_note(group, prose, body)]
    unwanted = {id(line) for note in page.side_notes for line in note}
    page.lines = [line for line in page.lines if id(line) not in unwanted]


def _is_side_note(lines: Sequence[TextLine], prose: Sequence[TextLine], body: Body) -> bool:
    """Whether the lines are a note, and not a table column or a term that a paragraph defines."""
    first, text = lines[0], "".join(line.text for line in lines)
    beside = min(prose, key=lambda line: abs(line.y - first.y))
    if sum(map(str.isalpha, text)) < max(4, len(text) / 2) or first.size > 1.05 * body.size:
        return False
    if any(abs(a.y - b.y) < 1 for a, b in pairwise(lines)) or first.mono:
        return False
    if abs(beside.y - first.y) > 1.5 * body.size:
        return False
    narrow = max(line.right - line.left for line in lines) < 0.5 * (beside.right - beside.left)
    smaller = first.size < 0.93 * body.size
    return narrow and (smaller or (beside.text[0].islower() and first.text[0].isupper()))


def join_drop_caps(page: TextPage, is_word: Callable[[str], bool]) -> None:
    """Give a large initial to the first of the lines that are set in beside it."""
    for cap in [line for line in page.lines if len(line.text) < 3 and line.text[-1].isupper()]:
        beside = [
            line
            for line in page.lines
            if 1.8 * line.size < cap.size
            and cap.y - 0.9 * cap.size < line.y < cap.y + 0.5 * line.size
            and cap.left < line.left < cap.left + 1.2 * cap.size + line.size
            and len(line.text) > 10
        ]
        if not beside:
            continue
        first = min(beside, key=lambda line: line.y)
        rest = first.text.partition(" ")[0]
        apart = cap.text[-1] in "AIO" and is_word(rest) and not is_word(cap.text[-1] + rest)
        first.text = cap.text + " " * apart + first.text
        for line in beside:
            line.left = cap.left
        page.lines = [line for line in page.lines if line is not cap]
