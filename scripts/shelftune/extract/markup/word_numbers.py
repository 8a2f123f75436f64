"""Computing the numbers that Word shows before paragraphs. The file does not store them."""

import re
from collections.abc import Iterator

from shelftune.extract.markup.formulas import Element

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
LEVELS = 9
ROMAN = {"c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


def numbered_paragraphs(
    document: Element, numbering: Element, styles: Element | None
) -> Iterator[tuple[Element, str]]:
    """Each paragraph that has a number, with its label, such as "3." or "(b)"."""
    abstract = {a.get(f"{WORD}abstractNumId"): a for a in numbering.iter(f"{WORD}abstractNum")}
    lists = {each.get(f"{WORD}numId"): each for each in numbering.iter(f"{WORD}num")}
    by_style = {} if styles is None else {each.get(f"{WORD}styleId"): each for each in styles}
    counts: dict[Element, list[int | None]] = {}
    begun = set()
    for paragraph in document.iter(f"{WORD}p"):
        style = by_style.get(_value(paragraph, "pPr/pStyle") or "none")
        name, level = (
            _value(paragraph, f"pPr/numPr/{key}") or _value(style, f"pPr/numPr/{key}")
            for key in ("numId", "ilvl")
        )
        shared = abstract.get(_value(lists.get(name), "abstractNumId"))
        if shared is None:
            continue
        depth = min(_number(level, 0), LEVELS - 1)
        levels = [shared.find(f"{WORD}lvl[@{WORD}ilvl='{at}']") for at in range(LEVELS)]
        starts = [_number(_value(each, "start"), 1) for each in levels]
        # Lists of one definition count on from each other, unless one says where it starts.
        count = counts.setdefault(shared, [None] * LEVELS)
        override = lists[name].find(f"{WORD}lvlOverride[@{WORD}ilvl='{depth}']")
        last = count[depth]
        number = starts[depth] if last is None else last + 1
        if (name, depth) not in begun:
            begun.add((name, depth))
            number = _number(_value(override, "startOverride"), number)
        count[depth:] = [number] + [None] * (LEVELS - depth - 1)
        label = _value(levels[depth], "lvlText")
        if re.search(r"%\d", label) and _value(levels[depth], "numFmt") not in ("bullet", "none"):
            for at, each in enumerate(levels):
                shown = _written(count[at] or starts[at], _value(each, "numFmt"))
                label = label.replace(f"%{at + 1}", shown)
            yield paragraph, label


def _value(element: Element | None, path: str) -> str:
    found = None if element is None else element.find(WORD + path.replace("/", f"/{WORD}"))
    return "" if found is None else str(found.get(f"{WORD}val", ""))


def _number(text: str, default: int) -> int:
    return int(text) if text.isdecimal() and len(text) < 5 else default


def _written(number: int, form: str) -> str:
    text = ""
    if form.endswith("Letter"):
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif form.endswith("Roman"):
        for letters, value in ROMAN.items():
            times, number = divmod(number, value)
            text += letters * times
    else:
        text = str(number)
    return text.upper() if form.startswith("upper") else text
