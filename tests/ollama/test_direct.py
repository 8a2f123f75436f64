"""Book text goes to the host that the user named, whatever proxy the environment sets."""

import json
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import anyio
import pytest

from shelftune.errors import UserError
from shelftune.ollama.client import Client
from shelftune.serve.upstream import Upstream
from shelftune.study.teachers.served import OpenAITeacher

HOST = "gpu-box.invalid"
TEXT = "A sentence\x85 from a book."
MESSAGES = [{"role": "user", "content": TEXT}]
REPLY = {
    "version": "1.0.0",
    "models": [{"name": "m:latest", "digest": "d"}],
    "message": MESSAGES[0],
    "choices": [{"message": MESSAGES[0]}],
}


@contextmanager
def recording(tls=None):
    """Yields the port of a server that stands in for Ollama or a proxy, and the paths asked."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(REPLY, ensure_ascii=False).encode() + b"\n")

        def do_POST(self):
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port, paths
        server.shutdown()


@pytest.fixture
def proxied(monkeypatch):
    """The paths that the proxy was asked for. HOST looks like another machine, but is this one."""
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: resolve("127.0.0.1", *a, **k))
    with recording() as (port, paths):
        for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
            value = "" if name == "no_proxy" else f"http://127.0.0.1:{port}"
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        yield paths


def by_client(url):
    return Client(url).ask("chat", model="m", messages=MESSAGES)["message"]["content"]


def by_serve(url):
    async def ask():
        upstream = Upstream(Client(url))
        pieces = upstream.chat(upstream.model("m"), {"messages": MESSAGES})
        return "".join([piece["message"]["content"] async for piece in pieces if piece])

    return anyio.run(ask)


def by_teacher(url):
    prompt = SimpleNamespace(messages=lambda: MESSAGES, seed=0, temperature=0.0, max_tokens=8)
    return OpenAITeacher(f"{url}/v1#m")._ask(prompt)["content"]


@pytest.mark.parametrize("send", [by_client, by_serve, by_teacher])
def test_book_text_bypasses_the_proxy(proxied, send):
    with recording() as (port, paths):
        assert send(f"http://{HOST}:{port}") == TEXT
    assert not proxied and "chat" in paths[-1]


def test_the_users_own_certificate_is_trusted_and_no_other(proxied, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={HOST}"]
    command += ["-addext", f"subjectAltName=DNS:{HOST}", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with recording(tls) as (port, _):
        with pytest.raises(UserError, match="CERTIFICATE_VERIFY_FAILED"):
            by_client(f"https://{HOST}:{port}")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert by_client(f"https://{HOST}:{port}") == TEXT
    assert not proxied
