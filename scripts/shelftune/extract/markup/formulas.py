"""Formulas as one line of text: MathML, Word's equations, and super- or subscripts."""

import re
from typing import TypeAlias

from lxml import etree

from shelftune.extract.prose.cleaning import one_line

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
JOINTS = {"mtable": "; ", "mtr": ", ", "eqArr": "; ", "func": " "}
WRAPPERS = {"msqrt": "√({})", "mtable": "[{}]"}
WORD_NAMES = {
    "f": "mfrac",
    "sSup": "msup",
    "sSub": "msub",
    "sSubSup": "msubsup",
    "limLow": "munder",
    "limUpp": "mover",
    "m": "mtable",
    "mr": "mtr",
}
_FORMULA_CLASS = re.compile(r"math|equation|formula|\b(la)?tex\b", re.IGNORECASE)
_NOTE_NUMBERS = re.compile(r"\d{1,3}(?:[,–-] ?\d{1,3})*")
_BEFORE_A_NOTE = re.compile(
    r"(?:[.,;:?%”\"»。]|[^\W\d]{2}[!’]|[.!?][)’]|[$£€¥][\d,.]+|(?<![\d.,])(?:1[5-9]|20)\d\d)$"
)
_VULGAR = re.compile(r"(\d?)(?:\^(\d+)|\[(\d+)\]) ?[/⁄∕] ?_(\d+)")
_FUNCTION = re.compile(r"(?:arc)?(?:sin|cos|tan|cot)|log|ln\b|exp|max|min|lim|sup|inf|det")
_ENDS_IN_SCRIPT = re.compile(r"[_^/]\w+$")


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


def is_note_mark(raised: str, before: str) -> bool:
    """Whether a raised number stands where no exponent can: after a stop, a price or a year."""
    return bool(_NOTE_NUMBERS.fullmatch(raised) and _BEFORE_A_NOTE.search(before[-20:]))


def with_vulgar_fractions(text: str) -> str:
    """Rewrite a superscript, a slash and a subscript as a fraction, as in 52 1/2."""
    return _VULGAR.sub(lambda at: f"{at[1]}{' ' * bool(at[1])}{at[2] or at[3]}/{at[4]}", text)


def raised_or_lowered(text: str, element: Element, before: str = "") -> str:
    """Write a <sup> or <sub> with ^ or _, so that 10² does not become 102."""
    bare = text.strip()
    if not bare or bare in ("st", "nd", "rd", "th") or not any(map(str.isalnum, bare)):
        return text
    parent = element.getparent()
    linked = "a" in (parent.tag, *(child.tag for child in element)) or element.get("href")
    if element.tag == "sup" and (linked or is_note_mark(bare, before)):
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
    parts = [_linear(child) for child in element]
    if name == "mfenced":
        joint = element.get("separators", ",")[:1] + " "
        return f"{element.get('open', '(')}{joint.join(parts)}{element.get('close', ')')}"
    if name == "mfrac" and re.fullmatch(r"0+(\.0*)?[a-z]*", element.get("linethickness", "")):
        return " choose ".join(parts)
    return _shaped(name, parts)


def _shaped(name: str, parts: list[str]) -> str:
    if name in SHAPES and len(parts) == SHAPES[name].count("{"):
        return SHAPES[name].format(*(_grouped(part.strip()) for part in parts))
    return WRAPPERS.get(name, "{}").format(
        JOINTS[name].join(parts) if name in JOINTS else _side_by_side(parts)
    )


def _side_by_side(parts: list[str]) -> str:
    """Join parts, with a space where two would otherwise read as one: h_k cos t, or 52 1/2."""
    text = last = ""
    for part in filter(None, parts):
        if text[-1:].isalnum() and part[0].isalnum():
            named = any(_FUNCTION.match(each) for each in (last, part))
            text += " " * bool(named or "/" in part or _ENDS_IN_SCRIPT.search(last))
        text, last = text + part, part
    return text


def _setting(element: Element, name: str, default: str) -> str:
    """One of the properties of a part of a Word equation."""
    found = element.xpath("*[1]/*[local-name()=$name]/@*", name=name)
    return str(found[0]) if found else default


def word_formula(element: Element) -> str:
    """The text of an equation in Word's own markup (OMML)."""
    name = etree.QName(element).localname
    if name == "t":
        return str(element.text or "")
    children = [child for child in element.iterchildren("{*}*") if not child.tag.endswith("Pr")]
    parts = [word_formula(child) for child in children]
    if name == "nary" and len(parts) == 3:
        sign = _setting(element, "chr", "∫")
        limits = [mark + _grouped(part) for mark, part in zip("_^", parts, strict=False) if part]
        return f"{sign}{''.join(limits)} {parts[2]}"
    if name == "d":
        inner = _setting(element, "sepChr", "|").join(parts)
        return _setting(element, "begChr", "(") + inner + _setting(element, "endChr", ")")
    if name == "f" and _setting(element, "type", "") == "noBar":
        return " choose ".join(map(_grouped, parts))
    if name in ("acc", "bar"):
        accent = _setting(element, "chr", "\u0302" if name == "acc" else "\u0305")
        return _grouped("".join(parts)) + accent
    if name == "sPre" and len(parts) == 3:
        return f"_{_grouped(parts[0])}^{_grouped(parts[1])} {parts[2]}"
    if name == "rad" and len(parts) == 2:
        return _shaped("mroot", parts[::-1]) if parts[0] else _shaped("msqrt", parts)
    return _shaped(WORD_NAMES.get(name, name), parts)
