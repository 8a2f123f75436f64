"""Gemma 4's own template, given what Ollama's renderer for it is given."""

from collections.abc import Sequence
from functools import partial

from shelftune.chat.jinja import render_template, template_messages
from shelftune.chat.messages import Message, Tool, served_tools

THOUGHT = "<|channel>thought\n{}<channel|>"


def _render(
    source: str, tools: Sequence[Tool], messages: Sequence[Message], prompt: bool, think: bool
) -> str:
    shown = template_messages(messages)
    for entry in shown:
        if entry["role"] == "tool":  # With an id that no call has, its own name is used.
            entry["tool_call_id"] = "none"
    variables = {"add_generation_prompt": prompt, "enable_thinking": think}
    return render_template(source, messages=shown, tools=served_tools(tools), **variables)


def render_gemma4(
    source: str, messages: Sequence[Message], tools: Sequence[Tool], *, prompt: bool, think: bool
) -> str:
    """A last answer follows its prompt, with its thinking. The template would drop both."""
    render = partial(_render, source, tools)
    if prompt or messages[-1]["role"] != "assistant":
        return render(messages, prompt, think)
    *asked, answer = messages
    whole = render([*asked, answer | {"thinking": None}], False, True)
    said = whole.removeprefix(render(asked, False, True)).removeprefix("<|turn>model\n")
    opening, thinking = render(asked, True, think), answer.get("thinking")
    opened = THOUGHT.partition("{")[0]
    if opening.endswith(opened) or (think and thinking):
        opening = opening.removesuffix(opened) + THOUGHT.format(f"{thinking}\n" if thinking else "")
    return opening + said
