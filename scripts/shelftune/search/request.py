"""Building an Ollama chat request from a conversation and its search results."""

import ast
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shelftune.models.chat.messages import Message, Tool
from shelftune.ollama.client import Reply
from shelftune.search.prompt import excerpt, reading_prompt, short_excerpt
from shelftune.search.ranking import Library
from shelftune.search.source import HEADING, Source

ANSWER_TOKENS = 2048
"""The default limit on a reply. Without one, a small model can repeat itself for ever."""
SMALL_PARAMETERS = 1e9
"""A smaller model gets only the best excerpt, since it picks worse than the reranker does."""
EXCERPT_CHARS = 800
LEAST_CONTEXT = 4096
FRAME_TOKENS = 256
_LISTED = re.compile(rf"\n+{HEADING}\n1\. .*", re.DOTALL)
# Ollama prints a parameter as a Go literal, whose escapes are Python's too.
_STOP = re.compile(r'^stop\s+(".*")$', re.MULTILINE)
_LETTERS = re.compile(rb"[A-Za-z ]")


@dataclass(frozen=True)
class ServedModel:
    """The parts of Ollama's /api/show reply that a request depends on."""

    parameters: int
    most_context: int
    own_context: int
    stops: Sequence[str] = ()
    thinks: bool = False
    name: str = ""

    @classmethod
    def of(cls, shown: Reply, name: str = "") -> "ServedModel":
        about, options = shown.get("model_info") or {}, shown.get("parameters") or ""
        own = re.search(r"^num_ctx\s+(\d+)", options, re.MULTILINE)
        return cls(
            about.get("general.parameter_count") or 0,
            about.get(f"{about.get('general.architecture')}.context_length") or LEAST_CONTEXT,
            int(own[1]) if own else LEAST_CONTEXT,
            [ast.literal_eval(stop) for stop in _STOP.findall(options)],
            "thinking" in shown.get("capabilities", []),
            name,
        )


@dataclass(frozen=True)
class ChatRequest:
    body: dict[str, Any]
    """For /api/chat, without `model`. Add to its `options`, and keep those that it has."""
    sources: list[Source]
    excerpts: list[str]


def _tokens(value: object) -> int:
    """An upper estimate: one token for three letters, and one for any other byte."""
    data = json.dumps(value, ensure_ascii=False).encode("utf-8", "replace")
    others = len(_LETTERS.sub(b"", data))
    return (len(data) - others) // 3 + others


def _fitted(messages: list[Message], tokens: int) -> list[Message]:
    """Drop the oldest exchanges until the rest fit. The system prompt and the last turn stay."""
    kept = messages
    for place, entry in enumerate(messages):
        if entry["role"] == "user" and _tokens(kept) > tokens:
            kept = [e for e in messages[:place] if e["role"] == "system"] + messages[place:]
    return kept


def _excerpts(sources: Sequence[Source], model: ServedModel, chars: int | None) -> list[str]:
    if chars is None and 0 < model.parameters < SMALL_PARAMETERS:
        return [short_excerpt(source.text, source.span) for source in sources[:1]]
    return [excerpt(s.text, s.span, EXCERPT_CHARS if chars is None else chars) for s in sources]


def chat_request(
    library: Library | None,
    model: ServedModel,
    messages: Sequence[Message],
    tools: Sequence[Tool] = (),
    answer_tokens: int = 0,
    *,
    keep_turns: bool = False,
) -> ChatRequest:
    """The last user message is looked up, unless there is no `library`.

    The oldest exchanges are dropped to make room, unless `keep_turns`. If the request is still too
    long, Ollama refuses it. It is never truncated.
    """
    # A client sends back the sources that followed a reply, and a model would imitate them.
    sent = [
        entry | {"content": _LISTED.sub("", entry.get("content") or "")}
        if entry["role"] == "assistant"
        else entry
        for entry in messages
    ]
    asked = [place for place, entry in enumerate(sent) if entry["role"] == "user"]
    sources: list[Source] = []
    excerpts: list[str] = []
    if library and asked:
        *earlier, question = (sent[place].get("content") or "" for place in asked)
        sources = library.search(question, earlier)
        if excerpts := _excerpts(sources, model, library.settings.excerpt_chars):
            sent[asked[-1]] = sent[asked[-1]] | {"content": reading_prompt(question, excerpts)}
    fixed = FRAME_TOKENS + _tokens(tools) + min(answer_tokens, model.most_context // 4)
    if not keep_turns:
        sent = _fitted(sent, model.most_context - fixed)
    # Ollama reloads the model for each new context length, so the length only ever doubles.
    context = model.own_context
    while context < _tokens(sent) + fixed:
        context *= 2
    options = {"num_ctx": min(context, model.most_context)}
    body = {"messages": sent, "tools": list(tools), "options": options}
    return ChatRequest(body | {"truncate": False, "shift": False}, sources, excerpts)
