"""Formulas in HTML as one line of text: MathML, TeX left for a browser, and super- or subscripts."""

import re

from lxml import etree

from shelftune.extract.cleaning import one_line

Element = etree._Element

SHAPES = {
    "mfrac": "{0}/{1}",
    "msup": "{0}^{1}",
    "msub": "{0}_{1}",
    "msubsup": "{0}_{1}^{2}",
    "munder": "{0}_{1}",
    "mover": "{0}^{1}",
    "munderover": "{0}_{1}^{2}",
    "mroot": "{0}^(1/{1})",
}
JOINTS = {"mtable": "; ", "mtr": ", ", "mfenced": ", "}
WRAPPERS = {"msqrt": "√({})", "mfenced": "({})", "mtable": "[{}]"}
_FORMULA_CLASS = re.compile(r"math|equation|formula|\b(la)?tex\b", re.IGNORECASE)


def formula_text(element: Element) -> str | None:
    """The text that stands for this element, or None if it is no formula."""
    name = _name(element)
    if name == "math":
        for part in element.iter():
            if _name(part) == "annotation" and "tex" in part.get("encoding", "").lower():
                return f"${one_line(part.text or '')}$"
        return one_line(_linear(element)) or element.get("alttext", "")
    if name == "img" and _FORMULA_CLASS.search(element.get("class", "")):
        return str(element.get("alt", ""))
    return None


def raised_or_lowered(text: str, element: Element) -> str:
    """A <sup> or <sub>, so that 10² does not become 102."""
    bare = text.strip()
    if not bare or bare in ("st", "nd", "rd", "th") or not any(map(str.isalnum, bare)):
        return text
    parent = element.getparent()
    if element.tag == "sup" and (parent.tag == "a" or element.find("a") is not None):
        return f"[{bare.strip('[]')}]"  # The number of a footnote.
    return ("^" if element.tag == "sup" else "_") + _grouped(bare)


def _name(element: Element) -> str:
    return str(element.tag).rpartition(":")[2]


def _grouped(text: str) -> str:
    return text if len(text) == 1 or text.isalnum() else f"({text})"


def _linear(element: Element) -> str:
    name = _name(element)
    if name.startswith("annotation"):
        return ""
    if len(element) == 0:
        text = one_line(element.text or "")
        return f" {text} " if name == "mtext" or text in ("=", "<", ">", "≤", "≥", "≈") else text
    parts = [_linear(child) for child in element]
    if name in SHAPES and len(parts) == SHAPES[name].count("{"):
        return SHAPES[name].format(*(_grouped(part.strip()) for part in parts))
    return WRAPPERS.get(name, "{}").format(JOINTS.get(name, "").join(parts))
