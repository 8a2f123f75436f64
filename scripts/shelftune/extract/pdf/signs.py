"""Fixing signs that a text layer gives wrongly or in pieces, or does not map to Unicode."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from shelftune.extract.pdf.characters import HYPHEN, LOWERED, NOTHING, RAISED, Box, Characters
from shelftune.extract.pdf.page import TextLine
from shelftune.extract.prose.cleaning import symbol
from shelftune.extract.wordlists import wordlist

UNKNOWN = 0xE100
"""An unmapped glyph's number is added to this, which puts it in Unicode's private use area."""
LONGEST_RUN = 120
ACCENTS = dict(
    zip(
        "`´ˆ˜¯˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
# A tall bracket is built of pieces, from U+F8E5 on. Its top stands for it.
PIECES = "______" + "(__[__{___" + "_" + ")__]__}__"
LIGATURES = ("fi", "fl", "ff", "ffi", "ffl", "ft", "tt", "ti", "Th", "st", "ct")
LEAST_SHARE = 0.3
"""The share of an unmapped glyph's words that must make sense with a guessed ligature."""

_TEX = [line.split() for line in wordlist("tex_glyphs")]
_TALL_SIGNS = re.compile(_TEX[0][0].encode(), re.IGNORECASE)
_CODED = re.compile("[\x00-\t\x0b\x0c\x0e-\x1f\x7f-\x9f\uf020-\uf0ff\uf721-\uf7ff\uf8e5-\uf8fe]")
_LONE_LETTER = re.compile("[P-TX-Zp-s](?<![A-Za-z].)(?![A-Za-z]{2})")
_ACCENT = re.compile(f"[{''.join(ACCENTS)}]")
_STRUCK = re.compile(r"[6/\u0338]\s*([=<>∈∋⊂⊃⊆⊇≡∼≈≃≅≤≥∃|∥])")
_MAPS_TO = re.compile(r"7\s*−?→")
_DENOMINATOR = re.compile(r"[/⁄]\s*(\d{1,3})(?!\d)")
_NUMERATOR = re.compile(r"(\d{1,3})\s*$")
_ARABIC_LIGATURE = re.compile("[اأإآ]ل|هلل")
_UNMAPPED = re.compile("[\ue000-\uf8ff]")
_WORD = re.compile("(?:[^\\W\\d_]|[\ue000-\uf8ff])+")
_BEGINNINGS = [word.lower() for line in wordlist("ligature_words") for word in line.split()]


def fix_signs(characters: Characters) -> None:
    for step in (_decode, _join_fractions, _strike_through, _place_accents, _turn_ligatures):
        step(characters)


def _decode(characters: Characters) -> None:
    def decoded(found: re.Match[str]) -> str:
        font = characters.font(found.start())
        meaning = _meaning(found[0], font)
        if found[0] < "\x80" and meaning not in (found[0], "√") and _TALL_SIGNS.search(font):
            characters.hanging.add(found.start())
        return meaning

    characters.units = _LONE_LETTER.sub(decoded, _CODED.sub(decoded, characters.units))


@cache
def _meaning(char: str, font: bytes) -> str:
    name, code = font.decode("latin-1"), ord(char)
    for pattern, first, glyphs in _TEX:
        if 0 <= code - int(first, 16) < len(glyphs) and re.search(pattern, name, re.IGNORECASE):
            return glyphs[code - int(first, 16)]
    if char == "\x02":
        return HYPHEN
    if char.isalpha() or char in "\t\0":
        return char
    if code < 0xA0:
        return chr(UNKNOWN + code)
    if code >= 0xF8E5:
        return PIECES[code - 0xF8E5].replace("_", NOTHING)
    if code >= 0xF700:  # Adobe's old-style figures and small capitals follow Latin-1.
        return chr(code - 0xF700)
    family = re.search(r"Symbol|Wingdings|Webdings", name.title())
    sign = symbol(char, family[0]) if family else None
    return sign if sign and sign < "\U00010000" else char


def _join_fractions(characters: Characters) -> None:
    """Find small fractions. In 52½ the 1 is raised, which tells it from the 52."""
    for below in _DENOMINATOR.finditer(characters.units):
        above = _NUMERATOR.search(characters.units, max(0, below.start() - 6), below.start())
        if not above:
            continue
        lower = characters.ink(below.start(1))
        start = end = above.end(1)
        while start > above.start():
            upper = characters.ink(start - 1)
            height = lower.top - lower.bottom
            raised = 0.4 * height < upper.bottom - lower.bottom < 1.5 * height
            if not raised or not 0 < lower.left - upper.left < 5 * height:
                break
            start -= 1
        if start < end and not characters.glyph(start).angle:
            numerator = characters.units[start:end].translate(RAISED)
            fraction = f"{numerator}⁄".ljust(below.start(1) - start, NOTHING)
            characters.put(start, fraction + below[1].translate(LOWERED))
            for line_break in (start - 2, below.end()):
                if _is_false_break(characters, line_break):
                    characters.put(line_break, NOTHING + " ")


