"""Any subject, scored by how near a text's meaning is to the subject's description."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from shelftune.config.select import Subject
from shelftune.select.topic.keywords import Keywords

Embed = Callable[..., NDArray[np.float32]]

CONTEXT_SHARE = 0.5
"""How much of a score comes from the texts around: an example seldom names its subject."""
CONTEXT_TEXTS = 4
"""The context is this many texts on each side, within the chapter."""
MOST_LOST = 0.1
"""Context lowers a score by at most this, so a lone passage on the topic is still found."""
KEYWORD_WEIGHT = 0.2


class Described:
    min_score = 0.2
    graded = True

    def __init__(self, subject: Subject, embed: Embed) -> None:
        self._keywords = Keywords(subject.keywords)
        self._embed = embed
        self._query = subject.description
        if subject.keywords:
            self._query += f": {', '.join(subject.keywords)}"

    def scores(self, chapters: Sequence[Sequence[str]]) -> list[list[float]]:
        texts = [text for chapter in chapters for text in chapter]
        nearness = self._embed(texts) @ self._embed([self._query], is_query=True)[0]
        own = nearness + KEYWORD_WEIGHT * np.array([self._keywords.score(text) for text in texts])
        ends = np.cumsum([len(chapter) for chapter in chapters])
        return [_in_context(chapter).clip(0, 1).tolist() for chapter in np.split(own, ends[:-1])]


def _in_context(own: NDArray[np.float64]) -> NDArray[np.float64]:
    around = [
        own[max(at - CONTEXT_TEXTS, 0) : at + CONTEXT_TEXTS + 1].mean() for at in range(len(own))
    ]
    blended: NDArray[np.float64] = (1 - CONTEXT_SHARE) * own + CONTEXT_SHARE * np.array(around)
    return np.maximum(blended, own - MOST_LOST)
