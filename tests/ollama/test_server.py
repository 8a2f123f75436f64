import json
import os
import subprocess
import sys
import threading
import time
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from shelftune.errors import UserError
from shelftune.ollama import address
from shelftune.ollama.client import Client, Refusal
from shelftune.ollama.server import connect, served_digest


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("box", "http://box:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("::", "http://[::1]:11434"),
        ("[::]:9000", "http://[::1]:9000"),
        ("http://fd00::7/llm", "http://[fd00::7]:80/llm"),
        (":9000", "http://127.0.0.1:9000"),
        ("https://box/llm/", "https://box:443/llm"),
        ("http://me:pw@[::1]:80", "http://me:pw@[::1]:80"),
    ],
)
def test_hosts_are_read_as_ollama_reads_them(host, url):
    assert address.named_url(host) == url


def test_a_named_server_that_is_down_is_never_replaced(closed_url):
    with pytest.raises(UserError, match="did not answer"), connect(closed_url) as client:
        client.version()


@pytest.fixture
def no_server(monkeypatch, tmp_path, closed_url):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "models"))
    monkeypatch.setattr(address, "LOCAL_URL", closed_url)


def test_the_local_server_is_used_if_it_answers(no_server, monkeypatch, ollama):
    monkeypatch.setattr(address, "LOCAL_URL", ollama.url)
    with connect(None) as client:
        assert client.url == ollama.url


def test_otherwise_one_is_started_for_the_step_on_the_usual_store(built, no_server):
    assert served_digest(None, "Started") is None
    with connect(None) as client:
        client.create("Started", files={"m.gguf": client.upload(built.results / "merged.gguf")})
        digest = client.digest_of("started")
    with pytest.raises(UserError, match="did not answer"):
        client.version()
    assert digest and served_digest(None, "started") == digest


def test_a_started_server_ends_with_a_killed_stage(tmp_path):
    stage = (
        "import os, time, pathlib\n"
        "from shelftune.ollama.server import *\n"
        "with started_server(ollama_program(), pathlib.Path('log'), os.environ) as url:\n"
        "    print(url, flush=True); time.sleep(60)"
    )
    environment = os.environ | {"OLLAMA_MODELS": str(tmp_path / "models")}
    options = {"cwd": tmp_path, "env": environment, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", stage], **options) as process:
        client = Client(process.stdout.readline().strip())
        assert client.version()
        process.kill()
    with pytest.raises(UserError, match="did not answer"):
        for _ in range(300):
            client.version()
            time.sleep(0.1)


def test_an_error_inside_a_good_status_is_an_error(ollama, tmp_path):
    (tmp_path / "junk.gguf").write_bytes(b"GGUF but nothing more")
    with pytest.raises(Refusal, match="refused /api/create"):
        ollama.create("junk", files={"junk.gguf": ollama.upload(tmp_path / "junk.gguf")})


PORT_TAKEN = (
    "llama runner process has terminated: error: "
    "listen tcp 127.0.0.1:37885: bind: address already in use"
)


@pytest.mark.parametrize(
    ("errors", "requests", "fault"),
    [
        ([PORT_TAKEN, "model already loaded\n"], 3, None),
        ([PORT_TAKEN] * 9, 3, "already in use"),
        (["out of memory"], 1, "out of memory"),
    ],
)
def test_a_runner_that_lost_its_port_is_asked_for_again(errors, requests, fault):
    """The errors are those of two real servers whose runners drew one port, which is by chance."""
    bodies = []

    class Unlucky(BaseHTTPRequestHandler):
        def do_POST(self):
            left = errors[len(bodies) :]
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if left else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"error": left[0]} if left else {"done": True}).encode())

    with HTTPServer(("127.0.0.1", 0), Unlucky) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        client = Client(f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(Refusal, match=fault) if fault else nullcontext():
            assert client.ask("generate", model="m") == {"done": True}
        server.shutdown()
    assert bodies == [{"model": "m", "stream": False}] * requests


def test_too_old_a_server_is_refused(monkeypatch, closed_url):
    monkeypatch.setattr(Client, "version", lambda _: "0.11.4")
    with pytest.raises(UserError, match=r"Upgrade it to 0\.12\.11"):
        Client(closed_url).check_version()
