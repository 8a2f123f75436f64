"""The Ollama behind the server: its local models, and chats that can be cancelled."""

import ast
import json
import re
import threading
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Any

import httpx
from anyio import to_thread

from shelftune.cloud import is_cloud_name, refuse_cloud
from shelftune.ollama.address import with_tag, without_password
from shelftune.ollama.client import PATIENT, Client, Reply, no_answer
from shelftune.ollama.direct import JsonLines, direct
from shelftune.search.request import ServedModel
from shelftune.serve.errors import HttpError

LOOKUP_SECONDS = 30
_TOO_LONG = re.compile(r"exceeds .*context")
# Ollama prints a parameter as a Go literal, whose escapes are Python's too.
_STOP = re.compile(r'^stop\s+(".*")$', re.MULTILINE)


@dataclass(frozen=True)
class LocalModel:
    """Only `Upstream.model` makes one, after the guard against cloud models."""

    name: str
    served: ServedModel
    stops: list[str]
    thinks: bool


def _refusal(model: LocalModel, status: int, reason: str) -> HttpError:
    if _TOO_LONG.search(reason):
        return HttpError(
            400,
            "context_length_exceeded",
            f"The conversation and the passages are too long for {model.name}, which reads "
            f"{model.served.most_context:,} tokens. Shorten it, or start a new one.",
            "messages",
        )
    ours = status if status in (400, 404, 503) else 502
    return HttpError(ours, "ollama_refused", f"Ollama refused the request: {reason.strip()}")


class Upstream:
    def __init__(self, url: str, name: str | None = None) -> None:
        self._url, self._name = url, name or without_password(url)
        self._http = httpx.AsyncClient(
            **direct(url),
            timeout=PATIENT,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
        )
        self._checked: dict[tuple[str, str], LocalModel] = {}
        self._checking = threading.Lock()

    def _down(self, error: Exception) -> HttpError:
        return HttpError(503, "ollama_unavailable", no_answer(self._name, error))

    async def _listed(self) -> list[Reply]:
        try:
            response = await self._http.get("/api/tags", timeout=LOOKUP_SECONDS)
            return list(response.raise_for_status().json()["models"] or [])
        except httpx.HTTPStatusError as error:
            raise self._down(ValueError(f"status {error.response.status_code}")) from error
        except (httpx.HTTPError, ValueError, KeyError) as error:
            raise self._down(error) from error

    async def local_models(self) -> list[Reply]:
        listed = await self._listed()
        return [m for m in listed if not m.get("remote_host") and not is_cloud_name(m["name"])]

    def _check(self, name: str, digest: str) -> LocalModel | None:
        """A client remembers a name as local for good, so each new digest gets a new client."""
        with self._checking:
            if (name, digest) not in self._checked:
                client = Client(self._url, LOOKUP_SECONDS)
                client.check_local(name)
                if shown := client.show(name):
                    self._checked[name, digest] = LocalModel(
                        name,
                        ServedModel.of(shown),
                        [ast.literal_eval(s) for s in _STOP.findall(shown.get("parameters", ""))],
                        "thinking" in shown.get("capabilities", []),
                    )
            return self._checked.get((name, digest))

    async def model(self, name: str) -> LocalModel:
        refuse_cloud(name)
        for entry in await self._listed():
            if entry["name"].lower() == with_tag(name).lower() and (
                found := await to_thread.run_sync(self._check, entry["name"], entry["digest"])
            ):
                return found
        raise HttpError(
            404,
            "model_not_found",
            f"Ollama has no model {name}. Build it with `shelftune run`, or name one that "
            "`ollama list` shows.",
            "model",
        )

    async def chat(self, model: LocalModel, body: dict[str, Any]) -> AsyncGenerator[Reply]:
        """Closing this closes the connection, at which Ollama stops generating."""
        content = json.dumps(body | {"model": model.name, "stream": True})
        decoder = JsonLines()
        try:
            async with self._http.stream("POST", "/api/chat", content=content) as response:
                if not response.is_success:
                    said = json.loads(await response.aread() or "{}").get("error")
                    raise _refusal(model, response.status_code, str(said or response.reason_phrase))
                async for block in response.aiter_bytes():
                    for piece in decoder.feed(block):
                        if "error" in piece:
                            raise _refusal(model, response.status_code, str(piece["error"]))
                        yield piece
        except (httpx.HTTPError, json.JSONDecodeError) as error:
            raise self._down(error) from error
