"""Scoring text for the topic. A score depends on its own book and on no other."""

from collections.abc import Sequence
from typing import Protocol

from shelftune.config.select import Select, Topic
from shelftune.select.topic.options_trading import OptionsTrading


class Scorer(Protocol):
    min_score: float
    """The score from which text is on topic, unless the config gives another."""

    def scores(self, chapters: Sequence[Sequence[str]]) -> list[list[float]]:
        """A score from 0 to 1 for each text of each chapter of one book."""


def scorer_for(topic: Topic, settings: Select) -> Scorer | None:
    return None if topic is None else OptionsTrading()
