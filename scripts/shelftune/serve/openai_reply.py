"""Translating Ollama's streamed reply into an OpenAI chat completion, whole or in chunks."""

import json
import secrets
import time
from collections.abc import Sequence
from typing import Any

from shelftune.ollama.client import Reply
from shelftune.search.source import Source, listing

Json = dict[str, Any]


def _tool_call(call: Json) -> Json:
    function = call["function"]
    arguments = json.dumps(function.get("arguments") or {}, ensure_ascii=False)
    return {
        "id": call.get("id") or f"call_{secrets.token_hex(8)}",
        "type": "function",
        "function": {"name": function["name"], "arguments": arguments},
    }


class Completion:
    """`add` each of Ollama's pieces, then `finish`. Both return what a stream sends next."""

    def __init__(self, model: str, sources: Sequence[Source], list_sources: bool) -> None:
        self._head = {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": model,
        }
        self._sources, self._list_sources = sources, list_sources
        self._texts = {"content": "", "reasoning": ""}
        self._calls: list[Json] = []
        self._pieces = 0
        self._last: Reply = {}

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return self._head | {"object": "chat.completion.chunk", "choices": [choice]}

    @property
    def _cited(self) -> Json:
        return {"sources": [source.as_json() for source in self._sources]}

    @property
    def _finish_reason(self) -> str:
        """Ollama gives no reason when it cuts off a model that repeats one token."""
        if self._last.get("done_reason") != "stop":
            return "length"
        return "tool_calls" if self._calls else "stop"

    @property
    def _usage(self) -> Json:
        read = self._last.get("prompt_eval_count", 0)
        written = self._last.get("eval_count", self._pieces)
        counts = {"prompt_tokens": read, "completion_tokens": written}
        return {"usage": counts | {"total_tokens": read + written}}

    def first_chunk(self) -> Json:
        return self._chunk({"role": "assistant", "content": ""}) | self._cited

    def add(self, piece: Reply) -> list[Json]:
        self._last, self._pieces = piece, self._pieces + 1
        said, deltas = piece.get("message") or {}, list[Json]()
        for ours, theirs in (("reasoning", "thinking"), ("content", "content")):
            if text := said.get(theirs):
                self._texts[ours] += text
                deltas.append({ours: text})
        for call in map(_tool_call, said.get("tool_calls") or []):
            deltas.append({"tool_calls": [call | {"index": len(self._calls)}]})
            self._calls.append(call)
        return [self._chunk(delta) for delta in deltas]

    def finish(self) -> list[Json]:
        chunks = []
        if self._sources and self._list_sources and not self._calls:
            text = f"\n\n{listing(self._sources)}"
            self._texts["content"] += text
            chunks.append(self._chunk({"content": text}))
        return [*chunks, self._chunk({}, self._finish_reason)]

    def usage_chunk(self) -> Json:
        return self._chunk({}) | {"choices": []} | self._usage

    def whole(self) -> Json:
        content = self._texts["content"] or (None if self._calls else "")
        extra = {"reasoning": self._texts["reasoning"], "tool_calls": self._calls}
        message = {"role": "assistant", "content": content} | {k: v for k, v in extra.items() if v}
        choice = {"index": 0, "message": message, "logprobs": None}
        body = {
            "object": "chat.completion",
            "choices": [choice | {"finish_reason": self._finish_reason}],
        }
        return self._head | body | self._usage | self._cited