def _is_false_break(characters: Characters, at: int) -> bool:
    """Whether PDFium broke the line here only because the baseline changes."""
    before, after = at - 1, at + 2
    if before < 0 or after >= len(characters.units) or characters.units[at:after] != "\r\n":
        return False
    one, other = characters.glyph(before), characters.glyph(after)
    return 0 < other.x - one.x < 2 * one.size and abs(other.y - one.y) < one.size


def _strike_through(characters: Characters) -> None:
    """Join TeX's overlaid glyphs: "6" is the slash of ≠, and "7" is the foot of ↦."""
    for found in (*_STRUCK.finditer(characters.units), *_MAPS_TO.finditer(characters.units)):
        last = found.end() - 1
        first = characters.glyph(found.start())
        second = characters.glyph(last - found[0].endswith("−→"))
        if abs(second.x - first.x) < 0.2 * first.size and abs(second.y - first.y) < 1:
            sign = "↦" if found[0][0] == "7" else unicodedata.normalize("NFC", f"{found[1]}\u0338")
            characters.put(found.start(), sign.ljust(len(found[0]), NOTHING))


def _place_accents(characters: Characters) -> None:
    """Join each separately drawn accent to the letter under it."""
    for found in _ACCENT.finditer(characters.units):
        at, units, accent = found.start(), characters.units, characters.ink(found.start())
        near = [at + 1, at - 1, at + 2]
        # PDFium may put an accent that was drawn apart after the whole run of its letter.
        if units[at - 1 : at].isspace() and not units[at + 1 : at + 2].strip():
            near += range(at - 2, max(0, at - LONGEST_RUN), -1)
        for other in near:
            letter = units[other : other + 1]
            is_letter = letter.isalpha() and letter not in ACCENTS
            if is_letter and _is_over(accent, characters.ink(other)):
                whole = unicodedata.normalize("NFC", letter.replace("ı", "i") + ACCENTS[found[0]])
                if other >= at - 1:
                    characters.put(min(at, other), whole.ljust(abs(other - at) + 1, NOTHING))
                elif len(whole) == 1:
                    characters.put(other, whole)
                    characters.put(at, NOTHING)
                break


def _is_over(accent: Box, letter: Box) -> bool:
    height = letter.top - letter.bottom
    level = letter.bottom - height / 2 < accent.top and accent.bottom < letter.top + height
    # An italic letter leans away from under its accent.
    return level and letter.left < (accent.left + accent.right) / 2 < letter.right + height / 10


def _turn_ligatures(characters: Characters) -> None:
    """Restore Arabic ligatures, whose letters PDFium reverses with the rest of the line."""
    for found in _ARABIC_LIGATURE.finditer(characters.units):
        if characters.glyph(found.start()) == characters.glyph(found.end() - 1):
            characters.put(found.start(), found[0][::-1])


def spell_out_ligatures(lines: Sequence[TextLine]) -> None:
    """Guess the letters of each unmapped ligature from the words that it occurs in."""
    affected = [line for line in lines if not line.text.isascii() and _UNMAPPED.search(line.text)]
    words = defaultdict(set)
    for word in {word for line in affected for word in _WORD.findall(line.text.lower())}:
        if len(glyphs := _UNMAPPED.findall(word)) == 1 and len(word) > 1:
            words[glyphs[0]].add(word)
    if not words:
        return
    known = set(_WORD.findall(" ".join(line.text for line in lines).lower()))
    spelling = {ord(glyph): _letters(glyph, found, known) for glyph, found in words.items()}
    for line in affected:
        line.text = line.text.translate(spelling)


def _letters(glyph: str, words: set[str], known: set[str]) -> str:
    votes: Counter[str] = Counter()
    for letters in LIGATURES:
        votes[letters] = sum(_makes_sense(word, glyph, letters.lower(), known) for word in words)
    (best, most), (_, next_most) = votes.most_common(2)
    return best if most > next_most and most >= LEAST_SHARE * len(words) else glyph


def _makes_sense(word: str, glyph: str, letters: str, known: set[str]) -> bool:
    spelt, reach = word.replace(glyph, letters), word.index(glyph) + len(letters)
    return spelt in known or any(
        len(each) >= reach and spelt.startswith(each) for each in _BEGINNINGS
    )
