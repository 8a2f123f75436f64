"""Applying the CSS that changes meaning: hidden, struck, raised, lowered or floated text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cssselect
import tinycss2
from lxml import etree

from shelftune.extract.markup.formulas import Element
from shelftune.extract.markup.html_tree import Load
from shelftune.text.encoding import decode

PROPERTIES = {
    *("display", "visibility", "text-decoration", "text-decoration-line", "float"),
    *("vertical-align", "font-size", "position", "top", "bottom"),
}
INLINE = {"span", "a", "i", "b", "em", "strong", "small", "font"}
NOTE_CLASSES = {"sidenote", "marginnote", "margin-note", "side-note"}
PARAGRAPHS = ("p", "li", "dd", "div", "blockquote")

_LENGTH = re.compile(r"([-+]?\d*\.?\d+)([a-z%]*)")
_CLASS = re.compile(r"\.([\w-]+)")
_SMALL_BELOW = {"em": 0.95, "rem": 0.95, "%": 95, "pt": 10, "px": 13}

Style = dict[str, str]


@dataclass(frozen=True, slots=True)
class _Rule:
    rank: tuple[bool, tuple[int, int, int]]
    """Whether it is !important, and how specific."""
    classes: frozenset[str]
    """A page that lacks one of these need not be searched."""
    select: etree.XPath
    style: Style


def apply_styles(root: Element, load: Load) -> None:
    """Rewrite the page's CSS as tags and attributes, such as <sup> and `hidden`."""
    for element, style in _cascade(root, load).items():
        decoration = style.get("text-decoration", "") + style.get("text-decoration-line", "")
        if style.get("display") == "none" or style.get("visibility") == "hidden":
            # A reading app shows a hidden footnote when its mark is tapped.
            if not re.search("(foot|end|rear)note", element.get("epub:type", "")):
                element.set("hidden", "")
        elif "line-through" in decoration:
            element.set("hidden", "")
        elif element.tag in INLINE and (rise := _rise(style)):
            if next(element.iterancestors("sup", "sub"), element.find(".//sup")) is None:
                element.tag = "sup" if rise > 0 else "sub"
        elif element.tag in INLINE and style.get("float") in ("left", "right"):
            _set_aside(element)
    for element in root.xpath("//span[contains(@class, 'note')]"):
        if NOTE_CLASSES.intersection(element.get("class").split()):
            _set_aside(element)


def _cascade(root: Element, load: Load) -> dict[Element, Style]:
    sheets = [
        sheet.text or "" if sheet.tag == "style" else decode(load(sheet.get("href", "")))
        for sheet in root.iter("style", "link")
        if sheet.get("rel", "stylesheet").lower() == "stylesheet"
        and _is_for_screens(sheet.get("media", ""))
    ]
    classes = {name for names in root.xpath("//@class") for name in names.split()}
    rules = [rule for sheet in sheets for rule in _rules(sheet) if rule.classes <= classes]
    styles: dict[Element, Style] = {}
    for rule in sorted(rules, key=lambda rule: rule.rank):
        for element in rule.select(root):
            styles.setdefault(element, {}).update(rule.style)
    for element in root.xpath("//*[@style]"):
        styles.setdefault(element, {}).update(_inline_style(element.get("style")))
    return {element: style for element, style in styles.items() if element.tag != "body"}


def _is_for_screens(media: str) -> bool:
    return not {"", "all", "screen", "amzn-kf8"}.isdisjoint(map(str.strip, media.split(",")))


@lru_cache(maxsize=1024)
def _inline_style(text: str) -> Style:
    return _declared(text, important=False) | _declared(text, important=True)


def _declared(content: Any, important: bool) -> Style:
    return {
        entry.lower_name: tinycss2.serialize(entry.value).strip().lower()
        for entry in tinycss2.parse_blocks_contents(content)
        if entry.type == "declaration"
        and entry.lower_name in PROPERTIES
        and entry.important == important
    }


@lru_cache(maxsize=16)
def _rules(sheet: str) -> list[_Rule]:
    rules: list[_Rule] = []
    for entry in tinycss2.parse_stylesheet(sheet):
        if entry.type == "qualified-rule":
            for important in (False, True):
                if style := _declared(entry.content, important):
                    rules += _selecting(tinycss2.serialize(entry.prelude), style, important)
        elif (
            entry.type == "at-rule"
            and entry.lower_at_keyword == "media"
            and _is_for_screens(tinycss2.serialize(entry.prelude))
        ):
            rules += _rules(tinycss2.serialize(entry.content or []))
    return rules


def _selecting(selectors: str, style: Style, important: bool) -> Iterator[_Rule]:
    """A rule for each selector. Like a browser, skip a selector that cannot be parsed."""
    try:
        for selector in cssselect.parse(selectors):
            path = cssselect.HTMLTranslator().selector_to_xpath(selector)
            written = selector.canonical()
            if selector.pseudo_element is None and "|" not in written:
                classes = _CLASS.findall(re.split(r"[:\[]", written)[0])
                rank = important, selector.specificity()
                yield _Rule(rank, frozenset(classes), etree.XPath(path), style)
    except (cssselect.SelectorError, etree.XPathError):
        return


def _rise(style: Style) -> float:
    """How far the style raises text: above 0 for a superscript, and below 0 for a subscript."""
    align = style.get("vertical-align", "")
    if align in ("super", "sub"):
        return 1 if align == "super" else -1
    size = style.get("font-size", "")
    if length := _LENGTH.fullmatch(size):
        if float(length[1]) >= _SMALL_BELOW.get(length[2], 0):
            return 0
    elif "small" not in size:
        return 0
    if align in ("top", "text-top"):
        return 1
    shifts = [(align, 1)]
    if style.get("position") == "relative":
        shifts += [(style.get("top", ""), -1), (style.get("bottom", ""), 1)]
    return sum(float(found[1]) * up for text, up in shifts if (found := _LENGTH.fullmatch(text)))


def _set_aside(note: Element) -> None:
    """Move a side note out of its sentence, to after its paragraph."""
    text = "".join(note.itertext()).strip()
    paragraph = next(note.iterancestors(*PARAGRAPHS), None)
    parent, before = note.getparent(), note.getprevious()
    if paragraph is None or (before is None and not (parent.text or "").strip() and len(text) < 4):
        return  # A drop cap.
    if not any(map(str.isalpha, text)):
        note.text, note.tail = f" {note.text or ''}", f" {note.tail or ''}"
        return
    tail, note.tail, note.tag = note.tail or "", None, "aside"
    tail = f" {tail}" if tail[:1].isalnum() else tail
    if before is None:
        parent.text = (parent.text or "") + tail
    else:
        before.tail = (before.tail or "") + tail
    paragraph.append(note)
