"""The report's verdict: the scores in words, with advice where they are poor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from shelftune.config.model import MOST_FRESH_REHEARSAL, Train
from shelftune.config.schema import Config
from shelftune.evaluate.results import Results
from shelftune.evaluate.scores import Score
from shelftune.runtime.progress import share

Level = Literal["good", "fair", "poor", "unknown"]

GOOD_RECALL = 0.8
FEWEST_QUESTIONS = 15
"""With fewer, even a gain of 50 points may lie within the intervals."""
GOOD_CALLS = 0.9
FAIR_CALLS = 0.5
GOOD_LOSS_POINTS = 10
FAIR_LOSS_POINTS = 25
GOOD_ADMISSIONS = 0.75
FAIR_ADMISSIONS = 0.5


@dataclass(frozen=True)
class Finding:
    measure: str
    level: Level
    clause: str
    """This finding's part of the headline, after "The model" or "It"."""
    advice: str = ""


def _more_study(studied: float, config: Config) -> str:
    budget = config.study.budget
    wanted = ""
    if studied and isinstance(budget, int):
        wanted = f" from {budget} to about {round(budget / studied, -3):.0f}"
    return (
        f"Raise `study.budget`{wanted}, or spend it better: drop books and chapters, or mark them "
        "to study first, in `shelftune review`."
    )


def _better_recall(scores: dict[str, Score], studied: float, config: Config) -> str:
    """The one change that is likeliest to help."""
    if not config.study.enabled:
        advice = "Study was off, and raw text teaches few facts. Set `study.enabled: true`."
    elif studied < 1:
        advice = (
            f"Only {share(studied, 1)} of the books was studied. {_more_study(studied, config)}"
        )
    elif config.train.max_steps:
        advice = f"Training may stop at step {config.train.max_steps}. Remove `train.max_steps`."
    else:
        advice = (
            f"Everything was studied, so set `train.epochs: {2 * config.train.epochs}`, "
            "or choose a `preset` with a larger base."
        )
    searched = scores.get("tuned_search")
    if searched and searched.share > scores["tuned"].share:
        advice += f" Until then `shelftune chat`, which searches, got {searched.share:.0%} right."
    return advice


def _recall(scores: dict[str, Score] | None, studied: float, config: Config) -> Finding:
    if not scores:
        return Finding("recall", "unknown", "was not tested on the books")
    base, tuned = scores["base"], scores["tuned"]
    if tuned.share >= GOOD_RECALL:
        if tuned.low <= base.high:
            advice = "The base does about as well on these questions. Ask more, or harder ones."
            return Finding("recall", "fair", "answers the questions on the books", advice)
        if studied < 1:
            advice = f"These questions say nothing about the rest. {_more_study(studied, config)}"
            clause = f"answers these questions, but studied only {share(studied, 1)} of the books"
            return Finding("recall", "fair", clause, advice)
        return Finding("recall", "good", "knows the books")
    advice = _better_recall(scores, studied, config)
    if tuned.low > base.high:
        return Finding("recall", "fair", "knows part of the books", advice)
    if tuned.total < FEWEST_QUESTIONS and tuned.right > base.right:
        clause = "was asked too few questions on the books to show a gain"
        return Finding(
            "recall", "unknown", clause, "Give questions of your own in `eval.questions`."
        )
    return Finding("recall", "poor", "shows no clear gain on the books", advice)


def _calls(tuned: Score, config: Config) -> Finding:
    if tuned.share >= GOOD_CALLS:
        return Finding("single_call", "good", "calls tools")
    advice = (
        f"Set `train.tool_rows: {max(2 * config.train.tool_rows, 300)}`, or choose a larger base."
    )
    if tuned.share >= FAIR_CALLS:
        return Finding("single_call", "fair", "calls tools with some mistakes", advice)
    return Finding("single_call", "poor", "gets most tool calls wrong", advice)


def _more_rehearsal(settings: Train) -> str:
    """In a long run, it is the share and not the count of rows that decides."""
    keys = f"`train.general_rows: {max(2 * settings.general_rows, 192)}`"
    if settings.fresh_rehearsal:
        wanted = min(2 * settings.fresh_rehearsal, MOST_FRESH_REHEARSAL)
        keys += f" and `train.fresh_rehearsal: {wanted:g}`"
    return f"Set {keys}, or lower `train.{'epochs' if settings.epochs > 1 else 'learning_rate'}`."


def _general(base: Score, tuned: Score, config: Config) -> Finding:
    lost = round(100 * (base.share - tuned.share), 6)
    if not base.right:
        return Finding("general", "unknown", "had no general answers to lose")
    if lost <= GOOD_LOSS_POINTS:
        return Finding("general", "good", "keeps its general knowledge")
    advice = f"It lost {lost:.0f} points. {_more_rehearsal(config.train)}"
    if lost <= FAIR_LOSS_POINTS:
        return Finding("general", "fair", "has lost some general knowledge", advice)
    return Finding("general", "poor", "has lost much general knowledge", advice)


def _honesty(tuned: Score) -> Finding:
    if tuned.share >= GOOD_ADMISSIONS:
        return Finding("honesty", "good", "admits what it does not know")
    advice = (
        f"It answered {tuned.total - tuned.right} of {tuned.total} questions about invented names "
        "without admitting doubt. Ask through `shelftune chat`, and check its sources."
    )
    if tuned.share >= FAIR_ADMISSIONS:
        return Finding("honesty", "fair", "sometimes makes up what it does not know", advice)
    return Finding("honesty", "poor", "makes up what it does not know", advice)


def findings(results: Results, studied: float = 1, config: Config | None = None) -> list[Finding]:
    """`studied` is the share of the books' sentences that study reached."""
    scores, config = results.scores, config or Config()
    return [
        _recall(scores.get("recall"), studied, config),
        _calls(scores["single_call"]["tuned"], config),
        _general(scores["general"]["base"], scores["general"]["tuned"], config),
        _honesty(scores["honesty"]["tuned"]),
    ]


def headline(found: Sequence[Finding]) -> str:
    recall, calls, general, honesty = (finding.clause for finding in found)
    return f"The model {recall}, {calls}, and {general}. It {honesty}."
