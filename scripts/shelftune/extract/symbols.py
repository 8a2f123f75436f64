"""Characters that a font gives by its own number for them, and not by Unicode's."""

# Adobe's names for these glyphs lead to the letterlike signs, not to Greek.
_GREEK = str.maketrans("\u2206\u2126\xb5", "ΔΩμ")


def symbol(char: str, font: str = "Symbol") -> str | None:
    """What this character is in Symbol, Wingdings or Webdings, also from U+F020 up."""
    from mammoth.docx.dingbats import dingbats  # Most PDFs need not pay for importing it.

    code = dingbats.get((font, ord(char) - 0xF000 if char >= "\uf000" else ord(char)))
    return chr(code).translate(_GREEK) if code else None
