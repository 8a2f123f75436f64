"""How many tokens study and training take, from the size of a shelf and the config alone."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

from shelftune.config.model import Train
from shelftune.config.study import Study

CHARS_PER_TOKEN = 4.3
STRONG_PARAMETERS = 3e9
"""A smaller teacher's own answers are often wrong in ways that no check finds."""

# The least rehearsal for each of the library's and study's rows, so that it grows with them.
TOOL_SHARE = 0.05
GENERAL_SHARE = 0.12
UNKNOWN_SHARE = 0.03
READING_SHARE = 0.04
SHARE_ROW_TOKENS = 200
"""With `train.fresh_rehearsal`, so many tokens count as a row for tools and reading."""

# What is typical, in tokens, as counted in builds on English prose.
ROW_TOKENS = {"sentences": 45, "questions": 50, "written": 85, "masked": 230, "cues": 50}
SENTENCE_RATIO = 28
TOOL_ROW_TOKENS = 160
ERRAND_TOKENS = 193
REQUEST_TOKENS = 20
GENERAL_ROW_TOKENS = 45
DECOY_ROW_TOKENS = 36
READING_ROW_TOKENS = 120
UNKNOWN_ROW_TOKENS = 30
MIXED_ROW_TOKENS = 68
STUDY_GROWTH = 1.0
"""Rows gain a system prompt once in each step, and save about as much by sharing their opening."""
TEACHER_TOKENS = {"sentences": (9.0, 5.0), "questions": (5.0, 2.8), "written": (1.1, 3.3)}
"""Read and written for each token of the books."""


def writes_own_answers(parameters: float | None, wanted: str) -> bool:
    """`wanted` is `study.answers`. A server may not say how large its model is."""
    if wanted == "auto":
        return parameters is None or parameters >= STRONG_PARAMETERS
    return wanted == "written"


def answer_tokens(settings: Train) -> int:
    """Of the base's answer to a fresh request."""
    return min(max(settings.max_length // 16, 8), 64)


def fresh_rows(tokens: float, settings: Train) -> int:
    """How many general exchanges go with so many tokens of the library and of study."""
    wanted = round(settings.fresh_rehearsal * tokens / (REQUEST_TOKENS + answer_tokens(settings)))
    return settings.general_rows and max(settings.general_rows, wanted)


def decoy_rows(tokens: float, settings: Train) -> int:
    """They go with the exchanges beyond the least, so a short run has none."""
    beyond = fresh_rows(tokens, settings) - settings.general_rows
    return round(settings.decoys * beyond)


@dataclass(frozen=True)
class Workload:
    coverage: float
    """The share of the books' text that is studied."""
    study: float
    """The tokens of the study rows."""
    read: float
    written: float
    """By the teacher."""
    trained: float
    scored: float
    """Trained tokens that also pass through the base, for a KL term."""
    answered: float
    """Written by the base, for rehearsal."""


def _rehearsal(own: float, rows: float, settings: Train) -> tuple[float, float, float]:
    """The tokens on tools, on general requests and on reading, beside `own` in `rows` rows."""
    if settings.fresh_rehearsal:
        rows, tool_tokens = own / SHARE_ROW_TOKENS, ERRAND_TOKENS
        general = fresh_rows(own, settings) * (REQUEST_TOKENS + answer_tokens(settings))
    else:
        count = settings.general_rows and max(settings.general_rows, GENERAL_SHARE * rows)
        general, tool_tokens = int(count * GENERAL_ROW_TOKENS), TOOL_ROW_TOKENS
    tools = settings.tool_rows and max(settings.tool_rows, TOOL_SHARE * rows)
    reading = settings.reading_rows and max(settings.reading_rows, READING_SHARE * rows)
    return tools * tool_tokens, general, reading * (READING_ROW_TOKENS + settings.reading_chars / 2)


@dataclass(frozen=True)
class Shelf:
    text: float
    """Tokens of running text."""
    chat: float = 0
    """Tokens of conversations, which are trained as they are."""
    code: float = 0
    """The part of those that is source code, and is studied too."""

    def workload(self, study: Study, train: Train, own_answers: bool, limit: float) -> Workload:
        """`limit` is the budget in tokens."""
        ratio = study.ratio if study.by_passage else SENTENCE_RATIO
        source = self.text + self.code
        studied = min(source, limit / ratio) * study.enabled
        ways = ["written" if own_answers and m == "questions" else m for m in study.methods]
        read, written = next((TEACHER_TOKENS[w] for w in ways if w in TEACHER_TOKENS), (0, 0))
        row_tokens = len(ways) / sum(1 / ROW_TOKENS[way] for way in ways)
        taught = train.epochs * ratio * studied
        raw = (
            self.text * (train.text_epochs if studied else train.epochs) + train.epochs * self.chat
        )
        rows = taught / row_tokens + raw / train.max_length
        tools, general, reading = _rehearsal(taught + raw, rows, train)
        answered = general
        general += decoy_rows(taught + raw, train) * DECOY_ROW_TOKENS
        trained = STUDY_GROWTH * taught + raw + tools + general + reading
        trained += UNKNOWN_SHARE * taught / row_tokens * UNKNOWN_ROW_TOKENS
        steps = (rows + (tools + general + reading) / MIXED_ROW_TOKENS) / (
            train.batch_size * train.grad_accum
        )
        scored = general * (bool(train.fresh_rehearsal) and train.method == "lora")
        scored += tools * train.tool_kl
        done = min(1, (train.max_steps or math.inf) / max(steps, 1))
        return Workload(
            studied / source if source else 0,
            ratio * studied,
            read * studied,
            written * studied,
            done * trained,
            done * scored,
            answered,
        )

    def limit(
        self, study: Study, train: Train, own_answers: bool, seconds: Callable[[Workload], float]
    ) -> float:
        """`study.budget` in tokens. For hours, it is the most whose work takes no longer."""
        if study.hours is None:
            return math.inf if study.budget == "all" else int(study.budget)

        def is_over(tokens: int) -> bool:
            return seconds(self.workload(study, train, own_answers, tokens)) > 3600 * hours

        hours, most = study.hours, 1 << 40
        found = bisect_left(range(most), True, lo=1, key=is_over)
        return math.inf if found == most else found - 1
