"""The tools, through the SDK's own client."""

import json
import os
import subprocess
from contextlib import contextmanager

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from serve.harness import ABSENT, BUILDER, BUILT, SUMMARISE
from workdir import SHELFTUNE


@contextmanager
def connected(server, **options):
    """In a thread of its own, since Playwright may hold this one's event loop."""
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, **options)) as client,
    ):
        tools = portal.call(client.list_tools).tools
        assert {tool.name for tool in tools} == {"search", "read_passage", "list_books"}
        assert all(tool.description and tool.annotations.read_only_hint for tool in tools)
        yield lambda name, **arguments: portal.call(client.call_tool, name, arguments)


def assert_finds_and_reads(call):
    books = call("list_books").structured_content["books"]
    assert {book["path"]: book["passages"] for book in books}["port/harbour.pdf"] == 3
    found = call("search", query=BUILDER, count=1)
    assert json.loads(found.content[0].text) == found.structured_content
    (source,) = found.structured_content["sources"]
    assert (source["path"], source["pages"], source["quote"]) == ("port/harbour.pdf", [3, 4], BUILT)
    passages = call("read_passage", id=source["id"]).structured_content["passages"]
    assert [p["chapter"] for p in passages] == ["The ferry", "The lighthouse", "The infirmary"]
    assert call("search", query=ABSENT).structured_content == {"sources": []}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_over_http(server, mode):
    with connected(f"{server.url}/mcp", mode=mode) as call:
        assert_finds_and_reads(call)


def test_on_stdio_without_ollama(indexed, closed_url):
    command = StdioServerParameters(
        command=str(SHELFTUNE),
        args=["mcp", "-d", str(indexed)],
        env=os.environ | {"OLLAMA_HOST": closed_url},
    )
    with connected(command) as call:
        assert_finds_and_reads(call)


def test_search_keeps_to_books_and_gives_a_whole_chapter(server):
    with connected(f"{server.url}/mcp") as call:
        assert call("search", query=BUILDER, books=["Birds"]).structured_content == {"sources": []}
        assert "No book matches" in call("search", query=BUILDER, books=["Moby"]).content[0].text
        found = call("search", query=SUMMARISE).structured_content
        assert (found["part"], found["parts"]) == (1, 1)
        assert sum(source["text"].count(".") for source in found["sources"]) == 16 * 6 + 1
        assert "last part" in call("search", query=SUMMARISE, part=2).content[0].text
        missing = call("search", query="Summarise chapter 9 of Birds").structured_content
        assert "Chapter 2. Meadows" in missing["reply"]


def test_bad_arguments_are_errors_that_a_model_can_read(server):
    with connected(f"{server.url}/mcp") as call:
        for result, message in [
            (call("read_passage", id="absent"), "no passage absent"),
            (call("read_passage", id="p", neighbours=99), "less than or equal to 10"),
            (call("search", query="ferry", count=0), "greater than or equal to 1"),
            (call("search"), "query"),
        ]:
            assert result.is_error and message in result.content[0].text


def test_stdout_holds_only_the_protocol_and_a_missing_index_is_explained(tmp_path):
    about = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}
    sent = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "list_books"}},
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([SHELFTUNE, "mcp", "-d", tmp_path], text=True, **pipes) as process:
        lines = [json.dumps({"jsonrpc": "2.0"} | message) for message in sent]
        print(*lines, sep="\n", file=process.stdin, flush=True)
        _, called = (json.loads(process.stdout.readline())["result"] for _ in range(2))
        rest, complaints = process.communicate(timeout=60)
    assert called["isError"] and "shelftune run index.sqlite" in called["content"][0]["text"]
    assert (process.returncode, rest) == (0, "") and "There is no index" in complaints
