"""A book as its chapters, each with the words by which a curation line names it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from shelftune.extract.matter.titles import division
from shelftune.extract.matter.wordlists import plain_words
from shelftune.select.curation.overrule import is_under, names_of
from shelftune.select.passage import TRAIL_SEPARATOR, Passage

Trail = tuple[str, ...]


@dataclass(frozen=True)
class Chapter:
    title: str
    passages: list[int]
    """The positions of its passages in the book."""
    name: str
    """Empty if no line could name just this chapter. Its passages are then named one by one."""


def _shared(trails: Sequence[Trail]) -> Trail:
    levels = takewhile(lambda titles: len(set(titles)) == 1, zip(*trails, strict=False))
    return tuple(titles[0] for titles in levels)


def chapters(passages: Sequence[Passage]) -> list[Chapter]:
    """Group the passages by chapter. Chapters with the same title count as one, as in curation."""
    runs, under = defaultdict(list), defaultdict(list)
    start = 0
    for at, passage in enumerate(passages):
        opened = passages[start].chapter
        # A table's caption can look like a new chapter. The heading path knows better.
        goes_on = opened and division(opened[-1]) == "chapter" and opened[-1] in passage.chapter
        start = at if passage.starts_chapter and not goes_on else start
        runs[start].append(at)
        under[passage.chapter].append(at)
    members: dict[Trail, list[int]] = defaultdict(list)
    for places in runs.values():
        members[_shared([passages[at].chapter for at in places])] += places
    answering = defaultdict(set)
    for trail in under:
        for title in TRAIL_SEPARATOR.join(trail).split(TRAIL_SEPARATOR):
            for word in names_of(title):
                answering[word].add(trail)

    def fits(name: str) -> list[int]:
        trails = answering[plain_words(name.split(TRAIL_SEPARATOR)[-1])]
        return sorted(at for trail in trails if is_under(trail, name) for at in under[trail])

    uses = Counter(title for trail in members for title in set(trail[:-1]))
    found = []
    for trail, places in members.items():
        names = (TRAIL_SEPARATOR.join(trail[-depth:]) for depth in range(1, len(trail) + 1))
        # A heading above most chapters is the book's own title.
        telling = [title for title in trail[:-1] if uses[title] <= len(members) / 2]
        title = TRAIL_SEPARATOR.join([*telling, *trail[-1:]])
        found.append(Chapter(title, places, next((n for n in names if fits(n) == places), "")))
    return found
