"""A chat format, as a pair of equal templates."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from jinja2 import Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

from shelftune.chat.gemma4 import render_gemma4
from shelftune.chat.messages import Message, Tool, go_json, served_messages, served_tools
from shelftune.files import read_json, write_json, write_text

FILE = "chat_format.json"


def _to_json(value: Any, separators: Sequence[str] | None = None, indent: int | None = None) -> str:
    """Compact JSON is Ollama's own, with Go's escapes. Any other is as transformers writes it."""
    if separators:
        return go_json(value, separators)
    return json.dumps(value, ensure_ascii=False, indent=indent)


@dataclass(frozen=True)
class ChatFormat:
    jinja: str
    """What training renders, and what the GGUF carries."""
    go: str
    """What Ollama renders."""
    ends: list[str]
    """The tokens that end an answer. The first ends a plain one."""
    stops: list[str]
    skips: list[str]
    """Openings with which a model that thinks answers at once. The first is for plain text."""
    parser: str | None = None
    """Ollama's own code for reading a reply, where its usual reading would not find a call."""
    renderer: str | None = None
    """Ollama's own code that takes the place of `go`. Then `jinja` is the base's own template."""

    @cached_property
    def _template(self) -> Template:
        environment = ImmutableSandboxedEnvironment()
        environment.filters["tojson"] = _to_json
        return environment.from_string(self.jinja)

    def render(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool] = (),
        *,
        prompt: bool = True,
        think: bool = True,
    ) -> str:
        """The conversation as text. With `prompt`, it ends where the assistant starts to speak.

        `think` is Ollama's switch, which is on unless a client turns it off.
        """
        if self.renderer:
            return render_gemma4(self.jinja, messages, tools, prompt=prompt, think=think)
        return self._template.render(
            messages=served_messages(messages),
            tools=served_tools(tools),
            add_generation_prompt=prompt,
            enable_thinking=think,
        )

    def save(self, adapter: Path) -> None:
        """An adapter keeps its format, so that a later release serves it as it was trained."""
        write_text(adapter / "chat_template.jinja", self.jinja)
        write_json(adapter / FILE, asdict(self))

    @classmethod
    def load(cls, adapter: Path) -> "ChatFormat":
        return cls(**read_json(adapter / FILE))
