"""Each question with the replies of all contenders beside each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shelftune.evaluate.results import Results
from shelftune.evaluate.trials import Trial


@dataclass(frozen=True)
class Comparison:
    trials: dict[str, Trial]
    """By contender."""
    book: str | None


def comparisons(results: Results, books: Sequence[dict[str, Any]]) -> dict[str, list[Comparison]]:
    """By measure. `books` are those of dataset.stats.json, which list their rows."""
    book_of = {row: book["path"] for book in books for row in book["rows"]}
    return {
        measure: [
            Comparison(dict(zip(by_contender, trials, strict=True)), book_of.get(trials[0].row))
            for trials in zip(*by_contender.values(), strict=True)
        ]
        for measure, by_contender in results.trials.items()
    }
