"""What interrupts the text: repeated slides, stamps, line numbers, side notes and drop caps."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
from itertools import pairwise
from statistics import median

from shelftune.extract.guard import ink
from shelftune.extract.pdf.page import SMALLER, Body, TextLine, TextPage
from shelftune.extract.prose.stamps import EMAIL, LONGEST, WORDING, stamp_key

MOST_PAGES = 0.75
DRAWN_APART = 5
"""A stamp is added to a finished page, so it is among the first or last lines to be drawn."""

_LINE_NUMBER = re.compile(r"\d{1,4}")


def clear_overlays(pages: Sequence[TextPage], keep: Container[int]) -> None:
    """Empty each slide whose words are all on the next one, unless its number is in `keep`."""
    for page, following in pairwise(page for page in pages if page.lines):
        slides = page.landscape and following.landscape
        if slides and page.number not in keep and _words(page) <= _words(following):
            page.lines, page.ink = [], 0


def _words(page: TextPage) -> Counter[str]:
    """Count a slide's words, without the digits of its last row, where the slide number is."""
    foot = max(line.y for line in page.lines)
    words: Counter[str] = Counter()
    for line in page.lines:
        words.update(re.findall(r"[^\W\d]+" if line.y > foot - 2 else r"\w+", line.text))
    return words


def remove_page_stamps(pages: Sequence[TextPage]) -> int:
    """Remove and count the lines that most pages repeat exactly, or that name a buyer."""
    on_pages: defaultdict[str, set[int]] = defaultdict(set)
    keys = {}
    for page in pages:
        for line in (*page.lines[:DRAWN_APART], *page.lines[-DRAWN_APART:], *page.sideways):
            if len(line.text) < LONGEST:
                keys[line.text] = stamp_key(line.text)
                on_pages[keys[line.text]].add(page.number)
    named = {
        text
        for text, seen in on_pages.items()
        if (EMAIL.search(text) and (len(seen) >= max(2, len(pages) / 2) or WORDING.match(text)))
        or (len(seen) >= min(3, max(2, len(pages))) and WORDING.match(text))
    }
    # The lines of a postal address are on the same pages as the name.
    places = [on_pages[text] for text in named if len(on_pages[text]) > 1]
    named |= {text for text, seen in on_pages.items() if seen in places}
    common = {
        text
        for text, seen in on_pages.items()
        if len(seen) >= max(3, MOST_PAGES * len(pages)) and len(text) > 8
    }
    # Cards and forms repeat most of what they say.
    total = sum(len(line.text) for page in pages for line in page.lines)
    stamps = named | common if sum(map(len, common)) * len(pages) < 0.4 * total else named
    stamps = {text for text, key in keys.items() if key in stamps}
    removed = 0
    for page in pages:
        found = [line for line in (*page.lines, *page.sideways) if line.text in stamps]
        page.remove(found)
        page.sideways = [line for line in page.sideways if line not in found]
        page.ink -= sum(ink(line.text) for line in found)
        removed += len(found)
    return removed


def remove_line_numbers(page: TextPage) -> None:
    """Remove a column of numbers that counts the lines of the text beside it."""
    columns: defaultdict[int, list[TextLine]] = defaultdict(list)
    for line in page.lines:
        if _LINE_NUMBER.fullmatch(line.text):
            near = (x for x in columns if abs(x - line.right) < 1.5 * line.size)
            columns[next(near, round(line.right))].append(line)
    for numbers in columns.values():
        if len(numbers) > 2 and _count_lines(sorted(numbers, key=lambda line: line.y), page.lines):
            page.remove(numbers)


def _count_lines(numbers: Sequence[TextLine], lines: Sequence[TextLine]) -> bool:
    steps = [int(below.text) - int(above.text) for above, below in pairwise(numbers)]
    step = median(steps)
    if step not in (1, 5, 10) or steps.count(int(step)) < 0.7 * len(steps):
        return False
    first, last = numbers[0], numbers[-1]
    level = [line for line in lines if first.y - 2 < line.y < last.y + 2]
    beside = [line for line in level if not _LINE_NUMBER.fullmatch(line.text)]
    baselines = len({round(line.y) for line in beside})
    counted = int(last.text) - int(first.text) + 1
    if not 0.75 * counted <= baselines <= 1.25 * counted:
        return False
    if step > 1:
        return True
    # The rows of a table or a list are numbered too, but in the same font size, and none runs on.
    wide = [line for line in beside if line.width > 15 * line.size]
    smaller = first.size < 0.85 * median(line.size for line in beside)
    runs_on = sum(line.text[0].islower() for line in wide) > 0.3 * baselines
    return len(numbers) > 4 and (smaller or (runs_on and len(wide) > 0.6 * len(beside)))


def set_side_notes_apart(page: TextPage, body: Body) -> None:
    """Move short lines that lie wholly in the left or right margin to `page.side_notes`."""
    prose = [
        line
        for line in page.lines
        if line.width > 18 * body.size and abs(line.size - body.size) < 0.5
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
    page.remove(line for note in page.side_notes for line in note)


def _is_side_note(lines: Sequence[TextLine], prose: Sequence[TextLine], body: Body) -> bool:
    """Whether the lines are a note, and not a table column or a term that a paragraph defines."""
    first, text = lines[0], "".join(line.text for line in lines)
    beside = min(prose, key=lambda line: abs(line.y - first.y))
    if sum(map(str.isalpha, text)) < max(4, len(text) / 2) or first.size > 1.05 * body.size:
        return False
    abreast = any(abs(a.y - b.y) < 1 for a, b in pairwise(lines))
    if abreast or first.mono or abs(beside.y - first.y) > 1.5 * body.size:
        return False
    narrow = max(line.width for line in lines) < 0.5 * beside.width
    smaller = first.size < SMALLER * body.size
    return narrow and (smaller or (beside.text[0].islower() and first.text[0].isupper()))


def join_drop_caps(page: TextPage, is_word: Callable[[str], bool]) -> None:
    """Give a large initial to the first of the lines that are indented beside it."""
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
        page.remove([cap])
