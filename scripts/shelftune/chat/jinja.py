"""Running a Jinja chat template as transformers does, without importing transformers."""

import json
import re
from collections.abc import Sequence
from datetime import date
from functools import cache
from typing import Any, NoReturn

from jinja2 import Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

from shelftune.chat.messages import Message, served_messages

# Training and serving must agree, so no prompt can hold the day on which it is rendered.
FIXED_DAY = date(2025, 1, 1)
_DAY = "\0{}\0"
_DATE_LINE = re.compile(r"(?<=\n)[\w' ]*date: \0[^\0]*\0\.?\n", re.IGNORECASE)
_ANY_DATE = re.compile(r"\0([^\0]*)\0")
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*(?:end)?)generation(\s*[-+]?%\})")


class TemplateRefusal(Exception):
    """A template did not render a conversation."""


def _refuse(reason: str) -> NoReturn:
    raise TemplateRefusal(reason)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


@cache
def _compiled(source: str) -> Template:
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = _to_json
    environment.globals |= {"raise_exception": _refuse, "strftime_now": _DAY.format}
    # transformers' own tag only marks what the assistant says.
    return environment.from_string(_GENERATION_TAG.sub(r"\1with\2", source))


def render_template(source: str, **variables: Any) -> str:
    """A line that only gives today's date is left out. Elsewhere the date is FIXED_DAY."""
    try:
        text = _compiled(source).render(variables)
    except Exception as error:  # A template is a program, and can fail as any program does.
        raise TemplateRefusal(str(error)) from error
    if "strftime_now" not in source:
        return text
    return _ANY_DATE.sub(lambda found: FIXED_DAY.strftime(found[1]), _DATE_LINE.sub("", text))


def template_messages(messages: Sequence[Message]) -> list[Message]:
    """As Ollama has them, under the keys that published templates read."""
    served = served_messages(messages)
    system = [entry["content"] for entry in served if entry["role"] == "system"]
    shaped: list[Message] = [{"role": "system", "content": "\n\n".join(system)}] if system else []
    waiting: list[str] = []
    for entry in served[len(system) :]:
        shaped.append(own := {"role": entry["role"], "content": entry["content"]})
        if thinking := entry.get("thinking"):
            own |= {"reasoning_content": thinking, "thinking": thinking}
        if entry["tool_calls"]:
            own["tool_calls"] = [{"type": "function", **call} for call in entry["tool_calls"]]
            waiting = [call["function"]["name"] for call in entry["tool_calls"]]
        if entry["role"] == "tool":  # Results come in the order of their calls.
            called = waiting.pop(0) if waiting else "unknown"
            own["name"] = entry.get("tool_name") or called
    return shaped
