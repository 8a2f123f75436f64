"""The check that a new model is no worse than its base, or than the model that it replaces."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from shelftune.models.chat.messages import Conversation, message
from shelftune.ollama.client import Client, Refusal
from shelftune.publish.asking import Respondent, Said, answer_tokens, ask_each, served, served_base
from shelftune.publish.definition import Definition
from shelftune.publish.finding import Check
from shelftune.publish.paired import PairedScore
from shelftune.publish.release import replaces
from shelftune.publish.tool_use import ToolCase, call_cases
from shelftune.text.matching import is_right
from shelftune.train.rehearsal.held_out import general_questions

FIRST_QUESTIONS = 40
"""The other general questions are asked only if these leave any doubt."""

Serve = Callable[[], AbstractContextManager[Respondent]]


@dataclass(frozen=True)
class GeneralCase:
    question: str
    answers: Sequence[str]

    @property
    def chat(self) -> Conversation:
        return Conversation([message("user", self.question)])

    def is_right(self, said: Said) -> bool:
        return is_right(said.text, self.answers, self.question)


def _marks(model: Respondent, who: str, cases: Sequence[GeneralCase | ToolCase]) -> list[bool]:
    return ask_each(f"Asking {who}", lambda case: case.is_right(model.chat(case.chat)), cases)


def compare(new: Serve, other: Serve, who: str) -> dict[str, PairedScore]:
    """Only one model is loaded at a time, and `other` is served only once."""
    general = [GeneralCase(*entry) for entry in general_questions().items()]
    first, rest = general[:FIRST_QUESTIONS], general[FIRST_QUESTIONS:]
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


def _summary(scores: dict[str, PairedScore], who: str) -> str:
    parts = [
        f"{score.right} of {score.asked} {skill} to {score.right + score.lost - score.gained}"
        + (f" ({100 * score.loss:.1f} points worse)" if score.is_worse else "")
        for skill, score in scores.items()
    ]
    return f"against {who}, it scores {', and '.join(parts)}"


def keeps_skills(
    ollama: Client, definition: Definition, staging: str, base_gguf: Path, required: bool
) -> Check:
    tokens = answer_tokens(ollama, staging)
    others: dict[str, Serve] = {"base": partial(served_base, ollama, definition, base_gguf, tokens)}
    if replaces(ollama, staging, definition.name):
        others["served"] = partial(served, ollama, definition.name)
    passed, details = True, []
    figures: dict[str, Any] = {}
    for role, other in others.items():
        who = f"the {role} model"
        try:
            scores = compare(partial(served, ollama, staging), other, who)
        except Refusal as refusal:
            if role == "base":
                raise
            # A served model that no longer runs must not block its own replacement.
            details.append(f"{who} could not be compared: {refusal.reason}")
            continue
        passed &= not any(score.is_worse for score in scores.values())
        details.append(_summary(scores, who))
        figures[role] = {skill: asdict(score) for skill, score in scores.items()}
    return Check("keeps_skills", passed, required, "; ".join(details), figures)
