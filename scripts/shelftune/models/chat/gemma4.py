"""Gemma 4, which Ollama renders with built-in code, whatever template a model is given.

That code follows the published template, so training renders the base's own template directly.
"""

import json
from collections.abc import Sequence
from typing import Any

from shelftune.models.chat.jinja import render_template, template_messages
from shelftune.models.chat.messages import Message, Tool, message
from shelftune.models.chat.own_template import OwnTemplate, UnsupportedTemplate

THOUGHT, END_THOUGHT = "<|channel>thought\n", "<channel|>"
_TURNS = [("system", "Be brief."), ("user", "Hi."), ("assistant", "Hello."), ("user", "Well?")]
_AS_OLLAMA_RENDERS = (
    "<bos><|turn>system\n<|think|>\nBe brief.<turn|>\n<|turn>user\nHi.<turn|>\n"
    "<|turn>model\nHello.<turn|>\n<|turn>user\nWell?<turn|>\n<|turn>model\n"
)


def render_gemma4(
    source: str, messages: Sequence[Message], tools: Sequence[Tool], *, prompt: bool, think: bool
) -> str:
    """A final answer follows its prompt and keeps its thinking. The template would drop both."""

    def render(turns: Sequence[Message], prompt: bool, think: bool) -> str:
        shown = template_messages(turns)
        for entry in shown:
            if entry["role"] == "tool":  # An id that matches no call makes it use `name`.
                entry["tool_call_id"] = "none"
        return render_template(source, shown, tools, prompt, think)

    if prompt or messages[-1]["role"] != "assistant":
        return render(messages, prompt, think)
    *asked, answer = messages
    whole = render([*asked, answer | {"thinking": None}], False, True)
    said = whole.removeprefix(render(asked, False, True)).removeprefix("<|turn>model\n")
    opening, thinking = render(asked, True, think), answer.get("thinking")
    if opening.endswith(THOUGHT) or (think and thinking):
        thought = f"{thinking}\n" if thinking else ""
        opening = opening.removesuffix(THOUGHT) + THOUGHT + thought + END_THOUGHT
    return opening + said


def gemma4_format(own: OwnTemplate) -> dict[str, Any]:
    """The fields of the base's ChatFormat."""
    tokens = "".join(
        f"{{%- set {name} = {json.dumps(text)} -%}}" for name, text in own.tokens.items()
    )
    source = tokens + own.source.removeprefix(tokens)
    turns = [message(role, text) for role, text in _TURNS]
    rendered = render_gemma4(source, turns, (), prompt=True, think=True)
    if rendered != _AS_OLLAMA_RENDERS:
        raise UnsupportedTemplate(f"It renders {rendered!r},\n  and Ollama {_AS_OLLAMA_RENDERS!r}.")
    large = THOUGHT + END_THOUGHT in own.render([message("user", "Hi.")], think=False)
    return {
        "jinja": source,
        "go": "{{ .Prompt }}",
        "ends": ["<turn|>", "<|tool_response>"],
        "stops": ["<turn|>"],
        "skips": [THOUGHT + END_THOUGHT if large else ""],
        "parser": "gemma4",
        "renderer": "gemma4-large" if large else "gemma4-small",
    }
