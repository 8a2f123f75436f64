"""Ollama's HTTP API. Its own Python client cannot render prompts or report upload progress."""

import json
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import httpx
from tenacity import retry, retry_if_exception, stop_after_attempt

from shelftune.config.schema import is_cloud_name
from shelftune.errors import UserError
from shelftune.ollama.address import with_tag, without_password
from shelftune.ollama.cloud import refuse_cloud
from shelftune.ollama.direct import JsonLines, direct
from shelftune.ollama.faults import BARE_EOF, MALFORMED_CALL, fault_of, reason_of
from shelftune.ollama.listing import distinct
from shelftune.ollama.modelfile import argument
from shelftune.ollama.store import check_room, store_of
from shelftune.runtime.files import file_digest
from shelftune.runtime.progress import progress

Reply = dict[str, Any]

OLDEST_VERSION = (0, 12, 11)
"""The first version that returns log-probabilities."""
REWRITING_VERSIONS = ((0, 30, 0), (0, 34, 0))
"""The first and last versions that pass a new model's GGUF through llama-quantize."""
UNLOAD_SECONDS = 30
UPLOAD_BLOCK = 1 << 20
# Loading a large model from a slow disk takes minutes, and nothing is sent meanwhile.
PATIENT = httpx.Timeout(1800, connect=10)
PORT_FAULTS = ("bind: address already in use", "model already loaded")
"""Ollama frees a port before its runner binds it, so another server's runner can take it."""


class Refusal(UserError):
    """The server answered with an error."""

    model: str | None = None
    """The model that was asked, for a caller that asks several."""

    def __init__(self, url: str, path: str, reason: str) -> None:
        self.reason, endpoint = reason_of(reason), path.partition("/")[0]
        self.fault = fault_of(self.reason) if endpoint == "chat" else None
        """What the model did wrong, if the server is not at fault."""
        disk = " and free disk space" if endpoint in ("blobs", "create", "copy") else ""
        super().__init__(
            f"The model {self.fault.plain}. {self.fault.advice}"
            if self.fault
            else f"Ollama at {url} refused /api/{endpoint}: {self.reason}\n"
            f"Check that server's log{disk}, and run again."
        )


def _lost_its_port(error: BaseException) -> bool:
    return any(fault in str(error) for fault in PORT_FAULTS)


retry_lost_port = retry(
    retry=retry_if_exception(_lost_its_port), stop=stop_after_attempt(3), reraise=True
)


class NoAnswer(UserError):
    def __init__(self, server: str, error: Exception) -> None:
        advice = "Start it, or fix `ollama.host` or OLLAMA_HOST."
        if server.startswith("ssh://"):
            advice = (
                "Start it on the box, whose sshd must allow TCP forwarding. To use this machine's "
                "Ollama instead, set `ssh.ollama: none`."
            )
        cause = str(error) or type(error).__name__
        super().__init__(f"Ollama at {server} did not answer ({cause}). {advice}")


