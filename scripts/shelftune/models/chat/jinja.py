"""Running a Jinja chat template as transformers does, without importing transformers."""

import json
import re
from collections.abc import Sequence
from datetime import date
from functools import cache
from typing import Any, NoReturn

from jinja2 import Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

from shelftune.models.chat.messages import Message, Tool, served_messages, served_tools

# Training and serving must agree, so no prompt may contain the real date.
FIXED_DAY = date(2025, 1, 1)
_DAY = "\0{}\0"
_DATE_LINE = re.compile(r"(?<=\n)[\w' ]*date: \0[^\0]*\0\.?\n", re.IGNORECASE)
_ANY_DATE = re.compile(r"\0([^\0]*)\0")
_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*(?:end)?)generation(\s*[-+]?%\})")


class TemplateRefusal(Exception):
    """A template failed to render a conversation."""


def _refuse(reason: str) -> NoReturn:
    raise TemplateRefusal(reason)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """shelftune's templates ask for compact JSON where Ollama writes it, with Go's escapes."""
    text = json.dumps(value, ensure_ascii=ensure_ascii, **options)
    return text.translate(_GO_ESCAPES) if options.get("separators") == [",", ":"] else text


@cache
def _compiled(source: str) -> Template:
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = _to_json
    environment.globals |= {"raise_exception": _refuse, "strftime_now": _DAY.format}
    # transformers' `generation` tag only marks the assistant's text, so `with` can replace it.
    return environment.from_string(_GENERATION_TAG.sub(r"\1with\2", source))


def render_template(
    source: str,
    messages: list[Message],
    tools: Sequence[Tool],
    prompt: bool,
    think: bool,
    **tokens: str,
) -> str:
    """A line that only gives today's date is left out. Elsewhere the date is FIXED_DAY."""
    variables = {"add_generation_prompt": prompt, "enable_thinking": think, **tokens}
    listed = served_tools(tools) or None
    try:
        text = _compiled(source).render(variables, messages=messages, tools=listed)
    except Exception as error:  # A template is a program, and can raise anything.
        raise TemplateRefusal(str(error)) from error
    if "strftime_now" not in source:
        return text
    return _ANY_DATE.sub(lambda found: FIXED_DAY.strftime(found[1]), _DATE_LINE.sub("", text))


def template_messages(messages: Sequence[Message]) -> list[Message]:
    """The messages as Ollama prepares them, with the keys that published templates read."""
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
