"""Tool requests and general questions that training never showed, and how replies are marked."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shelftune.models.chat.messages import Conversation, Tool, call_message, message, tool
from shelftune.publish.asking import Said
from shelftune.runtime.files import read_data
from shelftune.text.matching import is_right, words
from shelftune.train.held_out_calls import held_out_calls
from shelftune.train.rehearsal.held_out import general_questions

# A reply that contains one of these holds a call that Ollama could not parse.
GARBLED_CALL = ("<tool_call>", '"arguments"')


@dataclass(frozen=True)
class Case:
    request: str
    chat: Conversation
    call: dict[str, Any] | None = None
    """The expected call, as `name` and `arguments`. None if the model should answer in words."""
    answers: Sequence[str] = ()
    """If there are any, a reply in words must give one of them."""

    def is_right(self, said: Said) -> bool:
        if self.call:
            made = [(call["name"], _normalized(call["arguments"] or {})) for call in said.calls]
            return made == [(self.call["name"], _normalized(self.call["arguments"]))]
        # Ollama leaves a malformed call in the text, and drops a call to a tool not on offer.
        if said.calls or not words(said.text) or any(mark in said.text for mark in GARBLED_CALL):
            return False
        return not self.answers or is_right(said.text, self.answers, self.request)


def _normalized(value: Any) -> Any:
    """Types must agree. Text may differ in case, a leading article and final punctuation."""
    if isinstance(value, dict):
        return {key: _normalized(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_normalized, value))
    if isinstance(value, str):
        return value.casefold().strip(" .!?\"'").removeprefix("the ")
    return value, isinstance(value, bool)  # In Python, True == 1.


def format_call(name: str, arguments: dict[str, Any] | None) -> str:
    pairs = sorted((arguments or {}).items())
    return f"{name}({', '.join(f'{k}={json.dumps(v, ensure_ascii=False)}' for k, v in pairs)})"


def format_reply(said: Said) -> str:
    if said.fault:
        return f"(The model {said.fault}.)"
    return "\n".join([said.text, *(format_call(**call) for call in said.calls)]).strip()


def _schema(kind: str | list[str], description: str) -> dict[str, Any]:
    if isinstance(kind, list):
        return {"type": "string", "enum": kind, "description": description}
    if item := kind.partition("list of ")[2]:
        return {"type": "array", "items": {"type": item}, "description": description}
    return {"type": kind, "description": description}


def _listed_tool(name: str) -> Tool:
    entry = read_data(__file__, "tool_cases.yaml")["tools"][name]
    properties = {key: _schema(*described) for key, described in entry["takes"].items()}
    return tool(name, entry["about"], properties)


def _case(row: dict[str, Any]) -> Case:
    messages = [message("user", row["ask"])]
    call = {"name": row["call"], "arguments": row["with"]} if "call" in row else None
    tools = [_listed_tool(name) for name in row.get("offer") or [row["call"]]]
    if "result" in row:
        messages += [call_message(row["call"], row["with"]), message("tool", row["result"])]
        call = None
    return Case(row["ask"], Conversation(messages, tools), call, row.get("answers", ()))


def tool_cases(*kinds: str) -> list[Case]:
    return [_case(row) for kind in kinds for row in read_data(__file__, "tool_cases.yaml")[kind]]


def call_cases() -> list[Case]:
    """Every case whose right reply is a call, the easiest first."""
    simple = []
    for chat in held_out_calls():
        *asked, reply = chat.messages
        call = reply["tool_calls"][0]["function"]
        simple.append(Case(asked[-1]["content"], Conversation(asked, chat.tools), call))
    return simple + tool_cases("single_call", "choice")


def general_cases() -> list[Case]:
    return [
        Case(question, Conversation([message("user", question)]), answers=answers)
        for question, answers in general_questions().items()
    ]
