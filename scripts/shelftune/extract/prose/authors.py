"""Who wrote a book, from its metadata and its first page. In doubt, the book has no author."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from shelftune.extract.book import Block
from shelftune.extract.prose.cleaning import one_line
from shelftune.runtime.files import read_data

LONGEST_CREDIT = 200
FIRST_BLOCKS = 40
LONGEST_TITLE_PAGE_LINE = 150

_WORDS = read_data(__file__, "authors.toml")
_NOBODY = re.compile("|".join(_WORDS["placeholders"]), re.IGNORECASE)
_NOT_NAMES = set(_WORDS["not_names"])
_ADDRESS_OR_DATES = re.compile(r"<[^<>]*@[^<>]*>|,? *\(?\b\d{4} ?[-–] ?(?:\d{4})?\)?")
_NOT_IN_NAMES = re.compile(r"[\[\]{}<>\\|@%#$=`~^_*/:\ufffd]")
_BETWEEN_NAMES = re.compile(r"\s*[,;&]\s*(?:and\s+)?|\s+(?:and|und|et)\s+")
_NAME_WORD = re.compile(r"(?:[^\W\d_]+[.'’-]{0,2})+")
_BY = re.compile(r"(?:written )?by[:\s]+(.+)|authors?: *(.+)", re.IGNORECASE)
_GUTENBERG_AUTHOR = re.compile(r"^Authors?: *(.+)", re.MULTILINE)


def credit(names: Iterable[str]) -> str:
    """Join names as in "A, B and C", without placeholders such as "Unknown"."""
    cleaned = (one_line(_ADDRESS_OR_DATES.sub("", name)) for name in names)
    kept = [name for name in dict.fromkeys(cleaned) if _could_be_author(name)]
    if len(", ".join(kept)) > LONGEST_CREDIT:
        return f"{kept[0]} and others"
    return " and ".join(filter(None, [", ".join(kept[:-1]), *kept[-1:]]))


def _could_be_author(name: str) -> bool:
    junk = _NOBODY.fullmatch(name) or _NOT_IN_NAMES.search(name) or len(name) > LONGEST_CREDIT
    return any(map(str.isalpha, name)) and not junk


def author_from(blocks: Sequence[Block]) -> str:
    """The author that a Project Gutenberg header or a title page names."""
    first = [block.text for block in blocks[:FIRST_BLOCKS]]
    if any("Project Gutenberg" in text for text in first):
        for text in first:
            if found := _GUTENBERG_AUTHOR.search(text):
                return credit([found[1]])
    lines = _title_page(blocks)
    for above, line, below in zip(lines, lines[1:], [*lines[2:], ""], strict=False):
        by = _BY.fullmatch(f"{line} {below}" if line.lower() == "by" else line)
        # "Translated", "Foreword" and "Published" may stand on the line above.
        credits_another = not _NOT_NAMES.isdisjoint(above.lower().split()[-1:])
        if by and not credits_another and (names := _people(by[1] or by[2])):
            return credit(name.title() if name.isupper() else name for name in names)
    # A name with no "by" is believed if it holds the copyright too.
    notices = " ".join(text for text in first if "©" in text or text.startswith("Copyright"))
    return credit(line for line in lines[1:] if _people(line) and f" {line}" in notices)


def checked_author(field: str, blocks: Sequence[Block]) -> str:
    """The author of a PDF or a Word file, whose metadata often holds a login name or TeX code."""
    if named := author_from(blocks):
        return named
    name = credit(_NOT_IN_NAMES.split(field)[0].split(";"))
    opening = " ".join(block.text for block in blocks[1:FIRST_BLOCKS]).casefold()
    is_phrase = " " in name or not name.isascii()  # One word may be a login name or the title.
    printed = is_phrase and name.casefold() in opening
    return name if printed or (_people(name) and not _NOT_IN_NAMES.search(field)) else ""


def _title_page(blocks: Sequence[Block]) -> list[str]:
    """The short lines that a book opens with. A marked heading is a title, and never a name."""
    opening = takewhile(lambda block: len(block.text) < LONGEST_TITLE_PAGE_LINE, blocks[:12])
    return [
        f"# {line}" if block.level and not block.guessed else line.strip(" _*")
        for block in opening
        for line in block.text.split("\n")
    ]


def _people(text: str) -> list[str]:
    """The names in the text, if it is nothing but full names."""
    names = _BETWEEN_NAMES.split(re.sub(r"(?<=\w{3})\.$", "", text.strip(" _*")))
    if len(names) == 2 and " " not in names[0] and "," in text:  # "Keynes, John Maynard"
        names = [f"{names[1]} {names[0]}"]
    names = [name for at, name in enumerate(names) if not (at and _is_degree(name))]
    return names if all(map(_is_full_name, names)) else []


def _is_degree(text: str) -> bool:
    return bool(re.fullmatch(r"(?:[A-Z][a-z]?\. ?)+|[A-Z]h?[A-Z]{1,3}|[JS]r", text))


def _is_full_name(name: str) -> bool:
    words = [word for word in name.split() if word not in _WORDS["particles"]]
    return 2 <= len(words) <= 5 and all(
        _NAME_WORD.fullmatch(word) and not word[0].islower() and word.lower() not in _NOT_NAMES
        for word in words
    )
