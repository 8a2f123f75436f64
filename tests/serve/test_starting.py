"""What keeps `shelftune serve` from starting, and what does not."""

import socket

import pytest

from serve.harness import MODEL
from shelftune.cli.entry import main
from shelftune.search.ranking import Library
from shelftune.search.scope import Scope
from shelftune.serve.listener import Listener


@pytest.fixture
def start(indexed, relay, monkeypatch, capsys):
    """Runs the command as far as serving. Gives its exit status and what it said."""
    monkeypatch.chdir(indexed)
    monkeypatch.setenv("OLLAMA_HOST", relay.url)
    monkeypatch.delenv("SHELFTUNE_API_KEY", raising=False)
    monkeypatch.setattr(Library, "look_up", lambda *_: Scope())
    monkeypatch.setattr(Listener, "run", lambda *_: None)
    return lambda *flags: (main(["serve", "--port", "0", *flags]), capsys.readouterr().err)


def test_it_listens_on_loopback_by_default(start):
    status, said = start()
    assert status == 0 and said.startswith("Serving 2 books at http://127.0.0.1:")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--host", "0.0.0.0"], "needs a key"),
        (["--port", "70000"], "no port 70000"),
        (["--max-requests", "0"], "at least 1"),
        (["--model", "absent"], "no model absent"),
        (["--model", "big:cloud"], "is a cloud model"),
    ],
)
def test_bad_flags(start, flags, message):
    status, said = start(*flags)
    assert status == 1 and message in said


def test_a_weak_key(start, monkeypatch):
    monkeypatch.setenv("SHELFTUNE_API_KEY", "secret")
    status, said = start()
    assert status == 1 and "at least 16" in said and "secret" not in said


def test_a_port_in_use(start):
    with socket.create_server(("127.0.0.1", 0)) as held:
        status, said = start("--port", str(held.getsockname()[1]))
    assert status == 1 and "is in use" in said and "--port" in said


def test_no_index(start, tmp_path):
    status, said = start("-d", str(tmp_path))
    assert status == 1 and "shelftune run index.sqlite" in said


def test_ollama_may_come_later(start, closed_url, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", closed_url)
    status, said = start("--model", MODEL)
    assert status == 0 and f"Ollama at {closed_url} did not answer" in said
