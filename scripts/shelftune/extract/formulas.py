"""Formulas as one line of text: MathML, Word's equations, and super- or subscripts."""

import re
from typing import TypeAlias

from lxml import etree

from shelftune.extract.cleaning import one_line

Element: TypeAlias = etree._Element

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
WORD_NAMES = {
    "f": "mfrac",
    "sSup": "msup",
    "sSub": "msub",
    "sSubSup": "msubsup",
    "d": "mfenced",
    "m": "mtable",
    "mr": "mtr",
}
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
    return text if len(text) == 1 or text.isalpha() or text.isdecimal() else f"({text})"


def _linear(element: Element) -> str:
    name = _name(element)
    if name.startswith("annotation"):
        return ""
    if len(element) == 0:
        text = one_line(element.text or "")
        return f" {text} " if name == "mtext" or text in ("=", "<", ">", "≤", "≥", "≈") else text
    return _shaped(name, [_linear(child) for child in element])


def _shaped(name: str, parts: list[str]) -> str:
    if name in SHAPES and len(parts) == SHAPES[name].count("{"):
        return SHAPES[name].format(*(_grouped(part.strip()) for part in parts))
    return WRAPPERS.get(name, "{}").format(JOINTS.get(name, "").join(parts))


def word_formula(element: Element) -> str:
    """An equation in Word's own markup."""
    name = etree.QName(element).localname
    if name == "t":
        return str(element.text or "")
    children = [child for child in element.iterchildren("{*}*") if not child.tag.endswith("Pr")]
    parts = [word_formula(child) for child in children]
    if name == "nary" and len(parts) == 3:
        sign = "".join(element.xpath("*/*[local-name()='chr']/@*")) or "∫"
        limits = [mark + _grouped(part) for mark, part in zip("_^", parts, strict=False) if part]
        return f"{sign}{''.join(limits)} {parts[2]}"
    if name == "rad" and len(parts) == 2:
        return _shaped("mroot", parts[::-1]) if parts[0] else _shaped("msqrt", parts)
    return _shaped(WORD_NAMES.get(name, ""), parts)
