"""The automatic decision on each passage of a book."""

from collections.abc import Sequence
from itertools import compress, groupby

from shelftune.config.select import Select
from shelftune.extract.matter.shapes import PROSE_CHARS
from shelftune.select.passage import Passage
from shelftune.select.topic import Scorer

OFF_TOPIC = "off topic"
MOSTLY = 0.6
"""A book with this share of its body on topic is about the topic."""
CLEARLY = 0.25
NEARLY = 2 / 3
"""A book is kept whole if the first share of it is on topic, and the second scores half as much.

A description names a subject, and most pages of a book on it deal with a detail.
"""

Stretch = list[Passage]
"""Neighbouring passages that are long enough together to be scored."""


def judge(passages: Sequence[Passage], scorer: Scorer | None, settings: Select) -> None:
    """Set the score, decision and reason of each passage."""
    for passage in passages:
        if passage.kind != "book":
            passage.decide("keep", passage.kind)
        elif passage.matter:
            passage.decide("drop", passage.matter)
    _drop_scraps(passages, settings.min_chars)
    body = [passage for passage in passages if (passage.kind, passage.decision) == ("book", "keep")]
    if scorer and body:
        _judge_topic(_chapters(body, settings.min_chars), scorer, settings)


def _drop_scraps(passages: Sequence[Passage], min_chars: int) -> None:
    """Drop the few stray words between two pieces of matter, but not a short section."""
    runs = [list(run) for is_body, run in groupby(passages, lambda p: not p.matter) if is_body]
    longest = max(runs, key=_chars, default=None)
    for run in runs:
        if run is longest or _chars(run) >= min_chars:
            continue
        paragraphs = [paragraph for passage in run for paragraph in passage.paragraphs]
        texts = [paragraph for paragraph in paragraphs if not paragraph.startswith("#")]
        is_section = 0 < len(texts) < len(paragraphs)
        if not is_section and all(len(text.encode()) < PROSE_CHARS for text in texts):
            for passage in run:
                passage.decide("drop", "scrap")


def _chars(passages: Sequence[Passage]) -> int:
    return sum(passage.chars for passage in passages)


def _chapters(body: Sequence[Passage], min_chars: int) -> list[list[Stretch]]:
    """Join passages into stretches, and those into chapters. Slides count as short chapters."""
    chapters: list[list[Stretch]] = [[[]]]
    size = 0
    for passage in body:
        chapter = chapters[-1]
        if passage.starts_chapter and size and (size >= min_chars or len(chapter) > 1):
            chapters.append([[]])
            size = 0
        elif size and size >= min_chars:
            chapter.append([])
            size = 0
        chapters[-1][-1].append(passage)
        size += passage.chars
    for chapter in chapters:
        if len(chapter) > 1 and _chars(chapter[-1]) < min_chars:
            chapter[-2:] = [chapter[-2] + chapter[-1]]
    return chapters


def _judge_topic(chapters: list[list[Stretch]], scorer: Scorer, settings: Select) -> None:
    min_score = scorer.min_score if settings.min_score is None else settings.min_score
    texts = [["\n\n".join(p.text for p in stretch) for stretch in chapter] for chapter in chapters]
    stretches = [stretch for chapter in chapters for stretch in chapter]
    scores = [round(score, 3) for chapter in scorer.scores(texts) for score in chapter]
    on_topic = [score >= min_score for score in scores]

    def share_from(least: float) -> float:
        reaching = compress(stretches, (score >= least for score in scores))
        return sum(map(_chars, reaching)) / sum(map(_chars, stretches))

    fits = share_from(min_score) >= CLEARLY and share_from(min_score / 2) >= NEARLY
    whole = fits and scorer.graded and settings.whole_books
    # Elsewhere the next chapter is another subject, so neighbours stop at the chapter's edge.
    if share_from(min_score) >= MOSTLY:
        chapters = [stretches]
    start = 0
    for chapter in chapters:
        end = start + len(chapter)
        for index in range(start, end):
            low, high = index - settings.neighbors, index + settings.neighbors + 1
            for passage in stretches[index]:
                passage.score = scores[index]
                if on_topic[index]:
                    passage.decide("keep", "on topic")
                elif any(on_topic[max(low, start) : min(high, end)]):
                    passage.decide("keep", "neighbour")
                elif whole:
                    passage.decide("keep", "book on topic")
                else:
                    passage.decide("drop", OFF_TOPIC)
        start = end
