"""Tool use, on tools that training never showed."""

import json
from collections.abc import Iterator
from typing import Any

from shelftune.chat.messages import Conversation, Tool, call_message, message, tool
from shelftune.evaluate.served import Model, Said
from shelftune.evaluate.trials import Trial, cases
from shelftune.matching import is_right, words

KINDS = ("single_call", "choice", "no_call", "after_result")


def _schema(kind: str | list[str], description: str) -> dict[str, Any]:
    if isinstance(kind, list):
        return {"type": "string", "enum": kind, "description": description}
    if item := kind.partition("list of ")[2]:
        return {"type": "array", "items": {"type": item}, "description": description}
    return {"type": kind, "description": description}


def offered(name: str) -> Tool:
    entry = cases("tools")["tools"][name]
    properties = {key: _schema(*described) for key, described in entry["takes"].items()}
    return tool(name, entry["about"], properties)


def same_value(given: Any, wanted: Any) -> bool:
    """Types must agree. Text may differ in case, a leading article and final punctuation."""
    if isinstance(wanted, dict):
        return (
            isinstance(given, dict)
            and given.keys() == wanted.keys()
            and all(same_value(given[key], wanted[key]) for key in wanted)
        )
    if isinstance(wanted, list):
        same_length = isinstance(given, list) and len(given) == len(wanted)
        return same_length and all(map(same_value, given, wanted))
    if isinstance(wanted, str):
        return isinstance(given, str) and _bare(given) == _bare(wanted)
    return isinstance(given, bool) == isinstance(wanted, bool) and bool(given == wanted)


def _bare(text: str) -> str:
    return text.casefold().strip(" .!?\"'").removeprefix("the ")


def written(name: str, arguments: dict[str, Any] | None) -> str:
    pairs = sorted((arguments or {}).items())
    return f"{name}({', '.join(f'{k}={json.dumps(v, ensure_ascii=False)}' for k, v in pairs)})"


def conversation(case: dict[str, Any]) -> Conversation:
    messages = [message("user", case["ask"])]
    if "result" in case:
        messages += [call_message(case["call"], case["with"]), message("tool", case["result"])]
    return Conversation(messages, [offered(name) for name in case.get("offer") or [case["call"]]])


def mark(case: dict[str, Any], said: Said) -> bool:
    if "call" in case and "result" not in case:
        return (
            len(said.calls) == 1
            and said.calls[0]["name"] == case["call"]
            and same_value(said.calls[0]["arguments"] or {}, case["with"])
        )
    # Ollama leaves a malformed call in the text, and drops a call to a tool that is not offered.
    if said.calls or not words(said.text) or any(m in said.text for m in cases("tools")["marks"]):
        return False
    return "result" not in case or is_right(said.text, case["answers"], case["ask"])


def tool_use(model: Model, kind: str) -> Iterator[Trial]:
    for case in cases("tools")[kind]:
        chat = conversation(case)
        said = model.chat(chat)
        source = f"Tools: {', '.join(entry['function']['name'] for entry in chat.tools)}"
        if "result" in case:
            expected = case["answers"]
            source = f"{written(case['call'], case['with'])} returned {case['result']}"
        else:
            expected = [written(case["call"], case["with"]) if "call" in case else "no call"]
        reply = "\n".join([said.text, *(written(**call) for call in said.calls)]).strip()
        yield Trial(case["ask"], expected, reply, mark(case, said), said.stopped, source)
