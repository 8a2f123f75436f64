"""Did it work: the scores put into words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from shelftune.evaluate.results import Results
from shelftune.evaluate.scores import Score
from shelftune.progress import share

Level = Literal["good", "fair", "poor", "unknown"]

GOOD_RECALL = 0.8
GOOD_CALLS = 0.9
FAIR_CALLS = 0.5
GOOD_LOSS_POINTS = 10
FAIR_LOSS_POINTS = 25


@dataclass(frozen=True)
class Finding:
    measure: str
    level: Level
    clause: str
    """Its part of the headline, after "The model"."""
    advice: str = ""


def _recall(scores: dict[str, Score] | None, studied: float) -> Finding:
    if not scores:
        return Finding("recall", "unknown", "was not tested on the books")
    base, tuned = scores["base"], scores["tuned"]
    if tuned.share >= GOOD_RECALL:
        if tuned.low <= base.high:
            advice = "These questions do not tell it from the base. Ask more, or harder ones."
            return Finding("recall", "fair", "answers the questions on the books", advice)
        if studied < 1:
            advice = "These questions do not speak for the rest. Raise `study.budget` to study it."
            clause = f"answers these questions, but studied only {share(studied, 1)} of the books"
            return Finding("recall", "fair", clause, advice)
        return Finding("recall", "good", "knows the books")
    advice = "For better recall, turn study on, and raise `study.budget` or `train.epochs`."
    if tuned.low > base.high:
        return Finding("recall", "fair", "knows part of the books", advice)
    return Finding("recall", "poor", "shows no clear gain on the books", advice)


def _calls(tuned: Score) -> Finding:
    if tuned.share >= GOOD_CALLS:
        return Finding("single_call", "good", "calls tools")
    advice = "Raise `train.tool_rows`, or choose a larger base."
    if tuned.share >= FAIR_CALLS:
        return Finding("single_call", "fair", "calls tools with some mistakes", advice)
    return Finding("single_call", "poor", "gets most tool calls wrong", advice)


def _general(base: Score, tuned: Score) -> Finding:
    lost = round(100 * (base.share - tuned.share), 6)
    if not base.right:
        return Finding("general", "unknown", "had no general answers to lose")
    if lost <= GOOD_LOSS_POINTS:
        return Finding("general", "good", "keeps its general knowledge")
    advice = f"It lost {lost:.0f} points. Raise `train.general_rows`, or lower `train.epochs`."
    if lost <= FAIR_LOSS_POINTS:
        return Finding("general", "fair", "has lost some general knowledge", advice)
    return Finding("general", "poor", "has lost much general knowledge", advice)


def findings(results: Results, studied: float = 1) -> list[Finding]:
    """`studied` is the share of the books' sentences that study reached."""
    scores = results.scores
    return [
        _recall(scores.get("recall"), studied),
        _calls(scores["single_call"]["tuned"]),
        _general(scores["general"]["base"], scores["general"]["tuned"]),
    ]


def headline(found: Sequence[Finding]) -> str:
    *first, last = (finding.clause for finding in found)
    return f"The model {', '.join(first)}, and {last}."
