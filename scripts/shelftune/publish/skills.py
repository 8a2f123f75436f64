"""Whether a new model is clearly worse than its base, at general questions or at tools."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass

from shelftune.chat.messages import Conversation, Message, message
from shelftune.matching import is_right
from shelftune.ollama.client import THINKING_TOKENS, Client, Refusal
from shelftune.publish.checks import GREEDY
from shelftune.publish.finding import Check
from shelftune.publish.tool_use import tool_requests
from shelftune.rehearsal.held_out import general_questions

QUESTIONS = 40
MOST_LOST = {"general questions": 9, "tool calls": 4}
"""Two sound builds of a small model differ by a few answers, so only more than this is clear."""

Answer = Callable[[Conversation, int], Message]
"""From a conversation and a limit on tokens, to the reply."""


@dataclass(frozen=True)
class Case:
    chat: Conversation
    tokens: int
    is_right: Callable[[Message], bool]


def _general(question: str, answers: Sequence[str]) -> Case:
    chat = Conversation([message("user", question)])
    return Case(chat, 32, lambda said: is_right(said.get("content", ""), answers, question))


def _cases() -> dict[str, list[Case]]:
    general = list(general_questions().items())[:QUESTIONS]
    return {
        "general questions": [_general(*asked) for asked in general],
        "tool calls": [Case(asked.chat, 48, asked.is_answered) for asked in tool_requests()],
    }


def answering(ollama: Client, model: str) -> Answer:
    thinks = "thinking" in (ollama.show(model) or {}).get("capabilities", [])
    # A base that cannot be loaded would get nothing right, and any model would pass beside it.
    ollama.ask("generate", model=model)

    def answer(chat: Conversation, tokens: int) -> Message:
        options = GREEDY | {"num_predict": tokens + THINKING_TOKENS * thinks}
        request = {"model": model, "messages": chat.messages, "tools": chat.tools}
        with suppress(Refusal):  # Ollama refuses a call that it cannot parse.
            return dict(ollama.ask("chat", **request, options=options)["message"])
        return {}

    return answer


def _right(answer: Answer, cases: Sequence[Case]) -> int:
    return sum(case.is_right(answer(case.chat, case.tokens)) for case in cases)


def keeps_skills(tuned: Answer, base: AbstractContextManager[Answer], required: bool) -> Check:
    """The base is served only if the new model misses enough for the base to be clearly better."""
    cases = _cases()
    figures = {
        kind: {"asked": len(own), "tuned": _right(tuned, own)} for kind, own in cases.items()
    }
    doubted = [kind for kind, n in figures.items() if n["asked"] - n["tuned"] > MOST_LOST[kind]]
    if doubted:
        with base as answer:
            for kind in doubted:
                figures[kind]["base"] = _right(answer, cases[kind])
    passed = all(figures[k]["base"] - figures[k]["tuned"] <= MOST_LOST[k] for k in doubted)
    scores = [
        f"{n['tuned']} of {n['asked']} {kind}" + (f" (its base {n['base']})" if "base" in n else "")
        for kind, n in figures.items()
    ]
    return Check(
        keeps_skills.__name__, passed, required, f"it gets {' and '.join(scores)}", figures
    )
