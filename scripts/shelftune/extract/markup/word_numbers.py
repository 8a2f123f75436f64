"""Computing the numbers that Word shows before paragraphs. The file does not store them."""

import re

from lxml import etree

from shelftune.extract.markup.formulas import Element

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
LABEL_EDGE = "\ufdd0"
"""Marks both ends of a paragraph's number. Unicode keeps this code for a program's own use."""
LEVELS = 9
ROMAN = {"c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


def write_numbers(document: Element, numbering: Element, styles: Element | None) -> None:
    """Write each paragraph's number, such as "(b)", into its text. Mammoth restarts lists at 1."""
    abstract = {a.get(f"{WORD}abstractNumId"): a for a in numbering.iter(f"{WORD}abstractNum")}
    lists = {each.get(f"{WORD}numId"): each for each in numbering.iter(f"{WORD}num")}
    by_style = {} if styles is None else {each.get(f"{WORD}styleId"): each for each in styles}
    counts: dict[Element, list[int | None]] = {}
    begun = set()
    for paragraph in list(document.iter(f"{WORD}p")):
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
        numbered = _value(levels[depth], "numFmt") not in ("bullet", "none")
        if numbered and re.search(r"%\d", label) and paragraph.find(f".//{WORD}t") is not None:
            for at, each in enumerate(levels):
                shown = _written(count[at] or starts[at], _value(each, "numFmt"))
                label = label.replace(f"%{at + 1}", shown)
            run = etree.Element(f"{WORD}r")
            etree.SubElement(run, f"{WORD}t").text = f"{LABEL_EDGE}{label}{LABEL_EDGE}"
            paragraph.insert(1, run)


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
