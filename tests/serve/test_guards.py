"""Who may ask, and how much."""

import anyio
import pytest
from anyio.from_thread import start_blocking_portal
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from serve.harness import BUILDER, KEY, MODEL, user
from shelftune.config.model import Search
from shelftune.ollama.client import Client
from shelftune.search.ranking import Library
from shelftune.serve.app import application
from shelftune.serve.guards import BODY_BYTES, Guard
from shelftune.serve.upstream import Upstream

PRIVATE = ["/v1/models", "/v1/chat/completions", "/mcp", "/books", "/passages/p1", "/assets/x"]
WITH_KEY = {"Authorization": f"Bearer {KEY}"}


def refusal(reply):
    return reply.status_code, reply.json()["error"]["code"]


@pytest.fixture
def keyed(relay, indexed, monkeypatch):
    """The application in this process, as another machine would name it."""
    monkeypatch.chdir(indexed)
    app = application(Library(Search()), Upstream(Client(relay.url)), [MODEL], KEY, 4)
    with TestClient(app, "http://shelf.invalid:11480") as client:
        yield client


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8", "127.0.0.1:8", "[::1]:8"])
def test_loopback_names_are_served(server, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert server.http.get("/books", headers=headers).status_code == 200


@pytest.mark.parametrize(
    "host", ["site.invalid", "127.0.0.1.invalid", "localhost.invalid", "[", ""]
)
def test_other_names_are_refused_without_a_key(server, host):
    for path in ["/", *PRIVATE]:
        assert refusal(server.http.get(path, headers={"Host": host})) == (403, "host_not_allowed")


@pytest.mark.parametrize("origin", ["http://site.invalid", "http://127.0.0.1:1", "null", ""])
def test_other_origins_are_refused(server, origin):
    for path in PRIVATE:
        reply = server.http.post(path, headers={"Origin": origin})
        assert refusal(reply) == (403, "origin_not_allowed")


@pytest.mark.parametrize("given", ["", "Bearer", f"Bearer {KEY}x", f"Basic {KEY}", "Bearer é"])
def test_all_but_the_page_needs_the_key(keyed, given):
    for path in PRIVATE:
        reply = keyed.get(path, headers={"Authorization": given.encode()})
        assert refusal(reply) == (401, "invalid_api_key")
    assert keyed.get("/").status_code == 200


def test_the_key_admits_any_host_but_no_other_origin(keyed):
    assert keyed.get("/v1/models", headers=WITH_KEY).json()["data"][0]["id"] == MODEL
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert keyed.post("/mcp", json=listing, headers=WITH_KEY).json()["result"]["tools"]
    foreign = WITH_KEY | {"Origin": "http://site.invalid"}
    assert refusal(keyed.get("/books", headers=foreign)) == (403, "origin_not_allowed")


def test_an_index_that_goes_missing_is_not_taken_for_an_empty_one(keyed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reply = keyed.post("/v1/chat/completions", json={"messages": [user(BUILDER)]}, headers=WITH_KEY)
    assert refusal(reply) == (503, "no_index") and "shelftune run index.sqlite" in reply.text


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/mcp"])
@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_is_limited(server, path, chunked):
    def post(size):
        blocks = [b" " * (size - 1), b"x"]
        content = iter(blocks) if chunked else b"".join(blocks)
        return server.http.post(path, content=content, headers={"Content-Type": "application/json"})

    assert post(BODY_BYTES).status_code == 400
    assert refusal(post(BODY_BYTES + 1)) == (413, "request_too_large")


def test_a_stalled_body_gives_up_its_slot():
    guard = Guard(PlainTextResponse("Never"), None, max_requests=1, body_seconds=0.01)
    scope = {"type": "http", "path": "/books", "headers": [(b"host", b"localhost")]}
    sent = []

    async def send(message):
        sent.append(message.get("status"))

    with start_blocking_portal() as portal:
        for _ in range(2):
            portal.call(guard, scope, anyio.sleep_forever, send)
    assert sent == [408, None, 408, None]


def test_wrong_addresses_have_errors_of_the_same_shape(server):
    assert refusal(server.http.get("/v1/embeddings")) == (404, "unknown_url")
    assert refusal(server.http.get("/mcp")) == (405, "unknown_url")
    assert refusal(server.http.get("/passages/absent")) == (404, "passage_not_found")
    assert refusal(server.http.get("/passages/p?neighbours=-1")) == (400, "invalid_value")
