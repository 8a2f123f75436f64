"""The checks that a new model calls tools and thinks, and is no worse than its base or the last."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from functools import partial
from math import comb, sqrt
from pathlib import Path
from typing import Any

from shelftune.ollama.client import Client, Refusal
from shelftune.publish.asking import Respondent, ask_each, served, served_base
from shelftune.publish.cases import Case, call_cases, format_reply, general_cases
from shelftune.publish.definition import Definition
from shelftune.publish.finding import Outcome
from shelftune.publish.release import replaces
from shelftune.train.held_out_calls import TAUGHT_IN_TRIAL

MAX_LOSS = 0.10
"""The aim: a tuned model loses at most 10 points."""
SIGNIFICANCE = 0.01
FIRST_QUESTIONS = 40
EARLY_PASS_ERRORS = 2
"""If the loss on the first questions is this many standard errors under the aim, they suffice."""
TRIAL_CASES = 12
THOUGHT_TOKENS = 24
"""Enough to see whether a reply opens with a thought."""
MIN_THINKING_SHARE = 0.75

Serve = Callable[[], AbstractContextManager[Respondent]]


@dataclass(frozen=True)
class PairedScore:
    asked: int
    right: int
    """By the new model."""
    lost: int
    """Questions that only the other model got right."""
    gained: int
    """Questions that only the new model got right."""

    @classmethod
    def of(cls, new: Sequence[bool], other: Sequence[bool]) -> "PairedScore":
        pairs = list(zip(new, other, strict=True))
        return cls(len(pairs), sum(new), pairs.count((False, True)), pairs.count((True, False)))

    @property
    def loss(self) -> float:
        return (self.lost - self.gained) / self.asked

    @property
    def is_worse(self) -> bool:
        """The loss is over the aim, and by McNemar's exact test it is not chance."""
        changed = self.lost + self.gained
        chance = sum(comb(changed, count) for count in range(self.gained + 1)) / (1 << changed)
        return self.loss > MAX_LOSS and chance < SIGNIFICANCE

    @property
    def is_clearly_within_aim(self) -> bool:
        # The added 1 keeps the standard error above zero when no answer has changed.
        error = sqrt(self.lost + self.gained + 1) / self.asked
        return self.loss + EARLY_PASS_ERRORS * error <= MAX_LOSS


def calls_tool(ollama: Client, name: str, trial: bool) -> Outcome:
    """Half must be right. `keeps_skills` holds a base that already calls tools to more."""
    cases = call_cases()[:TRIAL_CASES] if trial else call_cases()
    needed = TAUGHT_IN_TRIAL if trial else len(cases) // 2
    asked, wrong = [], []
    with served(ollama, name) as model:
        for case in cases:
            said = model.chat(case.chat)
            asked.append({"request": case.request, "expected": case.call, "calls": said.calls})
            if not case.is_right(said):
                wrong.append(f"asked {case.request!r}, it replied {format_reply(said)[:80]!r}")
            if len(cases) - len(wrong) < needed:
                break
    right = len(asked) - len(wrong)
    detail = (
        f"it made {right} of {len(asked)} tool calls correctly ({needed} of {len(cases)} needed)"
    )
    figures = {"right": right, "asked": len(asked), "needed": needed, "requests": asked}
    return right >= needed, detail if right >= needed else f"{detail}; {wrong[0]}", figures


def _marks(model: Respondent, who: str, cases: Sequence[Case]) -> list[bool]:
    return ask_each(f"Asking {who}", lambda case: case.is_right(model.chat(case.chat)), cases)


def compare(new: Serve, other: Serve, who: str) -> dict[str, PairedScore]:
    """Only one model is loaded at a time, and `other` is served only once."""
    first, rest = general_cases()[:FIRST_QUESTIONS], general_cases()[FIRST_QUESTIONS:]
    with new() as model:
        new_calls = _marks(model, "the new model", call_cases())
        new_answers = _marks(model, "the new model", first)
    with other() as model:
        calls, answers = _marks(model, who, call_cases()), _marks(model, who, first)
        if in_doubt := not PairedScore.of(new_answers, answers).is_clearly_within_aim:
            answers += _marks(model, who, rest)
    if in_doubt:
        with new() as model:
            new_answers += _marks(model, "the new model", rest)
    return {
        "general questions": PairedScore.of(new_answers, answers),
        "tool calls": PairedScore.of(new_calls, calls),
    }


def keeps_thinking(new: Serve, base: Serve) -> Outcome:
    """With thinking on, the new model must think about as often as its base."""
    cases = [*general_cases()[:6], *call_cases()[:2]]

    def count(serve: Serve) -> int:
        with serve() as model:
            bodies = [asdict(case.chat) | {"think": True} for case in cases]
            return sum(bool(model.reply(body, THOUGHT_TOKENS).thought) for body in bodies)

    figures = {"asked": len(cases), "new": count(new)}
    detail = f"with thinking on, it thought before {figures['new']} of {len(cases)} answers"
    if figures["new"] >= MIN_THINKING_SHARE * len(cases):
        return True, detail, figures
    figures["base"] = count(base)
    passed = figures["new"] >= MIN_THINKING_SHARE * figures["base"]
    return passed, f"{detail}, and its base before {figures['base']}", figures


def _summary(scores: dict[str, PairedScore], who: str) -> str:
    parts = [
        f"{score.right} of {score.asked} {skill} to {score.right + score.lost - score.gained}"
        + (f" ({100 * score.loss:.1f} points worse)" if score.is_worse else "")
        for skill, score in scores.items()
    ]
    return f"against {who}, it scores {', and '.join(parts)}"


def keeps_skills(ollama: Client, definition: Definition, staging: str, base_gguf: Path) -> Outcome:
    others: dict[str, Serve] = {
        "base": partial(served_base, ollama, definition, base_gguf, staging)
    }
    if replaces(ollama, staging, definition.name):
        others["served"] = partial(served, ollama, definition.name)
    passed, details = True, []
    figures: dict[str, Any] = {}
    for role, other in others.items():
        who = f"the {role} model"
        try:
            scores = compare(partial(served, ollama, staging), other, who)
        except Refusal as refusal:
            if refusal.model != definition.name:
                raise
            # A served model that no longer runs must not block its own replacement.
            details.append(f"{who} could not be compared: {refusal.reason}")
            continue
        passed &= not any(score.is_worse for score in scores.values())
        details.append(_summary(scores, who))
        figures[role] = {skill: asdict(score) for skill, score in scores.items()}
    return passed, "; ".join(details), figures
