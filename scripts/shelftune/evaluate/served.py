"""Putting requests to a model in Ollama: the tuned one, or the base with its replies remembered."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from shelftune.chat.messages import Conversation
from shelftune.digests import remembered_digests
from shelftune.errors import UserError
from shelftune.files import digest, read_cached, write_json
from shelftune.folders import STORE
from shelftune.ollama.client import THINKING_TOKENS, Client, Refusal, Reply
from shelftune.publish.checks import GREEDY
from shelftune.publish.definition import Definition
from shelftune.publish.release import Upload, staged, upload_gguf
from shelftune.search.request import ChatRequest

ANSWER_TOKENS = 64
TOP_TOKENS = 20
"""The most log-probabilities that Ollama returns for one position."""
# Refusals that are the model's failure and not the server's.
MODEL_FAULTS = ("error parsing tool call", "does not support tools")

Ask = Callable[[str, dict[str, Any]], Reply]
"""From an API path and a request without `model`, to the reply."""


@dataclass(frozen=True)
class Said:
    text: str
    stopped: bool
    """Whether the model ended its turn before the limit did."""
    calls: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Model:
    ask: Ask
    tokens: int = ANSWER_TOKENS

    def chat(self, conversation: Conversation, room: int = 0) -> Said:
        """`room` is a number of tokens that the limit must allow."""
        return self._said({"messages": conversation.messages, "tools": conversation.tools}, room)

    def read(self, request: ChatRequest, room: int = 0) -> Said:
        return self._said(request.body, room)

    def _said(self, body: dict[str, Any], room: int) -> Said:
        options = body.get("options", {}) | GREEDY | {"num_predict": max(self.tokens, room)}
        request = body | {"options": options}
        try:
            reply = self.ask("chat", request)
        except Refusal as refusal:
            if not refusal.is_one_of(MODEL_FAULTS):
                raise
            return Said("", stopped=False)
        calls = [
            {key: call["function"].get(key) for key in ("name", "arguments")}
            for call in reply["message"].get("tool_calls") or []
        ]
        return Said(reply["message"]["content"].strip(), reply.get("done_reason") == "stop", calls)

    def next_tokens(self, text: str) -> Sequence[tuple[str, float]]:
        """The likeliest tokens after raw text, best first. Empty if the model ends the text."""
        # Ollama holds back a token that may begin a stop string, with its log-probabilities.
        for count in (1, 3):
            options: dict[str, Any] = GREEDY | {"num_predict": count, "stop": []}
            request = {"prompt": text, "raw": True, "logprobs": True, "top_logprobs": TOP_TOKENS}
            reply = self.ask("generate", request | {"options": options})
            found = reply.get("logprobs")
            # It also drops a token that is part of a character, and the next would pass for it.
            written = reply.get("eval_count", count) - (reply.get("done_reason") == "stop")
            if found and len(found) >= written:
                return [(entry["token"], entry["logprob"]) for entry in found[0]["top_logprobs"]]
        return []


@contextmanager
def served(ollama: Client, name: str) -> Iterator[Model]:
    """A model that Ollama has. Its memory is freed after the block."""
    shown = ollama.show(name)
    if shown is None:
        raise UserError(
            f"Ollama at {ollama.url} has no model {name}. "
            "Publish it with: shelftune run ollama.created"
        )
    tokens = ANSWER_TOKENS + THINKING_TOKENS * ("thinking" in shown.get("capabilities", []))
    try:
        yield Model(lambda path, request: ollama.ask(path, model=name, **request), tokens)
    finally:
        with suppress(UserError):
            ollama.unload(name)


@contextmanager
def served_base(
    ollama: Client, definition: Definition, gguf: Path, tokens: int, upload: Upload = upload_gguf
) -> Iterator[Model]:
    """The base under the tuned model's definition. It is uploaded only if a reply is missing."""
    blob = remembered_digests([gguf], "base-gguf")[gguf]
    setting = definition.request(f"sha256:{blob}") | {"license": None, "ollama": ollama.version()}
    memo = STORE / "evaluate" / f"{digest(setting)}.json"
    replies: dict[str, Reply] = (read_cached(memo) or {}).get("replies", {})
    with ExitStack() as stack:

        @cache
        def tag() -> str:
            stack.callback(write_json, memo, {"replies": replies})
            return stack.enter_context(staged(ollama, definition, gguf, upload))

        def ask(path: str, request: dict[str, Any]) -> Reply:
            key = digest(path, request)
            if key not in replies:
                reply = ollama.ask(path, model=tag(), **request)
                replies[key] = {k: reply.get(k) for k in ("message", "done_reason", "logprobs")}
                replies[key] |= {k: reply[k] for k in reply.keys() & {"eval_count"}}
            return replies[key]

        yield Model(ask, tokens)
