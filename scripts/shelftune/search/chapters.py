"""A book's chapters, as its headings give them, and finding one by its number or title."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from text_to_num import alpha2digit

from shelftune.extract.markup.word_numbers import ROMAN
from shelftune.extract.matter.titles import division, split_label, title_kind
from shelftune.search.query import terms, terms_in
from shelftune.search.source import Source
from shelftune.select.passage import TRAIL_SEPARATOR

LAST = "last"


@dataclass(frozen=True)
class Place:
    """How a question refers to a division of a book: by its numbers, or by words of its title."""

    kind: str
    """'part', 'chapter', 'section' or 'appendix'."""
    numbers: tuple[str, ...] = ()
    title: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {', '.join(self.numbers) or repr(self.title)}"


@dataclass
class Heading:
    trail: tuple[str, ...]
    passages: list[Source] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.trail[-1]

    @property
    def number(self) -> str:
        return as_digits(split_label(re.sub(r"(?i)^(§|section)\s*", "", self.title))[1])


def as_digits(number: str) -> str:
    """'XII', 'twelve' and '12th' all give '12'. A letter, or '12.3', stays as it is."""
    number = number.lower()
    if re.fullmatch(r"[ivx]|[ivxlc]{2,}", number):
        return str(sum(ROMAN[letters] for letters in re.findall("|".join(ROMAN), number)))
    return re.sub(r"^0+\B|(?<=\d)(st|nd|rd|th)$", "", alpha2digit(number, "en", threshold=0))


def headings(passages: Sequence[Source]) -> list[Heading]:
    """Every heading of one book at every depth, in reading order, with the passages under it."""
    found: dict[tuple[str, ...], Heading] = {}
    for passage in passages:
        trail = tuple(filter(None, passage.chapter.split(TRAIL_SEPARATOR)))
        for depth in range(1, len(trail) + 1):
            found.setdefault(trail[:depth], Heading(trail[:depth])).passages.append(passage)
    return list(found.values())


def _outermost(found: Sequence[Heading]) -> list[Heading]:
    depth = min((len(heading.trail) for heading in found), default=0)
    return [heading for heading in found if len(heading.trail) == depth]


def chapters(found: Sequence[Heading]) -> list[Heading]:
    """The headings that are called chapters, or else the outermost of the body text."""
    if called := [heading for heading in found if division(heading.title) == "chapter"]:
        return called
    body = [
        heading
        for heading in found
        if not division(heading.title)
        and "appendix" not in map(division, heading.trail)
        and title_kind(heading.title) in (None, "body")
    ]
    top = _outermost(body)
    if len(top) == 1:  # One heading above all the rest is the book's own title.
        top = _outermost([heading for heading in body if heading is not top[0]]) or top
    numbered = [heading for heading in top if heading.number.isdigit()]
    return numbered if 2 * len(numbered) >= len(top) else top


def by_title(found: Sequence[Heading], title: str, exact: bool = False) -> list[Heading]:
    """The outermost heading that has all these words, and the fewest others."""
    wanted = set(terms(title))
    fits = [each for each in found if wanted and terms_in(each.title, wanted) == wanted]
    others = [len(terms(split_label(each.title)[2])) - len(wanted) for each in _outermost(fits)]
    if not fits or (exact and min(others) > 0):
        return []
    return [_outermost(fits)[others.index(min(others))]]


def at_place(found: Sequence[Heading], place: Place) -> list[Heading]:
    """The headings that `place` names. There are none unless each of its numbers exists."""
    if place.title:
        return by_title(found, place.title)
    if place.kind == "chapter" and "." not in place.numbers[0]:
        among = chapters(found)
    elif place.kind in ("chapter", "section"):
        among = list(found)
    else:
        among = [heading for heading in found if division(heading.title) == place.kind]
    # Chapters that carry no numbers are counted.
    counted = place.kind == "chapter" and sum(bool(each.number) for each in among) * 2 < len(among)
    numbered = [(str(n) if counted else each.number, each) for n, each in enumerate(among, 1)]
    chosen = [
        among[-1:] if number == LAST else _outermost([h for n, h in numbered if n == number])
        for number in place.numbers
    ]
    return [heading for each in chosen for heading in each] if all(chosen) else []
