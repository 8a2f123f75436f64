"""Recovering text that HTML draws: an ornamental initial, or a page set in SVG."""

import re
from itertools import pairwise
from statistics import median_low

from lxml import etree

from shelftune.extract.markup.formulas import Element
from shelftune.extract.prose.cleaning import one_line
from shelftune.extract.prose.wrapping import Unwrapper

LINE_CHARS = 25
"""On average, the labels of a diagram are shorter than this, and lines of prose longer."""

_INITIAL = re.compile(r"[\"'“‘«]?[^\W\d_a-z]")
_NUMBER = re.compile(r"-?\d*\.?\d+")


def spell_out_pictures(root: Element) -> None:
    for image in root.xpath("//img[string-length(@alt) < 3]"):
        if _INITIAL.fullmatch(image.get("alt", "")):
            _restore_initial(image)
    for drawing in root.xpath("//svg[.//text]"):
        lines = _lines(drawing)
        if lines and sum(len(text) for _, text in lines) >= LINE_CHARS * len(lines):
            _as_paragraphs(drawing, lines)


def _restore_initial(image: Element) -> None:
    letter = image.get("alt")
    for text in image.xpath("following::text()[normalize-space()][1]"):
        rest = text.lstrip()
        in_capitals = rest[:2].isupper() and not rest.startswith(letter[-1])
        if rest[0].islower() or in_capitals:
            # "A" and "I" may be words in themselves.
            whole = letter + (text if text[0] == " " and letter[-1] in "AIO" else rest)
            setattr(text.getparent(), "tail" if text.is_tail else "text", whole)


def _lines(drawing: Element) -> list[tuple[float, str]]:
    """Each baseline with its text, in the order of drawing."""
    lines: list[tuple[float, str]] = []
    y = 0.0
    for element in drawing.iter("text", "tspan"):
        placed = _NUMBER.findall(element.get("y", ""))[:1]
        moved = _NUMBER.findall(element.get("transform", ""))[-1:]
        if placed or element.tag == "text":
            y = sum(map(float, placed + moved))
        if element.get("x"):
            y += sum(map(float, _NUMBER.findall(element.get("dy", ""))[:1]))
        text = (element.text or "") + ((element.tail or "") if element.tag == "tspan" else "")
        if lines and lines[-1][0] == y:
            lines[-1] = y, lines[-1][1] + " " * (element.tag == "text") + text
        else:
            lines.append((y, text))
    return [(y, line) for y, text in lines if (line := one_line(text))]


def _as_paragraphs(drawing: Element, lines: list[tuple[float, str]]) -> None:
    steps = [abs(below - above) for (above, _), (below, _) in pairwise(lines)]
    leading = median_low(steps or [0])
    runs = [[lines[0][1]]]
    for step, (_, text) in zip(steps, lines[1:], strict=True):
        if step > 1.3 * leading:
            runs.append([])
        runs[-1].append(text)
    unwrapper = Unwrapper([text for _, text in lines])
    drawing.clear(keep_tail=True)
    drawing.tag = "div"
    for run in runs:
        etree.SubElement(drawing, "p").text = unwrapper.join(run)
