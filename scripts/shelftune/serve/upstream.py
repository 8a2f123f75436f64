"""The Ollama that `chat` and `serve` talk to: which models may answer, and cancellable chats."""

import json
import re
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

import anyio
import httpx

from shelftune.config.schema import is_cloud_name
from shelftune.ollama.address import with_tag
from shelftune.ollama.client import PATIENT, Client, NoAnswer, Refusal, Reply, retry_lost_port
from shelftune.ollama.cloud import refuse_cloud
from shelftune.ollama.direct import JsonLines, direct
from shelftune.ollama.faults import fault_of, reason_of
from shelftune.publish.owner import belongs_elsewhere
from shelftune.search.request import ServedModel
from shelftune.serve.errors import HttpError

LOOKUP_SECONDS = 30
LOADING_SECONDS = 300
_TOO_LONG = re.compile(r"exceeds .*context")


class FailedReply(HttpError):
    """The model spoiled one reply. The server is well, so the conversation can go on."""

    def __init__(self, message: str, status: int = 502) -> None:
        super().__init__(status, "model_fault", message)


def no_model(name: str) -> HttpError:
    advice = "Build it with `shelftune run`, or name one that `ollama list` shows."
    return HttpError(404, "model_not_found", f"Ollama has no model {name}. {advice}", "model")


def _refusal(model: ServedModel, status: int, reason: str) -> HttpError:
    if fault := fault_of(reason):
        return FailedReply(
            f"{model.name} {fault.plain}. {fault.advice}", 400 if status == 400 else 502
        )
    if _TOO_LONG.search(reason):
        return HttpError(
            400,
            "context_length_exceeded",
            f"The conversation and the passages are too long for {model.name}, which reads "
            f"{model.most_context:,} tokens. Shorten it, or start a new one.",
            "messages",
        )
    ours = status if status in (400, 404, 503) else 502
    return HttpError(ours, "ollama_refused", f"Ollama refused the request: {reason}")


class Upstream:
    def __init__(self, ollama: Client, own: str = "") -> None:
        """`own` is this folder's model. It is refused if another folder has published that name."""
        self._ollama, self._own = Client(ollama.address, LOOKUP_SECONDS, name=ollama.url), own
        self._http = httpx.AsyncClient(
            **direct(ollama.address),
            timeout=PATIENT,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
        )
        self._recover = ollama.recover
        self._checked: dict[tuple[str, str], ServedModel] = {}
        self._contexts: dict[str, tuple[int, float]] = {}
        """For each model, the context length that was last asked for, and when."""

    def local_models(self) -> list[Reply]:
        listed = self._ollama.models()
        return [m for m in listed if not m.get("remote_host") and not is_cloud_name(m["name"])]

    def model(self, name: str) -> ServedModel:
        """Look a model up. It is checked again whenever its digest changes."""
        refuse_cloud(name)
        listed = self._ollama.listed(name)
        key = listed.get("name", ""), listed.get("digest", "")
        if key in self._checked:
            return self._checked[key]
        if not listed or not (shown := self._ollama.show_local(listed["name"])):
            raise no_model(name)
        is_own = with_tag(name).lower() == with_tag(self._own).lower()
        if is_own and belongs_elsewhere(self._ollama, name):
            raise HttpError(
                409,
                "foreign_model",
                f"Ollama's {name} was published by another working folder. Give this folder's "
                f"model another `name` and build it, or use that one with --model {name}.",
                "model",
            )
        self._checked[key] = ServedModel.of(shown, *key)
        return self._checked[key]

    async def _context(self, model: ServedModel, needed: int) -> int:
        """Ollama reloads a model on any change of length, so a longer one that is in use stays."""
        with suppress(Refusal):  # A proxy may not pass on /api/ps.
            loaded = await anyio.to_thread.run_sync(
                self._ollama.loaded, model.name, abandon_on_cancel=True
            )
            needed = max(needed, loaded.get("context_length") or 0)
        # Ollama does not list the length of a request that is still in its queue.
        last, when = self._contexts.get(model.name, (0, 0.0))
        if time.monotonic() - when < LOADING_SECONDS:
            needed = max(needed, last)
        self._contexts[model.name] = needed, time.monotonic()
        return needed

    async def _failure(self, model: ServedModel, status: int, reason: str) -> HttpError:
        if not fault_of(reason):  # The length may be what did not fit in memory.
            self._contexts.pop(model.name, None)
        await anyio.to_thread.run_sync(self._recover, model.name, reason)
        return _refusal(model, status, reason)

    @retry_lost_port
    async def _send(self, model: ServedModel, body: dict[str, Any]) -> httpx.Response:
        content = json.dumps(body | {"model": model.name, "stream": True})
        request = self._http.build_request("POST", "/api/chat", content=content)
        response = await self._http.send(request, stream=True)
        if response.is_success:
            return response
        reason = reason_of((await response.aread()).decode(errors="replace"))
        raise await self._failure(model, response.status_code, reason or response.reason_phrase)

    async def chat(self, model: ServedModel, body: dict[str, Any]) -> AsyncGenerator[Reply]:
        """Yield an empty piece once Ollama accepts. Closing the generator stops the generation."""
        options = body.get("options", {})
        context = await self._context(model, options.get("num_ctx", model.own_context))
        body, decoder = body | {"options": options | {"num_ctx": context}}, JsonLines()
        try:
            async with aclosing(await self._send(model, body)) as response:
                yield {}
                async for block in response.aiter_bytes():
                    for piece in decoder.feed(block):
                        if error := piece.get("error"):
                            await response.aclose()  # Ollama unloads no model that is in use.
                            raise await self._failure(model, response.status_code, str(error))
                        yield piece
        except (httpx.HTTPError, json.JSONDecodeError) as cause:
            raise NoAnswer(self._ollama.url, cause) from cause
