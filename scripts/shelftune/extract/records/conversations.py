"""Converting OpenAI and ShareGPT conversations to the one form that training reads."""

import json
import unicodedata
from typing import Any

from shelftune.extract.prose.cleaning import COLOUR_CODE
from shelftune.extract.prose.redaction import excerpt

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bot", "model", "function_call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "function_response"), "tool"),
}


class BadRecord(Exception):
    """What is wrong with one record. The caller adds its line."""


def text_of(value: Any) -> str:
    """A field as text. OpenAI's content may be a list of parts."""
    if isinstance(value, str):
        plain = (
            COLOUR_CODE.sub("", value).replace("\r\n", "\n").replace("\0", "").replace("\xa0", " ")
        )
        return unicodedata.normalize("NFC", plain).strip()
    if isinstance(value, list) and all(isinstance(p, dict) and "type" in p for p in value):
        if other := [excerpt(str(part["type"])) for part in value if "text" not in part]:
            raise BadRecord(f"a message has a part of type `{other[0]}`. Only text can be used.")
        return "\n".join(text_of(part["text"]) for part in value)
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        return "\n".join(map(text_of, value))
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def chat_row(turns: Any, system: Any, tools: Any) -> dict[str, Any]:
    """Build a row of `messages` and any `tools`. A call's arguments are always an object."""
    messages = [_message(turn) for turn in _objects(turns, "the conversation")]
    messages = [m for m in messages if m["content"] or m["role"] != "system"]
    if not any(message["role"] == "assistant" for message in messages):
        raise BadRecord("the conversation has no answer by the assistant. Add one, or delete it.")
    if (prompt := text_of(system)) and messages[0]["role"] != "system":
        messages.insert(0, {"role": "system", "content": prompt})
    functions = [_function(tool, "tool") for tool in _objects(tools or [], "`tools`")]
    offered = [{"type": "function", "function": function} for function in functions]
    return {"messages": messages, "tools": offered} if offered else {"messages": messages}


def _parsed(value: Any, what: str) -> Any:
    """Parse `value` if it is a string: CSV cells, and some exports, hold JSON as text."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError as error:
        raise BadRecord(f"{what} must be valid JSON ({error}). Fix it.") from error


def _objects(value: Any, what: str) -> list[dict[str, Any]]:
    value = _parsed(value, what)
    items = [value] if isinstance(value, dict) else value
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise BadRecord(f"{what} must be a list of objects. Fix it.")
    return items


def _function(entry: dict[str, Any], what: str) -> dict[str, Any]:
    function = entry.get("function", entry)
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise BadRecord(f"a {what} has no `name`. Add it.")
    return {key: value for key, value in function.items() if key != "type"}


def _message(turn: dict[str, Any]) -> dict[str, Any]:
    turn = {key.lower(): value for key, value in turn.items()}
    speaker = str(turn.get("role") or turn.get("from")).strip()
    if speaker.lower() not in ROLES:
        shown = excerpt(speaker)
        raise BadRecord(f"a message has the role `{shown}`. Use system, user, assistant or tool.")
    content = turn.get("content", turn.get("value", turn.get("text")))
    calls = turn.get("tool_calls") or turn.get("function_call")
    if speaker.lower() == "function_call":
        content, calls = None, content
    message = {"role": ROLES[speaker.lower()], "content": text_of(content)}
    if thinking := text_of(turn.get("thinking") or turn.get("reasoning_content")):
        message["thinking"] = thinking
    if calls:
        return message | {"tool_calls": [_call(call) for call in _objects(calls, "a tool call")]}
    if not message["content"] and message["role"] in ("user", "assistant"):
        raise BadRecord(f"a message by the {message['role']} is empty. Fill it in, or delete it.")
    return message


def _call(call: dict[str, Any]) -> dict[str, Any]:
    function = _function(call, "tool call")
    arguments = _parsed(function.get("arguments") or {}, "the arguments of a tool call")
    if not isinstance(arguments, dict):
        raise BadRecord("the arguments of a tool call must be an object. Fix them.")
    return {"type": "function", "function": {"name": function["name"], "arguments": arguments}}