class Client:
    def __init__(
        self,
        url: str,
        timeout: httpx.Timeout | float = PATIENT,
        store: Path | None = None,
        name: str | None = None,
    ) -> None:
        self.address, self._store = url, store
        self.url = name or without_password(url)
        """The server as messages name it. `address` may hold a password, or a tunnel's port."""
        self._http = httpx.Client(**direct(url), timeout=timeout, headers={"Connection": "close"})
        self._known_local: set[str] = set()

    @retry_lost_port
    def _send(self, method: str, path: str, absent_ok: bool, **options: Any) -> httpx.Response:
        request = self._http.build_request(method, f"/api/{path}", **options)
        response = self._http.send(request, stream=True)
        if response.is_success or (absent_ok and response.status_code == 404):
            return response
        with closing(response):
            raise Refusal(self.url, path, response.read().decode(errors="replace"))

    @contextmanager
    def _request(
        self, method: str, path: str, *, absent_ok: bool = False, **options: Any
    ) -> Iterator[httpx.Response]:
        try:
            with closing(self._send(method, path, absent_ok, **options)) as response:
                yield response
        except httpx.HTTPError as error:
            raise NoAnswer(self.url, error) from error
        except json.JSONDecodeError as error:
            raise UserError(
                f"{self.url} is not Ollama. Fix `ollama.host` or OLLAMA_HOST."
            ) from error

    def show_local(self, model: str) -> Reply | None:
        """As `show`, but refuse a model that the server would forward to the cloud."""
        if (shown := self.show(model)) is not None:
            refuse_cloud(model, shown)
            self._known_local.add(model)
        return shown

    def stream(self, path: str, **body: Any) -> Generator[Reply, None, None]:
        """Yield the lines of a reply. Any line may be an error, even after status 200."""
        if body.keys() & {"messages", "prompt", "input"} and body["model"] not in self._known_local:
            self.show_local(body["model"])
        decoder = JsonLines()
        with self._request("POST", path, json=body) as response:
            for block in chain(response.iter_bytes(), [b"\n"]):
                for reply in decoder.feed(block):
                    if "error" in reply:
                        raise Refusal(self.url, path, str(reply["error"]))
                    yield reply

    def ask(self, path: str, **body: Any) -> Reply:
        try:
            (reply,) = self.stream(path, stream=False, **body)
        except Refusal as refusal:
            if refusal.fault:
                self.recover(body["model"], refusal.reason)
            raise
        return reply

    def recover(self, model: str, reason: str) -> None:
        """Make the model usable after a chat that ended in this error.

        After a call that it cannot parse, Ollama can hang on the next request until the model is
        unloaded (ollama/ollama#17825).
        """
        if fault_of(reason) is not MALFORMED_CALL:
            return
        self.unload(model)
        deadline = time.monotonic() + UNLOAD_SECONDS
        while self.loaded(model) and time.monotonic() < deadline:
            time.sleep(0.05)
        if reason == BARE_EOF:  # A model that cannot run may say this too, and then fails here.
            self.ask("generate", model=model, prompt="Hello", raw=True, options={"num_predict": 1})

    def _get(self, path: str, key: str) -> Any:
        with self._request("GET", path, timeout=min(30, self._http.timeout.read or 30)) as response:
            return json.loads(response.read()).get(key)

    def version(self) -> str:
        return str(self._get("version", "version"))

    def check_version(self) -> None:
        numbers = _numbers(version := self.version())
        if any(numbers) and numbers < OLDEST_VERSION:  # A build from source says 0.0.0.
            raise UserError(
                f"Ollama at {self.url} is version {version}, which gives no log-probabilities. "
                f"Upgrade it to {'.'.join(map(str, OLDEST_VERSION))} or later."
            )

    def rewrites_uploads(self) -> bool:
        return REWRITING_VERSIONS[0] <= _numbers(self.version()) <= REWRITING_VERSIONS[1]

    def store(self) -> Path | None:
        """Where the server keeps its blobs, if that can be found and is on this machine."""
        for entry in () if self._store else self.models():
            if not entry.get("remote_host") and not is_cloud_name(entry["name"]):
                with suppress(Refusal):  # Skip a damaged model.
                    if blob := argument(self.show(entry["name"]) or {}, "FROM"):
                        return store_of(self.url, blob)
        return self._store

    def models(self) -> list[Reply]:
        return distinct(self._get("tags", "models") or [])

    def listed(self, model: str) -> Reply:
        """The model's entry in the list, which is empty if it has none."""
        entries = {m["name"].lower(): m for m in self.models()}
        return dict(entries.get(with_tag(model).lower(), {}))

    def digest_of(self, model: str) -> str | None:
        return self.listed(model).get("digest")

    def show(self, model: str, **options: str) -> Reply | None:
        refuse_cloud(model)  # Ollama would forward this request too, without saying so.
        with self._request(
            "POST", "show", json={"model": model, **options}, absent_ok=True
        ) as response:
            return dict(json.loads(response.read())) if response.is_success else None

    def show_original(self, model: str) -> Reply | None:
        """As `show`, which from Ollama 0.40 describes the model's conversion if it has one."""
        runner = self.listed(model).get("details", {}).get("runner")
        return self.show(model, runner=runner) if runner else self.show(model)

    def has_blob(self, digest: str) -> bool:
        with self._request("HEAD", f"blobs/{digest}", absent_ok=True) as response:
            return response.is_success

    def upload(self, path: Path) -> str:
        """Check the server's disk space, and send a GGUF that it lacks. Returns the digest."""
        with progress(f"Hashing {path.name}"):
            digest = f"sha256:{file_digest(path)}"
        held, size = self.has_blob(digest), path.stat().st_size
        # A rewriting server holds the upload, llama-quantize's output and a copy of that at once.
        if copies := (not held) + 2 * self.rewrites_uploads():
            check_room(self.url, self.store(), copies * size)
        if held:
            return digest
        with progress(f"Uploading {path.name}", size, "bytes") as task, path.open("rb") as file:

            def blocks() -> Iterator[bytes]:
                while block := file.read(UPLOAD_BLOCK):
                    yield block
                    task.advance(len(block))

            headers = {"Content-Length": str(size)}
            with self._request("POST", f"blobs/{digest}", content=blocks(), headers=headers):
                return digest

    def create(self, model: str, **body: Any) -> None:
        status = None
        with progress(f"Creating {model}") as task:
            for reply in self.stream("create", model=model, **body):
                task.note = status = reply.get("status", "")
        if status != "success":
            raise Refusal(self.url, "create", f"it stopped at '{status}'")

    def copy(self, source: str, destination: str) -> None:
        with self._request("POST", "copy", json={"source": source, "destination": destination}):
            pass

    def loaded(self, model: str) -> Reply:
        """The model's entry among those in memory, which is empty if it has none."""
        entries = {m["name"].lower(): m for m in self._get("ps", "models") or []}
        return dict(entries.get(with_tag(model).lower(), {}))

    def unload_loaded(self, models: Sequence[str]) -> None:
        """Unload whichever of these models are in memory."""
        for model in filter(self.loaded, models):
            self.unload(model)

    def unload(self, model: str) -> None:
        self.ask("generate", model=model, keep_alive=0)

    def delete(self, model: str) -> None:
        """Free a model's memory and remove its name, if it exists."""
        if self.digest_of(model):
            self.unload(model)
            with self._request("DELETE", "delete", json={"model": model}):
                pass


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(n) for n in version.partition("-")[0].split(".") if n.isdigit())
