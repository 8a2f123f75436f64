"""Which server to use: the one named, else the local one, else one started for the step."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from shelftune.errors import UserError
from shelftune.files import file_digest
from shelftune.ollama import address
from shelftune.ollama.client import Client
from shelftune.programs import program
from shelftune.progress import progress

__all__ = ["connect", "ollama_program", "started_server"]

START_SECONDS = 120
PROBE_SECONDS = 2
SERVER_LOG = Path("logs/ollama.log")

# The server's input is a pipe from us. It closes however we end, even by kill -9, and the
# waiting shell then ends the server's own process group.
TETHERED = 'exec 3<&0; (read -r _ <&3; kill 0) & exec "$0" serve'


def _answers(url: str) -> bool:
    try:
        Client(url, PROBE_SECONDS).version()
    except UserError:
        return False
    return True


def running_url(host: str | None) -> str | None:
    """The server that needs no starting: the named one, or the local one if it answers."""
    return address.named_url(host) or (address.LOCAL_URL if _answers(address.LOCAL_URL) else None)


def served_digest(host: str | None, model: str) -> str | None:
    """The model's digest where `connect` would look, without starting or changing anything."""
    if url := running_url(host):
        return Client(url, PROBE_SECONDS).digest_of(model)
    manifest = address.manifest_path(model)
    # Ollama ignores letter case in names, and keeps the spelling that it saw first.
    for path in manifest.parents[2].glob("*/*/*"):
        if str(path).lower() == str(manifest).lower():
            return file_digest(path)
    return None


def ollama_program() -> Path:
    return program("ollama", "ollama")


@contextmanager
def started_server(ollama: Path, log: Path, environment: Mapping[str, str]) -> Iterator[str]:
    """Run `ollama serve` on a free loopback port for the length of the block. Yields its URL."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{free.getsockname()[1]}"
    # At start-up Ollama deletes unused blobs, which may be the user's unfinished downloads.
    settings = {"OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1", "OLLAMA_NOPRUNE": "1"}
    log.parent.mkdir(parents=True, exist_ok=True)
    with (
        log.open("wb") as output,
        subprocess.Popen(
            ["/bin/sh", "-c", TETHERED, ollama],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            env={**environment, **settings},
            start_new_session=True,
        ) as server,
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
def connect(host: str | None, slots: int | None = None) -> Iterator[Client]:
    """A server that is started here answers so many requests at once."""
    if url := running_url(host):
        yield Client(url)
    else:
        parallel = {"OLLAMA_NUM_PARALLEL": str(slots)} if slots else {}
        with started_server(ollama_program(), SERVER_LOG, os.environ | parallel) as url:
            yield Client(url, store=address.usual_store())
