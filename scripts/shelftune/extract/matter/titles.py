"""What a heading's words say: its number, and whether it names front or back matter."""

import re
from functools import lru_cache

from shelftune.extract.matter.wordlists import any_of, plain_words, spellings, word_lists
from shelftune.extract.prose.titles import LONGEST_TITLE

_DIVISIONS = word_lists("divisions")
_DIVISION_OF = spellings(_DIVISIONS)
_WORD = "|".join(word for key in ("part", "chapter", "appendix") for word in _DIVISIONS[key])
_ROMAN = r"(?=[ivxlc])c{0,2}(?:xc|xl|l?x{0,3})(?:ix|iv|v?i{0,3})"
_SPELT = "|".join(_DIVISIONS["numbers"])
_DIGITS = r"\d{1,3}(?:\.\d{1,3})*"
_GAP = r"[\s.:)\-–—]"
_LABELS = (
    re.compile(
        rf"({_WORD})\.?\s+({_DIGITS}|{_ROMAN}|(?:{_SPELT})(?:-(?:{_SPELT}))?|[a-z])(?:{_GAP}+|$)",
        re.I,
    ),
    re.compile(r"第\s*(?P<number>[\d一二三四五六七八九十百]+)\s*(?P<word>[章部])\s*"),
    re.compile(rf"()({_DIGITS}|[A-Z](?:\.\d{{1,3}})+)(?:{_GAP}+|$)"),
    re.compile(rf"()({_ROMAN.upper()}|[A-Z])(?:[.:)]{_GAP}*?(?:\s|$)|$)"),
)


@lru_cache(maxsize=4096)
def split_label(title: str) -> tuple[str, str, str]:
    """'Chapter 4. Spreads' gives ('Chapter', '4', 'Spreads'). Any of the three may be empty."""
    title = " ".join(title.split()).strip("*_= ")
    for pattern in _LABELS:
        if match := pattern.match(title):
            word, number = match.group("word", "number") if match.groupdict() else match.groups()
            return word, number, title[match.end() :].strip()
    return "", "", title


def division(title: str) -> str | None:
    """'part', 'chapter' or 'appendix', if the title calls itself one."""
    return _DIVISION_OF.get(plain_words(split_label(title)[0]))


@lru_cache(maxsize=4096)
def title_kind(title: str) -> str | None:
    """The list of words/titles.toml that the title is in, its number aside."""
    if len(title) > LONGEST_TITLE:
        return None
    words = plain_words(split_label(title)[2])
    if words.count(" ") * 2 + 1 == len(words):  # I N D E X
        words = words.replace(" ", "")
    if not any_of("titles").fullmatch(words):
        return None
    return next(kind for kind in word_lists("titles") if any_of("titles", kind).fullmatch(words))


def opens_body(title: str) -> bool:
    """Whether the title is a chapter's, or that of other body text, such as a glossary."""
    kind = title_kind(title)
    return kind == "body" or (kind is None and division(title) is not None)
