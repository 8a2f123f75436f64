"""Removing characters that mean nothing to a reader, in the same way for every format."""

import re
import unicodedata

from shelftune.text import sentences

UNSPACED = f"{sentences.UNSPACED}\u3000-\u303f\uff00-\uffef"
"""Scripts that put no space between words, with their punctuation."""

# Zero-width joiners stay: Persian and Indic spelling needs them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069"
    "\ud800-\udfff\ufeff\ufffe\uffff]"
)
COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_ODD_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u205f\u2028\u2029]")
# Ligatures and Arabic letter shapes. NFKC on everything would turn x² into x2.
_PRESENTATION = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fdf]+")
_BREAK_IN_UNSPACED = re.compile(rf"(?<=[{UNSPACED}])[ \t]*\n\s*(?=[{UNSPACED}])")
# Adobe's names for these glyphs lead to the letterlike signs, not to Greek.
_GREEK = str.maketrans("\u2206\u2126\xb5", "ΔΩμ")


def clean(text: str) -> str:
    """Expand ligatures, drop invisible characters, normalise spaces and compose accents."""
    text = _INVISIBLE.sub("", COLOUR_CODE.sub("", text))
    text = _PRESENTATION.sub(lambda shapes: unicodedata.normalize("NFKC", shapes[0]), text)
    return unicodedata.normalize("NFC", _ODD_SPACE.sub(" ", text))


def one_line(text: str) -> str:
    """Clean the text, and collapse each run of white space to one space."""
    text = _BREAK_IN_UNSPACED.sub("", text)
    return " ".join(clean(text.replace("\f", " ").replace("\v", " ")).split())


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def symbol(char: str, font: str = "Symbol") -> str | None:
    """The Unicode character for a code of Symbol, Wingdings or Webdings, also from U+F020 up."""
    from mammoth.docx.dingbats import dingbats  # Slow to import, and most PDFs never need it.

    code = dingbats.get((font, ord(char) - 0xF000 if char >= "\uf000" else ord(char)))
    return chr(code).translate(_GREEK) if code else None
