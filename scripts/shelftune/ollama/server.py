"""Connecting to Ollama, and starting one for the step if this machine has none running."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import httpx

from shelftune.errors import UserError
from shelftune.ollama import address
from shelftune.ollama.client import PATIENT, Client
from shelftune.ollama.listing import stored_digest
from shelftune.ollama.placement import Host, OnBox, host_name
from shelftune.ollama.process import free_port, tethered
from shelftune.ollama.tunnel import open_tunnel
from shelftune.runtime.programs import program
from shelftune.runtime.progress import progress

__all__ = ["connect", "ollama_program", "started_server"]

START_SECONDS = 120
PROBE_SECONDS = 2
SERVER_LOG = Path("logs/ollama.log")


def _usual_store() -> Path:
    """Where a server that we start keeps its models."""
    return Path(os.environ.get("OLLAMA_MODELS") or Path.home() / ".ollama" / "models")


def _answers(url: str) -> bool:
    try:
        Client(url, PROBE_SECONDS).version()
    except UserError:
        return False
    return True


def running_client(host: Host, timeout: httpx.Timeout | float = 30) -> Client | None:
    """A client of the server, or None if that is this machine's and is not running."""
    if isinstance(host, OnBox):
        return Client(open_tunnel(host.ssh, host.url), timeout, name=host_name(host))
    url = address.named_url(host) or (_answers(address.LOCAL_URL) and address.LOCAL_URL)
    return Client(url, timeout) if url else None


def served_digest(host: Host, model: str) -> str | None:
    """The model's digest where `connect` would look, without starting or changing anything."""
    if ollama := running_client(host, PROBE_SECONDS):
        return ollama.digest_of(model)
    return stored_digest(_usual_store(), model)


def ollama_program() -> Path:
    return program("ollama", "ollama")


@contextmanager
def started_server(ollama: Path, log: Path, environment: Mapping[str, str]) -> Iterator[str]:
    """Run `ollama serve` on a free loopback port for the length of the block. Yields its URL."""
    url = f"http://127.0.0.1:{free_port()}"
    # At start-up Ollama deletes unused blobs, which may be the user's unfinished downloads.
    settings = {"OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1", "OLLAMA_NOPRUNE": "1"}
    log.parent.mkdir(parents=True, exist_ok=True)
    with (
        log.open("wb") as output,
        tethered([ollama, "serve"], output, {**environment, **settings}) as server,
    ):
        deadline = time.monotonic() + START_SECONDS
        with progress("Starting Ollama"):
            while not _answers(url):
                if server.poll() is not None or time.monotonic() > deadline:
                    last = log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
                    raise UserError(
                        f"Ollama did not start: {last}\nSee {log}, or name a running server "
                        "with `ollama.host`."
                    )
                time.sleep(0.1)
        yield url


@contextmanager
def connect(host: Host, slots: int | None = None) -> Iterator[Client]:
    """`slots` is how many requests a server that is started here answers at once."""
    if ollama := running_client(host, PATIENT):
        yield ollama
    else:
        parallel = {"OLLAMA_NUM_PARALLEL": str(slots)} if slots else {}
        with started_server(ollama_program(), SERVER_LOG, os.environ | parallel) as url:
            yield Client(url, store=_usual_store())
