"""Many clients at once, and clients that leave."""

import json
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Barrier, Thread
from urllib.parse import urlsplit

import httpx
import openai
import pytest
import uvicorn
from starlette.responses import StreamingResponse
from starlette.routing import Route

from serve.harness import ABSENT, BUILDER, FARE, said, serving, user
from servers import wait_until
from shelftune.serve import listener
from shelftune.serve.guards import Guard, site

LIMIT = 16


def connection(server, stream=False):
    """A request that has been sent, and whose answer is not read."""
    body = json.dumps({"messages": [user(ABSENT)], "stream": stream, "search": False})
    head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
    link = socket.create_connection(("127.0.0.1", urlsplit(server.url).port))
    link.sendall(f"{head}\r\n\r\n{body}".encode())
    return link


def test_twenty_clients_each_get_their_own_answer_or_a_clear_refusal(server):
    asked, together = [(BUILDER, "The lighthouse"), (FARE, "The ferry")] * 10, Barrier(20)

    def client(number):
        question, chapter = asked[number]
        own = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"const": [number]}}}
        together.wait()
        try:
            if number % 3:
                first = server.ask(question, response_format=own)
                text = first.choices[0].message.content
            else:
                first, *rest = server.ask(question, response_format=own, stream=True)
                text = "".join(chunk.choices[0].delta.content or "" for chunk in rest)
        except openai.RateLimitError as refusal:
            assert "Try again" in refusal.message
            return False
        assert (json.loads(text), first.sources[0]["chapter"]) == ([number], chapter)
        return True

    with ThreadPoolExecutor(20) as clients:
        assert sum(clients.map(client, range(20))) >= LIMIT


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("script", [[...], [said("So far"), ...]], ids=["waiting", "answering"])
def test_a_client_that_hangs_up_is_hung_up_for(server, relay, stream, script):
    relay.script = script
    with connection(server, stream):
        wait_until(lambda: relay.chats)
        assert not relay.hung_up.wait(0.2)
    assert relay.hung_up.wait(30)


def test_past_the_limit_is_refused_without_waiting_until_clients_leave(server, relay):
    relay.script = [...]
    with ExitStack() as held:
        for _ in range(LIMIT):
            held.enter_context(connection(server))
        wait_until(lambda: len(relay.chats) == LIMIT)
        with pytest.raises(openai.RateLimitError, match="--max-requests") as refused:
            server.ask(BUILDER, timeout=10)
        assert refused.value.response.headers["Retry-After"] == "1"
        assert server.http.get("/").status_code == 200
    wait_until(lambda: server.http.get("/books").status_code == 200, 30)


def test_a_client_that_stops_reading_loses_its_slot_and_a_slow_one_does_not(monkeypatch):
    monkeypatch.setattr(listener, "STALL_SECONDS", 2)
    monkeypatch.delenv("SHELFTUNE_API_KEY", raising=False)
    servers, run = [], uvicorn.Server.run
    monkeypatch.setattr(uvicorn.Server, "run", lambda s, on: (servers.append(s), run(s, on)))

    def blocks():
        return (bytes(1 << 20) for _ in range(40))

    routes = [Route("/long", lambda _: StreamingResponse(blocks()))]
    listening = listener.listen("127.0.0.1", 0)
    thread = Thread(target=listening.run, args=[Guard(site("", routes), None, 1)], daemon=True)
    thread.start()
    with httpx.Client(base_url=listening.url, timeout=60, trust_env=False) as http:
        with http.stream("GET", "/long") as slow:
            assert sum(time.sleep(0.08) or len(b) for b in slow.iter_bytes(1 << 20)) == 40 << 20
        wait_until(lambda: http.get("/absent").status_code == 404, 30)
        with http.stream("GET", "/long"):
            assert http.get("/absent").status_code == 429
            wait_until(lambda: http.get("/absent").status_code == 404, 30)
    servers[0].should_exit = True
    thread.join(30)


@pytest.mark.slow
def test_ctrl_c_in_mid_answer_ends_it_quietly(indexed, relay, tmp_path):
    relay.script = [said("So far"), ...]
    with serving(indexed, relay.url, tmp_path / "log") as server:
        before = server.log.read_text()
        with connection(server), connection(server, stream=True):
            wait_until(lambda: len(relay.chats) == 2)
            server.process.send_signal(signal.SIGINT)
            assert server.process.wait(60) == 130
    assert server.log.read_text().strip() == before.strip()
