"""The OpenAI-compatible routes: /v1/models and /v1/chat/completions."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from datetime import datetime
from typing import Any

import anyio
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from shelftune.errors import UserError
from shelftune.ollama.address import with_tag
from shelftune.ollama.client import Reply
from shelftune.search.ranking import Library
from shelftune.serve.answer import answer
from shelftune.serve.errors import HttpError, parse_body
from shelftune.serve.openai_reply import Completion
from shelftune.serve.openai_request import CompletionRequest
from shelftune.serve.upstream import Upstream, no_model

STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]
KEEP_ALIVE_SECONDS = 10


async def stream(events: AsyncIterator[str], empty_event: str, send: Send) -> None:
    """Send empty events too, since clients and proxies hang up while a model reads a long part."""

    async def write(event: str) -> None:
        await send({"type": "http.response.body", "body": event.encode(), "more_body": True})

    async def keep_alive() -> None:
        while True:
            await anyio.sleep(KEEP_ALIVE_SECONDS)
            await write(empty_event)

    await send({"type": "http.response.start", "status": 200, "headers": STREAM_HEADERS})
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(keep_alive)
        async for event in events:
            await write(event)
        tasks.cancel_scope.cancel()
    await send({"type": "http.response.body"})


def _described(entry: Reply) -> dict[str, Any]:
    return {
        "id": entry["name"].removesuffix(":latest"),
        "object": "model",
        "created": int(datetime.fromisoformat(entry["modified_at"]).timestamp()),
        "owned_by": "shelftune",
    }


class Completions:
    """`ours` are the models to list first. The first of them answers a request that names none.

    A browser cannot follow a link to this server if it `has_key`.
    """

    def __init__(
        self, library: Library, upstream: Upstream, ours: Sequence[str], has_key: bool = False
    ) -> None:
        self._library, self._upstream, self._ours, self._has_key = library, upstream, ours, has_key
        # Searches run one at a time. Waiting here instead of in a thread allows cancelling.
        self._searching = anyio.CapacityLimiter(1)

    def models(self, request: Request) -> Response:
        ranks = {with_tag(name).lower(): at for at, name in enumerate(reversed(self._ours), 1)}
        listed = self._upstream.local_models()
        listed.sort(key=lambda entry: -ranks.get(entry["name"].lower(), 0))
        return JSONResponse({"object": "list", "data": [_described(entry) for entry in listed]})

    def model(self, request: Request) -> Response:
        name = request.path_params["name"]
        for entry in self._upstream.local_models():
            if entry["name"].lower() == with_tag(name).lower():
                return JSONResponse(_described(entry))
        raise no_model(name)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer a chat completion request, and cancel it if the client disconnects."""
        asked = parse_body(CompletionRequest, await Request(scope, receive).body())
        async with anyio.create_task_group() as tasks:

            async def watch() -> None:
                while (await receive())["type"] != "http.disconnect":
                    pass
                tasks.cancel_scope.cancel()

            tasks.start_soon(watch)
            try:
                await self._complete(asked, scope, receive, send)
            except UserError as error:
                await HttpError.of(error).response()(scope, receive, send)
            tasks.cancel_scope.cancel()

    async def _complete(
        self, asked: CompletionRequest, scope: Scope, receive: Receive, send: Send
    ) -> None:
        name = asked.model = asked.model or self._ours[0]
        model = await anyio.to_thread.run_sync(self._upstream.model, name, abandon_on_cancel=True)
        request = await anyio.to_thread.run_sync(
            asked.for_ollama, self._library, model, limiter=self._searching
        )
        site = "" if self._has_key else str(Request(scope).base_url)
        completion = Completion(asked, request, site)
        async with aclosing(answer(self._upstream, model, request, asked.may_be_empty)) as pieces:
            await anext(pieces)  # If Ollama refuses, the client gets an error status.
            if asked.stream:
                await stream(completion.events(pieces), completion.empty_event(), send)
            else:
                await JSONResponse(await completion.whole(pieces))(scope, receive, send)
