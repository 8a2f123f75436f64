"""Reading a chapter or book that is too long for one prompt: in parts, whose summaries are kept."""

import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, groupby
from math import ceil
from typing import TypeVar

from shelftune.folders import STORE
from shelftune.runtime.files import digest, read_cached, read_data, write_json
from shelftune.search.chapters import chapters, headings
from shelftune.search.marks import without_marks
from shelftune.search.prompt import fence, numbered, place, plain
from shelftune.search.scope import Scope, with_opening
from shelftune.search.source import Source
from shelftune.select.passage import TRAIL_SEPARATOR
from shelftune.text.sentences import pieces

SUMMARIES = STORE / "summaries"
PART_TOKENS = 8000
"""By `tokens`, which is about 21,000 characters of English."""
NOTE_TOKENS = 500
SHORT_SOURCES = 8
"""A chapter that fits in one prompt is shown as this many sources, so that a mark is exact."""
_LETTERS = re.compile(rb"[A-Za-z ]")

T = TypeVar("T")


def tokens(value: object) -> int:
    """An upper estimate: one token for three letters, and one for any other byte."""
    data = json.dumps(value, ensure_ascii=False).encode("utf-8", "replace")
    others = len(_LETTERS.sub(b"", data))
    return (len(data) - others) // 3 + others


def _evenly(items: Sequence[T], sizes: Sequence[int], count: int) -> list[list[T]]:
    """At most `count` runs of about equal size."""
    total = sum(sizes) + 1
    middles = (end - size // 2 for end, size in zip(accumulate(sizes), sizes, strict=True))
    run_of = (middle * count // total for middle in middles)
    runs = groupby(zip(run_of, items, strict=True), lambda pair: pair[0])
    return [[item for _, item in run] for _, run in runs]


def _cut(text: str, limit: int) -> list[str]:
    """The text in pieces of about `limit` tokens at most."""
    return pieces(text, max(16, len(text) * limit // tokens(text)))


def _windows(texts: Sequence[str], limit: int) -> list[str]:
    """The texts, joined into as few as fit the limit. One may pass it by a quarter."""
    short = [piece for text in texts for piece in _cut(text, limit // 4)]
    sizes = [tokens(text) for text in short]
    count = ceil(sum(sizes) / (1.15 * limit)) if sum(sizes) > 1.25 * limit else 1
    return ["\n\n".join(run) for run in _evenly(short, sizes, count)]


def in_parts(passages: Sequence[Source], limit: int = PART_TOKENS) -> list[list[Source]]:
    sizes = [tokens(passage.text) for passage in passages]
    return _evenly(passages, sizes, ceil(sum(sizes) / limit))


def _by_chapter(passages: Sequence[Source]) -> list[list[Source]]:
    chapter_of = {
        passage: heading.trail
        for _, book in groupby(passages, lambda passage: passage.path)
        for heading in chapters(headings(list(book)))
        for passage in heading.passages
    }
    return [list(run) for _, run in groupby(passages, lambda p: (p.path, chapter_of.get(p)))]


def _joined(passages: Sequence[Source]) -> Source:
    """A run of passages as one source, cited by its common heading, or its first and last."""
    first = passages[0]
    own = [passage for passage in passages if passage.path == first.path]
    shared = [h.trail for h in headings(passages) if len(h.passages) == len(passages)]
    ends = dict.fromkeys(
        each.chapter.partition(TRAIL_SEPARATOR)[0] for each in (first, passages[-1])
    )
    whole = replace(
        first,
        chapter=TRAIL_SEPARATOR.join(shared[-1]) if shared else " to ".join(filter(None, ends)),
        pages=tuple(dict.fromkeys(page for passage in own for page in passage.pages)),
        page_labels=tuple(dict.fromkeys(label for each in own for label in each.page_labels)),
        text="\n\n".join(passage.text for passage in passages),
    )
    return replace(whole, span=with_opening(replace(whole, text=whole.text[:4000])).span)


@dataclass
class Reading:
    """A chapter or book as numbered sources, each with the text that a model is shown for it."""

    scope: Scope
    limit: int
    sources: list[Source]
    parts: list[list[str]]
    """For each source, the texts to summarise. Empty if all of it can be shown."""
    shown: list[str]
    """Until `read` has put a summary in its place, a long source is shown by its start."""

    @classmethod
    def of(cls, scope: Scope, context: int) -> "Reading":
        limit, passages = min(PART_TOKENS, context // 2), scope.passages
        sizes = [tokens(passage.text) for passage in passages]
        if sum(sizes) <= limit:
            sources = [_joined(run) for run in _evenly(passages, sizes, SHORT_SOURCES)]
            return cls(scope, limit, sources, [], [source.text for source in sources])
        # No part spans two chapters, so a book's summary reuses those of its chapters.
        by_chapter, most = _by_chapter(passages), max(2, limit // NOTE_TOKENS)
        split = [in_parts(chapter, limit) for chapter in by_chapter]
        if sum(map(len, split)) <= most or len(split) == 1:
            split = [[part] for chapter in split for part in chapter]
        if len(split) > most:
            sizes = [sum(len(p.text) for part in chapter for p in part) for chapter in split]
            split = [[p for each in run for p in each] for run in _evenly(split, sizes, most)]
        sources = [_joined([passage for part in run for passage in part]) for run in split]
        parts = [
            [text for part in run for text in _windows([p.text for p in part], limit)]
            for run in split
        ]
        shown = [_cut(texts[0], limit // len(parts))[0] for texts in parts]
        return cls(scope, limit, sources, parts, shown)

    def prompt(self, question: str) -> str:
        words = read_data(__file__, "summaries.yaml")
        shown = [replace(s, text=text) for s, text in zip(self.sources, self.shown, strict=True)]
        name, task = plain(self.scope.name), words[self.scope.task]
        return str(words["prompt"]).format(
            name=name, passages=numbered(shown), task=task, question=question
        )

    async def _summary(
        self, source: Source, text: str, model: str, ask: Callable[[str], Awaitable[str]]
    ) -> str:
        wording = read_data(__file__, "summaries.yaml")["notes"]
        file = SUMMARIES / f"{digest(model, wording, text)}.json"
        if not (summary := (read_cached(file) or {}).get("summary")):
            prompt = wording.format(place=place(source), fence=fence(text), text=text)
            summary = without_marks(await ask(plain(prompt)), 0).strip()
            with suppress(OSError):  # A read-only folder can still be served.
                write_json(file, {"summary": summary})
        # Summaries must shrink, even those of a model that copies its text or says nothing.
        return _cut(summary or text, min(NOTE_TOKENS * 2, self.limit // 3))[0]

    async def read(self, model: str, ask: Callable[[str], Awaitable[str]]) -> AsyncIterator[str]:
        """Summarise each long source, and yield a line of progress before each step.

        `model` identifies the model behind `ask`.
        """
        done, total = 0, sum(map(len, self.parts))
        for number, (source, texts) in enumerate(zip(self.sources, self.parts, strict=False)):
            share, summaries = self.limit // len(self.parts), []
            for text in texts:
                done += 1
                yield f"Reading {self.scope.name}: part {done} of {total}"
                is_short = tokens(text) <= share // len(texts)
                summaries.append(
                    text if is_short else await self._summary(source, text, model, ask)
                )
            while len(summaries) > 1 and tokens(summaries) > share:
                yield f"Reading {self.scope.name}: part {done} of {total}, joining summaries"
                windows = _windows(summaries, self.limit)
                summaries = [await self._summary(source, text, model, ask) for text in windows]
            self.shown[number] = _cut("\n\n".join(summaries), share)[0]
