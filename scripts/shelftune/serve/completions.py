"""The OpenAI-compatible routes: /v1/models and /v1/chat/completions."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from datetime import datetime

import anyio
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from shelftune.errors import UserError
from shelftune.ollama.address import with_tag
from shelftune.ollama.client import THINKING_TOKENS, Reply
from shelftune.search.ranking import Library
from shelftune.search.request import ANSWER_TOKENS, ChatRequest, chat_request
from shelftune.serve.errors import HttpError
from shelftune.serve.openai_reply import Completion, Json
from shelftune.serve.openai_request import CompletionRequest
from shelftune.serve.upstream import LocalModel, Upstream

STREAM_HEADERS = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


def _ollama_request(library: Library, model: LocalModel, asked: CompletionRequest) -> ChatRequest:
    most = model.served.most_context
    usual = ANSWER_TOKENS + THINKING_TOKENS * model.thinks
    tokens = min(asked.max_completion_tokens or asked.max_tokens or usual, most)
    request = chat_request(
        library if asked.search else None,
        model.served,
        asked.ollama_messages(),
        asked.ollama_tools(),
        tokens,
        keep_turns=True,
    )
    request.body["options"] |= asked.ollama_options(model.stops) | {"num_predict": tokens}
    think = asked.ollama_think() if model.thinks else None
    extra = {"format": asked.response_format.for_ollama(), "think": think}
    request.body.update({key: value for key, value in extra.items() if value is not None})
    return request


def _events(*chunks: Json) -> str:
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)


async def _stream(
    completion: Completion, begun: list[Json], pieces: AsyncIterator[Reply], usage: bool
) -> AsyncIterator[str]:
    yield _events(completion.first_chunk(), *begun)
    try:
        async for piece in pieces:
            yield _events(*completion.add(piece))
    except UserError as error:
        yield _events(HttpError.of(error).as_json())
        return
    yield _events(*completion.finish(), *([completion.usage_chunk()] if usage else []))
    yield "data: [DONE]\n\n"


class Completions:
    """`ours` are the models to list first. The first of them answers a request that names none."""

    def __init__(self, library: Library, upstream: Upstream, ours: Sequence[str]) -> None:
        self._library, self._upstream, self._ours = library, upstream, ours
        # Searches run one at a time. Waiting here instead of in a thread allows cancelling.
        self._searching = anyio.CapacityLimiter(1)

    def models(self, request: Request) -> Response:
        first = [with_tag(name).lower() for name in self._ours]

        def rank(entry: Reply) -> int:
            return [*first, entry["name"].lower()].index(entry["name"].lower())

        data = [
            {
                "id": entry["name"].removesuffix(":latest"),
                "object": "model",
                "created": int(datetime.fromisoformat(entry["modified_at"]).timestamp()),
                "owned_by": "shelftune",
            }
            for entry in sorted(self._upstream.local_models(), key=rank)
        ]
        return JSONResponse({"object": "list", "data": data})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer a chat completion request, and cancel it if the client disconnects."""
        asked = CompletionRequest.parse(await Request(scope, receive).body())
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
        name = asked.model or self._ours[0]
        model = await anyio.to_thread.run_sync(self._upstream.model, name, abandon_on_cancel=True)
        request = await anyio.to_thread.run_sync(
            _ollama_request, self._library, model, asked, limiter=self._searching
        )
        listed = asked.list_sources and "format" not in request.body
        completion = Completion(name, request.sources, listed)
        async with aclosing(self._upstream.chat(model, request.body)) as pieces:
            if asked.stream:
                # Wait for Ollama's first piece before sending a status, as it may be an error.
                begun = completion.add(await anext(pieces, {}))
                events = _stream(completion, begun, pieces, asked.stream_options.include_usage)
                response = StreamingResponse(events, 200, STREAM_HEADERS, "text/event-stream")
                await response.stream_response(send)
            else:
                async for piece in pieces:
                    completion.add(piece)
                completion.finish()
                await JSONResponse(completion.whole())(scope, receive, send)
