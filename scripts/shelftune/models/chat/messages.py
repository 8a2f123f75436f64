"""Conversations in OpenAI's shape, and the changes that Ollama makes before rendering them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

Message = dict[str, Any]
Tool = dict[str, Any]

# Ollama parses a property into a struct with these fields, and prints them in this order.
PROPERTY_FIELDS = ("anyOf", "type", "items", "description", "enum", "properties", "required")


@dataclass(frozen=True)
class Conversation:
    messages: list[Message]
    tools: list[Tool] = field(default_factory=list)


def message(role: str, content: str) -> Message:
    return {"role": role, "content": content}


def call_message(name: str, arguments: dict[str, Any]) -> Message:
    call = {"function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def tool(
    name: str, description: str, properties: dict[str, Any], optional: Sequence[str] = ()
) -> Tool:
    required = [key for key in properties if key not in optional]
    parameters = {"type": "object", "properties": properties, "required": required}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def _go_value(value: Any) -> Any:
    """Go sorts a map's keys, and writes 2.0 as 2."""
    if isinstance(value, dict):
        return {key: _go_value(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_go_value(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _go_property(schema: Any) -> dict[str, Any]:
    schema = schema if isinstance(schema, dict) else {}
    parsed = {key: _go_value(schema[key]) for key in PROPERTY_FIELDS if schema.get(key)}
    if isinstance(parsed.get("type"), list) and len(parsed["type"]) == 1:
        parsed["type"] = parsed["type"][0]
    if "anyOf" in parsed:
        parsed["anyOf"] = [_go_property(choice) for choice in schema["anyOf"]]
    if "properties" in parsed:
        parsed["properties"] = {k: _go_property(p) for k, p in schema["properties"].items()}
    return parsed


def _served_tool(function: dict[str, Any]) -> Tool:
    given = _go_property(function.get("parameters"))
    parameters = {
        "type": "object",
        "properties": dict(sorted(given.get("properties", {}).items())),
        "required": given.get("required", []),
    }
    named = {"name": function["name"], "description": function.get("description") or ""}
    return {"type": "function", "function": named | {"parameters": parameters}}


def served_tools(tools: Sequence[Tool]) -> list[Tool]:
    return [_served_tool(entry.get("function", entry)) for entry in tools]


def _served_call(call: dict[str, Any]) -> dict[str, Any]:
    arguments = call["function"].get("arguments") or {}
    if isinstance(arguments, str):
        arguments = json.loads(arguments)
    return {"function": {"name": call["function"]["name"], "arguments": _go_value(arguments)}}


def served_messages(messages: Sequence[Message]) -> list[Message]:
    """Adjacent messages of one role are joined, except tool results. System messages go first."""
    served: list[Message] = []
    for entry in messages:
        role, content = entry["role"], entry.get("content") or ""
        calls = [_served_call(call) for call in entry.get("tool_calls") or []]
        if served and served[-1]["role"] == role != "tool":
            served[-1]["content"] += f"\n\n{content}"
            served[-1]["tool_calls"] += calls
        else:
            served.append({**entry, "content": content, "tool_calls": calls})
    return sorted(served, key=lambda entry: entry["role"] != "system")
