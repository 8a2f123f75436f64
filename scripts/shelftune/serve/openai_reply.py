"""Translating Ollama's streamed reply into an OpenAI chat completion, whole or in chunks."""

import json
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from shelftune.errors import UserError
from shelftune.ollama.client import Reply
from shelftune.search.request import ChatRequest
from shelftune.search.source import listing
from shelftune.serve import open_webui
from shelftune.serve.errors import HttpError
from shelftune.serve.openai_request import CompletionRequest
from shelftune.serve.upstream import FailedReply

Json = dict[str, Any]


def _tool_call(call: Json) -> Json:
    function = call["function"]
    arguments = json.dumps(function.get("arguments") or {}, ensure_ascii=False)
    return {
        "id": call.get("id") or f"call_{secrets.token_hex(8)}",
        "type": "function",
        "function": {"name": function["name"], "arguments": arguments},
    }


def _event(chunk: Json) -> str:
    return f"data: {json.dumps(chunk)}\n\n"


class Completion:
    """One reply. Read Ollama's pieces with either `events` or `whole`.

    `site` is this server's address, if a link to it would open.
    """

    def __init__(self, asked: CompletionRequest, request: ChatRequest, site: str) -> None:
        self._asked, self._request, self._site = asked, request, site
        self._head = {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": asked.model,
        }
        self._evidence: Json = {"sources": [source.as_json() for source in request.sources]}
        if request.evidence and request.evidence.notice:
            self._evidence["notice"] = request.evidence.notice
        shows_citations = asked.stream and asked.from_open_webui
        listed = asked.list_sources and "format" not in request.body and not shows_citations
        self._listing = f"\n\n{listing(request.sources)}" if request.sources and listed else ""

    def _forced_call(self, text: str) -> Json:
        """The call in a reply that was held to the schema of one."""
        offered = [tool["function"]["name"] for tool in self._request.body["tools"]]
        with suppress(ValueError, LookupError, TypeError):
            if (call := json.loads(text))["name"] in offered:
                return {"function": call}
        raise FailedReply(
            f"{self._asked.model} did not finish the tool call that `tool_choice` requires. "
            "Ask again, or allow more tokens."
        )

    def _open_webui_events(self) -> list[Json]:
        if self._asked.messages[-1].role != "user":  # It keeps those from before a tool call.
            return []
        if notice := self._evidence.get("notice"):
            return [open_webui.status(notice)]
        numbered = enumerate(self._request.sources, 1)
        return [open_webui.citation(number, source, self._site) for number, source in numbered]

    async def _deltas(self, pieces: AsyncIterator[Reply]) -> AsyncIterator[tuple[Json, Json]]:
        """Yield the parts of the message, each with our own fields for its chunk.

        After the last, the finish reason and usage are set.
        """
        count, calls, last, held = 0, 0, Reply(), ""
        async for piece in pieces:
            ours: Json = {key: piece[key] for key in ("progress", "is_mark") if key in piece}
            if "progress" in ours:
                ours["event"] = open_webui.status(ours["progress"])
            if ours:
                yield piece.get("message", {}), ours
                continue
            count, last = count + bool(piece), piece
            said = last.get("message") or {}
            if self._asked.must_call:
                held += said.pop("content", "")
            for name, theirs in (("reasoning", "thinking"), ("content", "content")):
                if text := said.get(theirs):
                    yield {name: text}, {}
            for call in said.get("tool_calls") or []:
                yield {"tool_calls": [_tool_call(call) | {"index": calls}]}, {}
                calls += 1
        if self._asked.must_call and not calls:
            yield {"tool_calls": [_tool_call(self._forced_call(held)) | {"index": 0}]}, {}
            calls = 1
        if self._listing and not calls:
            yield {"content": self._listing}, {}
        # Ollama gives no reason and no counts when it cuts off a model that repeats one token.
        stopped = last.get("done_reason") == "stop"
        self._reason = ("tool_calls" if calls else "stop") if stopped else "length"
        read, generated = last.get("prompt_eval_count", 0), last.get("eval_count", count)
        counts = {"prompt_tokens": read, "completion_tokens": generated}
        self._usage = counts | {"total_tokens": read + generated}

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return self._head | {"object": "chat.completion.chunk", "choices": [choice]}

    def empty_event(self) -> str:
        return _event(self._chunk({}))

    async def events(self, pieces: AsyncIterator[Reply]) -> AsyncIterator[str]:
        yield _event(self._chunk({"role": "assistant", "content": ""}) | self._evidence)
        for event in self._open_webui_events():
            yield _event(self._chunk({}) | {"event": event})
        try:
            async for delta, ours in self._deltas(pieces):
                yield _event(self._chunk(delta) | ours)
        except UserError as error:
            yield _event(HttpError.of(error).as_json())
            return
        yield _event(self._chunk({}, self._reason))
        if self._asked.usage:
            yield _event(self._chunk({}) | {"choices": [], "usage": self._usage})
        yield "data: [DONE]\n\n"

    async def whole(self, pieces: AsyncIterator[Reply]) -> Json:
        parts: Json = {}
        async for delta, _ in self._deltas(pieces):
            for key, part in delta.items():
                parts[key] = parts[key] + part if key in parts else part
        message = {"role": "assistant", "content": None if "tool_calls" in parts else ""} | parts
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": self._reason}
        body = {"object": "chat.completion", "choices": [choice], "usage": self._usage}
        return self._head | body | self._evidence
