"""Scoring text for the topic. A score depends on its own book and on no other."""

from collections.abc import Sequence
from functools import cache
from typing import Protocol

from shelftune.config.select import Subject, Topic
from shelftune.select.topic.keywords import Keywords
from shelftune.select.topic.options_trading import OptionsTrading


class Scorer(Protocol):
    min_score: float
    """The score from which text is on topic, unless the config gives another."""
    graded: bool
    """Whether a score under that still tells a related text from an unrelated one."""

    def scores(self, chapters: Sequence[Sequence[str]]) -> list[list[float]]:
        """A score from 0 to 1 for each text of each chapter of one book."""


@cache
def scorer_for(topic: Topic, embedding_model: str) -> Scorer | None:
    if not isinstance(topic, Subject):
        return OptionsTrading() if topic else None
    if not topic.description.strip():
        return Keywords(topic.keywords)
    # Imported here, because only this kind of topic needs the slow imports.
    from shelftune.select.topic.described import Described
    from shelftune.select.topic.embeddings import Embedder

    return Described(topic, Embedder(embedding_model).embed)
