"""A base's own chat template, with what it lacks filled in, such as a system message or tools."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from shelftune.models.chat.jinja import TemplateRefusal, render_template, template_messages
from shelftune.models.chat.messages import Message, Tool, call_message, message, served_tools, tool
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.vocabulary import adds_bos, adds_space, named_tokens
from shelftune.runtime.files import read_data

THINK, END_THINK = "<think>", "</think>"
CALL_ID = "call00000"
"""A Go template cannot make up ids, so all calls share one, of the length that Mistral demands."""

_ASKED = [message("user", "zqaskedqz")]
_TOOLS = [tool("zqlistedqz", "A tool", {"a": {"type": "string", "description": "A"}})]
_CALLED = [*_ASKED, call_message("zqcalledqz", {"a": "b"}), message("tool", "zqresultqz")]
_BOTH_CALLS = [*call_message("first", {})["tool_calls"], *_CALLED[1]["tool_calls"]]
_CALLED_TWICE = [*_ASKED, _CALLED[1] | {"tool_calls": _BOTH_CALLS}]
"""Some templates show only the first call of a message."""


class UnsupportedTemplate(Exception):
    """The template does something that shelftune cannot make Ollama do."""


def _joined(marks: Sequence[str], values: Sequence[Any]) -> str:
    return marks[0] + marks[1].join(json.dumps(v, ensure_ascii=False) for v in values) + marks[2]


class OwnTemplate:
    def __init__(self, base: Checkpoint) -> None:
        self.source = base.chat_template
        self._tool_source = base.chat_templates.get("tool_use", self.source)
        tokenizer = base.tokenizer
        self.added: dict[str, dict[str, Any]] = {t["content"]: t for t in tokenizer["added_tokens"]}
        self.tokens = {f"{role}_token": text for role, text in named_tokens(base).items()}
        self._added_bos = self.tokens.get("bos_token", "") if adds_bos(tokenizer) else ""
        self._adds_space = adds_space(tokenizer)
        rows = read_data(__file__, "tool_formats.yaml")
        row = next(row for row in rows if row["mentions"] in self.source)
        self._tool_format = rows[-1] | row
        self._has_system = self._shows("zqsystemqz", [message("system", "zqsystemqz"), *_ASKED])
        # shelftune's hand-written templates list tools in compact JSON, which cannot be derived.
        is_compact = "compact(function" in self.source
        self._lists_tools = not is_compact and self._shows("zqlistedqz", _ASKED, _TOOLS)
        self.has_tools = self._lists_tools or bool(row["mentions"])
        """Whether the base's makers gave it a tool format."""
        self._has_calls = self.has_tools and self._shows("zqcalledqz", _CALLED[:2], _TOOLS)
        self._has_results = self.has_tools and self._shows("zqresultqz", _CALLED, _TOOLS)
        self._drops_calls = self._has_calls and not self._shows("zqcalledqz", _CALLED_TWICE, _TOOLS)

    @cached_property
    def _blanks(self) -> re.Pattern[str]:
        """White space beside a token, which the tokenizer would drop or llama.cpp would add."""
        source = self.source + self._tool_source + "".join(self.tokens.values())
        patterns = ["^ "] if self._adds_space else ["(?!)"]
        for text, token in self.added.items():
            # A template may spell a token in pieces, as in '<|' + role + '|>'.
            if text.strip() and (text in source or token.get("rstrip") or token.get("lstrip")):
                after = r"\s+" if token.get("rstrip") else " " * self._adds_space
                patterns += [f"(?<={re.escape(text)}){after}"] if after else []
                patterns += [rf"\s+(?={re.escape(text)})"] if token.get("lstrip") else []
        return re.compile("|".join(patterns))

    def _as_published(
        self, messages: list[Message], tools: Sequence[Tool], prompt: bool, think: bool
    ) -> str:
        for entry in messages:
            for call in entry.get("tool_calls", []):
                call["id"] = CALL_ID
            entry |= {"tool_call_id": CALL_ID} if entry["role"] == "tool" else {}
        source = self._tool_source if tools else self.source
        text = render_template(source, messages, tools, prompt, think, **self.tokens)
        return self._blanks.sub("", text.removeprefix(self._added_bos))

    def _shows(self, word: str, messages: Sequence[Message], tools: Sequence[Tool] = ()) -> bool:
        try:
            return word in self._as_published(template_messages(messages), tools, True, False)
        except TemplateRefusal:
            return False

    @cached_property
    def thinks(self) -> bool:
        """Whether the base thinks in <think> tags. One that uses other tags is asked not to."""
        asked = template_messages(_ASKED)
        return any(THINK in self._as_published(asked, (), True, think) for think in (True, False))

    def _with_tools_as_text(self, messages: list[Message], tools: Sequence[Tool]) -> list[Message]:
        if tools and not self._lists_tools:
            system = [messages.pop(0)["content"]] if messages[0]["role"] == "system" else []
            listing = _joined(self._tool_format["listing"], served_tools(tools))
            messages.insert(0, message("system", self._tool_format["gap"].join([*system, listing])))
        shown: list[Message] = []
        for entry in messages:
            if "tool_calls" in entry and not self._has_calls:
                calls = [call["function"] for call in entry.pop("tool_calls")]
                entry["content"] += _joined(self._tool_format["calls"], calls)
            if entry["role"] == "tool" and not self._has_results:
                entry = message("user", entry["content"].join(self._tool_format["result"]))
                if shown and shown[-1]["role"] == "user":  # Many templates need roles to alternate.
                    entry["content"] = f"{shown.pop()['content']}\n{entry['content']}"
            shown.append(entry)
        return shown

    def render(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool] = (),
        *,
        prompt: bool = True,
        think: bool = True,
        thoughts: bool = False,
    ) -> str:
        """The text that llama.cpp would tokenize to the ids that transformers gives the model.

        Thinking in other tags than <think> is left out, unless `thoughts` asks for it.
        """
        if all(entry["role"] == "system" for entry in messages):
            raise TemplateRefusal("there is only a system message")
        if any(len(entry.get("tool_calls", [])) > 1 for entry in messages) and self._drops_calls:
            raise TemplateRefusal("it allows only one call in a message")
        if not (self.thinks or thoughts):
            messages = [entry | {"thinking": None} for entry in messages]
        shown = self._with_tools_as_text(template_messages(messages), tools)
        if shown[0]["role"] == "system" and not self._has_system:
            system = shown.pop(0)["content"]
            shown[0]["content"] = f"{system}\n\n{shown[0]['content']}"
        listed = tools if self._lists_tools else ()
        text = self._as_published(shown, listed, prompt, think and self.thinks)
        if prompt and not think and text.rstrip().endswith(THINK):
            return f"{text}\n{END_THINK}\n\n"
        return text
