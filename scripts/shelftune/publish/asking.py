"""Asking a model in Ollama, greedily. Replies are cached, so publish and evaluate share them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from shelftune.errors import UserError
from shelftune.folders import STORE
from shelftune.models.chat.messages import Conversation
from shelftune.ollama.client import Client, Refusal, Reply
from shelftune.ollama.modelfile import SAMPLING_KEYS
from shelftune.ollama.thinking import THINKING_TOKENS, Think, can_think, least_thinking
from shelftune.publish.definition import Definition
from shelftune.publish.release import Upload, staged, upload_gguf
from shelftune.runtime.digests import remembered_digests
from shelftune.runtime.files import digest, read_cached, write_json
from shelftune.runtime.progress import progress

# A penalty in the model's own parameters would change the likeliest token, even at temperature 0.
GREEDY = {"temperature": 0, "seed": 0, "repeat_penalty": 1, "presence_penalty": 0}
ANSWER_TOKENS = 64
TOP_TOKENS = 20
"""The most log-probabilities that Ollama returns for one position."""
CACHED_FIELDS = {"message", "done_reason", "logprobs", "eval_count"}

T = TypeVar("T")
R = TypeVar("R")
Ask = Callable[[str, dict[str, Any]], Reply]
"""Takes an API path and a request without `model`, and returns the reply."""


def raw_request(text: str, tokens: int) -> dict[str, Any]:
    """A request for the log-probabilities of what follows raw text."""
    # Ollama holds back a token that may begin a stop string, with its log-probabilities.
    request = {"prompt": text, "raw": True, "logprobs": True, "top_logprobs": TOP_TOKENS}
    return request | {"options": GREEDY | {"num_predict": tokens, "stop": []}}


@dataclass(frozen=True)
class Said:
    text: str
    stopped: bool
    """Whether the model ended its turn before the token limit."""
    calls: list[dict[str, Any]] = field(default_factory=list)
    thought: str = ""
    fault: str = ""
    """What the model did wrong, if Ollama gave an error in place of its reply."""


@dataclass(frozen=True)
class Respondent:
    """A model that can be asked questions."""

    ask: Ask
    tokens: int = ANSWER_TOKENS
    """The limit for a reply that starts with a thought."""
    least: Think = False
    """The least thinking that the model can be asked for."""

    @property
    def thinks(self) -> bool:
        return self.tokens > ANSWER_TOKENS

    def chat(self, conversation: Conversation, min_tokens: int = 0) -> Said:
        body = {"messages": conversation.messages, "tools": conversation.tools}
        return self.send(body, min_tokens)

    def send(self, body: dict[str, Any], min_tokens: int = 0) -> Said:
        """`min_tokens` raises the token limit, for a question that needs a long answer.

        Thinking is off unless `body` turns it on. A model that ignores that is asked again.
        """
        body = {"think": self.least} | body if self.thinks else body
        if not (body.get("think") or body.get("tools")):
            said = self.reply(body, max(ANSWER_TOKENS, min_tokens))
            if not self.thinks or said.stopped or said.fault or (said.text and not said.thought):
                return said
        return self.reply(body, max(self.tokens, min_tokens))

    def reply(self, body: dict[str, Any], tokens: int) -> Said:
        options = body.get("options", {}) | GREEDY | {"num_predict": tokens}
        try:
            reply = self.ask("chat", body | {"options": options})
        except Refusal as refusal:
            if not refusal.fault:
                raise
            return Said("", stopped=False, fault=refusal.fault.plain)
        calls = [
            {key: call["function"].get(key) for key in ("name", "arguments")}
            for call in reply["message"].get("tool_calls") or []
        ]
        text, thought = (reply["message"].get(key, "").strip() for key in ("content", "thinking"))
        return Said(text, reply.get("done_reason") == "stop", calls, thought)

    def next_tokens(self, text: str) -> Sequence[tuple[str, float]]:
        """The likeliest tokens after raw text, best first. Empty if the model ends the text."""
        for count in (1, 3):
            reply = self.ask("generate", raw_request(text, count))
            found = reply.get("logprobs")
            # Ollama drops a token that is part of a character, and the next would pass for it.
            generated = reply.get("eval_count", count) - (reply.get("done_reason") == "stop")
            if found and len(found) >= generated:
                return [(entry["token"], entry["logprob"]) for entry in found[0]["top_logprobs"]]
        return []


def ask_each(title: str, ask: Callable[[T], R], cases: Sequence[T]) -> list[R]:
    """`map`, with a progress line."""
    found = []
    with progress(title, len(cases), "requests") as task:
        for case in cases:
            found.append(ask(case))
            task.advance()
    return found


def respondent(ollama: Client, name: str) -> Respondent:
    """A model that Ollama has, with no cache of its replies."""
    shown = ollama.show(name)
    if shown is None:
        raise UserError(
            f"Ollama at {ollama.url} has no model {name}. "
            "Publish it with: shelftune run ollama.created"
        )
    tokens = ANSWER_TOKENS + THINKING_TOKENS * can_think(shown)
    return Respondent(
        lambda path, body: ollama.ask(path, model=name, **body), tokens, least_thinking(shown)
    )


@contextmanager
def _cached(ollama: Client, identity: dict[str, Any], tag: Callable[[], str]) -> Iterator[Ask]:
    """`tag` gives the model's name in Ollama. It is called only when a reply is not cached."""
    path = STORE / "evaluate" / f"{digest(identity | {'ollama': ollama.version()})}.json"
    replies: dict[str, Reply] = (read_cached(path) or {}).get("replies", {})
    known = len(replies)

    def ask(endpoint: str, request: dict[str, Any]) -> Reply:
        key = digest(endpoint, request)
        if key not in replies:
            model = tag()
            try:
                reply = ollama.ask(endpoint, model=model, **request)
            except Refusal as refusal:
                refusal.model = model
                raise
            replies[key] = {name: reply[name] for name in reply if name in CACHED_FIELDS}
        return replies[key]

    try:
        yield ask
    finally:
        if len(replies) > known:
            write_json(path, {"replies": replies})


@contextmanager
def served(ollama: Client, name: str) -> Iterator[Respondent]:
    """A model that Ollama has. It is unloaded after the block, as a GPU may hold only one."""
    model = respondent(ollama, name)
    try:
        with _cached(ollama, {"digest": ollama.digest_of(name)}, lambda: name) as ask:
            yield replace(model, ask=ask)
    finally:
        with suppress(UserError):
            ollama.unload(name)


@contextmanager
def served_base(
    ollama: Client, definition: Definition, gguf: Path, tuned: str, upload: Upload = upload_gguf
) -> Iterator[Respondent]:
    """The base, defined and asked as the tag `tuned` is. It is uploaded if a reply is missing."""
    # Greedy replies do not depend on sampling, so they stay cached when that changes.
    kept = {key: value for key, value in definition.parameters.items() if key not in SAMPLING_KEYS}
    definition, model = replace(definition, parameters=kept), respondent(ollama, tuned)
    blob = remembered_digests([gguf], "base-gguf")[gguf]
    identity = definition.request(f"sha256:{blob}") | {"license": None}
    with ExitStack() as stack:

        @cache
        def tag() -> str:
            return stack.enter_context(staged(ollama, definition, gguf, upload, role="base"))

        yield replace(model, ask=stack.enter_context(_cached(ollama, identity, tag)))
