"""Finding a passage again in a book that is now read a little differently."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from typing import NamedTuple

from rapidfuzz import fuzz

from shelftune.runtime.files import digest
from shelftune.select.passage import Passage
from shelftune.text.sentences import UNSPACED

RUN = 3
"""A match needs this many words in a row."""
FEW = 8
"""A better reader may have changed this many words. More belong to another passage."""
REACH = 600
"""In words: how far from its neighbours a side note or a cell may have moved."""
LEAST_SHARE = 0.5

_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_FENCE = "```"


@dataclass(frozen=True, slots=True)
class Trace:
    """What is known of a passage that a decision was made on."""

    text: str
    chars: int = 0
    """Its length, if `text` is only its start."""
    page: int | None = None
    place: float = 0
    """How far through its book it was, from 0 to 1."""


class Stretch(NamedTuple):
    """Some characters of one paragraph of one passage."""

    passage: int
    paragraph: int
    start: int
    end: int


class Finder:
    def __init__(self, passages: Sequence[Passage]) -> None:
        self._passages = passages
        self._words: list[str] = []
        self._places: list[Stretch] = []
        self._paragraphs: dict[tuple[int, int], range] = {}
        """The positions of each paragraph's words."""
        for number, passage in enumerate(passages):
            for at, text in enumerate(passage.paragraphs):
                first = len(self._words)
                for word in _WORD.finditer(text):
                    self._words.append(word[0].casefold())
                    self._places.append(Stretch(number, at, *word.span()))
                self._paragraphs[number, at] = range(first, len(self._words))

    def find(self, trace: Trace) -> list[Stretch]:
        """Where the passage's text is now. Empty if it is gone."""
        words = [word.casefold() for word in _WORD.findall(trace.text)]
        matched = self._matched(words, trace) if words else []
        if not matched or len(matched) < LEAST_SHARE * len(words):
            return []
        if trace.chars > len(trace.text):
            matched = self._extended(matched[0], trace.chars)
        return list(self._stretches(matched))

    def _matched(self, words: list[str], trace: Trace) -> list[int]:
        """The positions in the book of those of the words that are still there."""
        start = self._locate(words, trace)
        low = max(0, start - len(words) // 2)
        window = self._words[low : start + 2 * len(words)]
        # Unlike a shortest edit script, difflib keeps long runs whole.
        same = SequenceMatcher(None, words, window, autojunk=False).get_matching_blocks()
        blocks = [block for block in same if block.size >= min(RUN, len(words))]
        matched = {low + block.b + at for block in blocks for at in range(block.size)}
        low = max(0, start - REACH)
        window = self._words[low : start + len(words) + REACH]
        edges = [0, *(at for block in blocks for at in (block.a, block.a + block.size)), len(words)]
        for first, end in zip(edges[::2], edges[1::2], strict=True):
            if end - first > RUN:
                moved = SequenceMatcher(None, words[first:end], window, autojunk=False)
                _, at, size = moved.find_longest_match()
                if size > max(RUN, min(2 * FEW, LEAST_SHARE * (end - first))):
                    matched.update(range(low + at, low + at + size))
        return sorted(matched)

    def _locate(self, words: list[str], trace: Trace) -> int:
        """Where the words fit best. Of two such places, the nearer to their old one is meant."""
        on_page = [at for at, passage in enumerate(self._passages) if passage.page == trace.page]
        old = on_page[0] if trace.page and on_page else trace.place * len(self._passages)
        low = max(0, bisect_left(self._places, (old,)) - REACH)
        nearby = fuzz.partial_ratio_alignment(
            words, self._words[low : low + len(words) + 2 * REACH]
        )
        assert nearby  # Only a cutoff gives None.
        better = fuzz.partial_ratio_alignment(words, self._words, score_cutoff=nearby.score / 0.95)
        return better.dest_start if better else low + nearby.dest_start

    def _extended(self, first: int, chars: int) -> list[int]:
        """The words from `first` on that make up about so many characters."""
        end, length = first + 1, self._places[first].end - self._places[first].start
        while end < len(self._places) and length < chars:
            last, place = self._places[end - 1], self._places[end]
            if last[:2] == place[:2]:
                length += place.end - last.end
            else:
                length += len(self._text(*last[:2])) - last.end + place.end
            end += 1
        # The text has changed a little, and most passages end with a sentence.
        near = range(max(first + 1, end - FEW), min(end + FEW, len(self._places)) + 1)
        end = min(filter(self._ends_sentence, near), key=lambda at: abs(at - end), default=end)
        return list(range(first, end))

    def _ends_sentence(self, end: int) -> bool:
        place = self._places[end - 1]
        last = self._paragraphs[place[:2]].stop == end
        return last or self._text(*place[:2])[place.end] in ".!?。"

    def _text(self, passage: int, paragraph: int) -> str:
        return self._passages[passage].paragraphs[paragraph]

    def _stretches(self, matched: Sequence[int]) -> Iterator[Stretch]:
        found = {}
        for key, group in groupby(matched, lambda at: self._places[at][:2]):
            hits, words, text = list(group), self._paragraphs[key], self._text(*key)
            if len(hits) < min(FEW, 0.7 * len(words)) and len(hits) < LEAST_SHARE * len(matched):
                continue
            start, end = 0, len(text)
            if hits[0] - words.start > FEW:
                start = _word_edge(text, self._places[hits[0]].start, -1)
            if words.stop - hits[-1] > FEW:
                end = _word_edge(text, self._places[hits[-1]].end, 1)
            found[key] = Stretch(key[0], key[1], start, end)
        yield from found.values()
        # A formula may be unrecognisable now, so it goes with the text around it.
        for owner in {passage for passage, _ in found}:
            paragraphs = enumerate(self._passages[owner].paragraphs)
            rest = {(owner, at): text for at, text in paragraphs if (owner, at) not in found}
            scraps = all(len(self._paragraphs[key]) <= FEW for key in rest)
            for key, text in rest.items():
                size = len(self._paragraphs[key])
                if (size <= FEW and min(found) < key < max(found)) or (scraps and size < RUN):
                    yield Stretch(owner, key[1], 0, len(text))


def _word_edge(text: str, at: int, step: int) -> int:
    """Move past the punctuation that is attached to a word."""
    while 0 < at < len(text) and not re.match(r"[\s\w]", text[at - (step < 0)]):
        at += step
    return at


def cut_apart(
    passages: Sequence[Passage], found: Mapping[int, Sequence[Stretch]]
) -> tuple[list[Passage], dict[int, set[str]]]:
    """Cut the passages where each line's text ends. Also returns the ids that each line means."""
    by_passage = defaultdict(list)
    for line, stretches in found.items():
        for stretch in stretches:
            by_passage[stretch.passage].append((line, stretch))
    cut: list[Passage] = []
    meant: dict[int, set[str]] = defaultdict(set)
    for number, passage in enumerate(passages):
        pieces = _pieces(passage, by_passage[number]) if number in by_passage else []
        groups = [
            (lines, [text for _, text in run]) for lines, run in groupby(pieces, lambda p: p[0])
        ]
        if len(groups) < 2 or passage.row:
            parts = [({line for line, _ in by_passage.get(number, ())}, passage)]
        else:
            parts = [
                (lines, replace(passage, id="p" + digest(passage.id, at, texts), paragraphs=texts))
                for at, (lines, texts) in enumerate(groups)
            ]
        for at, (lines, part) in enumerate(parts):
            part.starts_chapter &= at == 0
            cut.append(part)
            for line in lines:
                meant[line].add(part.id)
    return cut, meant


def _pieces(passage: Passage, marks: Sequence[tuple[int, Stretch]]) -> list[tuple[set[int], str]]:
    pieces = []
    for at, text in enumerate(passage.paragraphs):
        own = [(line, stretch) for line, stretch in marks if stretch.paragraph == at]
        edges = sorted({0, len(text), *(edge for _, stretch in own for edge in stretch[2:])})
        for start, end in pairwise(edges):
            piece = text[start:end].strip("\n" if text.startswith(_FENCE) else None)
            if text.startswith(_FENCE) and len(edges) > 2:
                piece = "\n".join([_FENCE, piece.strip("`\n"), _FENCE])
            if piece.strip():
                pieces.append(({line for line, s in own if s.start <= start < s.end}, piece))
    return pieces
