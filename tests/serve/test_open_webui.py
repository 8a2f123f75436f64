"""Open WebUI 0.12.4's requests, replayed against a mock of Ollama.

Their order, fields and sizes were recorded from a chat in a browser. The prose and the tools are
our own, apart from the markers by which they are recognised.
"""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from starlette.testclient import TestClient

from serve.harness import BUILDER, BUILT, DONE, KEY, said, user
from servers import wait_until
from shelftune.cli.entry import main
from shelftune.config.model import Search
from shelftune.ollama.client import Client
from shelftune.search.request import ServedModel, tool_tokens
from shelftune.search.scope import Scope
from shelftune.search.source import Source
from shelftune.search.summaries import tokens
from shelftune.serve import upstream
from shelftune.serve.app import application
from shelftune.serve.guards import BODY_BYTES, IMAGE_BYTES
from shelftune.serve.openai_request import CompletionRequest

TEXT = f"{BUILT} It cost $5 or $6. " + "The harbour shelters a fleet of small boats. " * 30
SOURCE = Source("port/a #1.pdf", "Harbour", "Lights", (3, 4), "p", TEXT, span=(0, len(BUILT)))
ANSWER = "Ottilie Brandvold did [2]."
KNOWN_TOOLS = ["calculate_timestamp", "query_knowledge_bases", "search_chats", "search_notes"]
ABOUT = (
    "Look through the ledgers that the harbour office keeps, and list each entry that matches.\n"
    "Useful when a skipper asks about an earlier voyage, a berth or a bill that is overdue."
    " The newest entries come first, and closed accounts are left out."
)
ARGUMENTS = {
    "vessel": {"description": "The name that is painted on the boat, or any part of it"},
    "count": {"default": 5, "description": "How many entries to give (default: 5)"},
    "before_date": {"description": "Leave out entries after this day, in seconds since 1970"},
}
PARAMETERS = {
    "properties": {name: about | {"type": "string"} for name, about in ARGUMENTS.items()},
    "required": ["vessel"],
    "type": "object",
}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": ABOUT, "parameters": PARAMETERS}}
    for name in [*KNOWN_TOOLS, *(f"search_harbour_ledger_{n}" for n in range(32))]
]


def task(wish, chars, **fields):
    rules = ("- Keep it brief, and reply with one JSON object.\n" * 40)[: chars - 130]
    history = f"<chat_history>\nUSER: {BUILDER}\n</chat_history>"
    prompt = f"### Task:\n{wish}\n{rules}\n{history}"
    return {"model": "mine", "messages": [user(prompt)], "stream": False, **fields}


TITLE = task("Name this talk.", 1061, max_tokens=1000)
FOLLOW_UPS, TAGS, QUERIES = task("What next?", 1574), task("Tag it.", 875), task("Search.", 1400)


def turn(*texts, tools=TOOLS):
    """The user's texts, with the same answer between each and the next."""
    messages = [m for text in texts for m in (user(text), {"role": "assistant", "content": ANSWER})]
    return {"stream": True, "model": "mine", "messages": messages[:-1], "tools": tools}


class Ollama(BaseHTTPRequestHandler):
    """Like the real one, it loads the model again on any change of `num_ctx`."""

    def do_GET(self):
        entry = {"name": "mine:latest", "digest": "d", "context_length": self.server.context}
        is_listed = self.path == "/api/tags" or self.server.context
        self.reply({"models": [entry] if is_listed else []})

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/show":
            about = {"architecture": "a", "parameter_count": 8 * 10**9}
            about = {f"general.{key}": value for key, value in about.items()}
            return self.reply({"model_info": about | {"a.context_length": 131072}})
        server.chats.append(body)
        server.open.wait(30)
        if server.errors:
            return self.reply({"error": server.errors.pop(0)}, 500)
        server.loads += server.context != body["options"]["num_ctx"]
        server.context = body["options"]["num_ctx"]
        return self.reply(said(ANSWER) | DONE)

    def reply(self, body, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() + b"\n")

    def log_message(self, *_):
        pass


@pytest.fixture
def mock():
    with ThreadingHTTPServer(("127.0.0.1", 0), Ollama) as server:
        vars(server).update(chats=[], errors=[], loads=0, context=0, open=threading.Event())
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.open.set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def post(mock, request):
    """Posts to serve. Its `searched` has the questions that were looked up."""

    def look_up(question, *_):
        send.searched.append(question)
        return Scope([] if "football" in question else [replace(SOURCE, pages=())] + [SOURCE] * 7)

    def send(body):
        return http.post("/v1/chat/completions", json=body)

    send.searched, key = [], getattr(request, "param", None)
    library = SimpleNamespace(index=None, settings=Search(), look_up=look_up)
    app = application(library, upstream.Upstream(Client(mock.url)), ["mine"], key, 4)
    headers = {"Authorization": f"Bearer {key}"}
    with TestClient(app, "http://127.0.0.1:11480", headers=headers) as http:
        yield send


def streamed(reply):
    """The content and the events, as Open WebUI reads them."""
    *chunks, _, _ = reply.text.split("\n\n")
    chunks = [json.loads(chunk.removeprefix("data: ")) for chunk in chunks]
    content = "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)
    return content, [chunk["event"] for chunk in chunks if "event" in chunk]


def test_a_chat_is_cited_its_tasks_are_not_and_the_model_is_loaded_once(post, mock):
    asked = [BUILDER, "And when was that?", "Who keeps it now?"]
    first, second, third = (turn(*asked[:count]) for count in (1, 2, 3))
    for body in (TITLE, first, FOLLOW_UPS, TAGS, second, FOLLOW_UPS, QUERIES, third, FOLLOW_UPS):
        reply = post(body)
        if body["stream"]:
            content, events = streamed(reply)
            assert content == ANSWER and [event["type"] for event in events] == ["source"] * 8
            assert mock.chats[-1]["tools"] == TOOLS
        else:
            assert reply.json()["choices"][0]["message"]["content"] == ANSWER
            assert mock.chats[-1]["messages"] == body["messages"]
    assert post.searched == asked and (mock.loads, mock.context) == (1, 16384)


def test_a_model_that_always_thinks_starts_with_room_for_that():
    model = ServedModel(20 * 10**9, 131072, 4096, thinks=True, least_thinking="low")
    library = SimpleNamespace(index=None, settings=Search(), look_up=lambda *_: Scope([SOURCE] * 8))
    bodies = TITLE, turn(BUILDER), turn(*[TEXT] * 5, BUILDER)
    requests = [CompletionRequest(**body).for_ollama(library, model) for body in bodies]
    assert {request.body["options"]["num_ctx"] for request in requests} == {20480}


def test_a_citation_has_its_own_number_its_text_as_text_and_a_link_to_the_page(post):
    unpaged, paged, *rest = cited = [event["data"] for event in streamed(post(turn(BUILDER)))[1]]
    assert len({each["metadata"][0]["source"] for each in cited}) == 2 + len(rest)
    assert unpaged["source"] == {"name": "Harbour, Lights"}
    link = "http://127.0.0.1:11480/pdfs/port/a%20%231.pdf#page=3"
    assert paged["source"] == {"name": "Harbour, Lights, pages 3-4", "url": link}
    assert paged["document"][0].startswith(f"> {BUILT}\n\n{BUILT} It cost \\$5 or \\$6. The")


@pytest.mark.parametrize("post", [KEY], indirect=True)
def test_there_is_no_link_that_would_need_the_key(post):
    _, events = streamed(post(turn(BUILDER)))
    assert events and not any("url" in event["data"]["source"] for event in events)


def test_other_clients_keep_their_list_and_their_short_context(post, mock):
    content, _ = streamed(post(turn("### Task:\nExplain the lighthouse.", tools=TOOLS[3:6])))
    assert content.startswith(f"{ANSWER}\n\nSources:\n1. Harbour") and mock.context == 8192


def test_the_sources_are_not_cited_again_after_a_tool_call(post):
    body = turn(BUILDER)
    body["messages"] += [{"role": "assistant"}, {"role": "tool", "content": "Noon"}]
    assert streamed(post(body)) == (ANSWER, [])


def test_the_user_is_told_when_nothing_fits(post):
    (event,) = streamed(post(turn("Who won the football?")))[1]
    assert event["type"] == "status" and "Nothing in the books" in event["data"]["description"]


def test_a_turn_about_an_attached_file_keeps_that_files_numbers(post):
    prompt = f'### Task:\nUse this.\n<context>\n<source id="1">A note</source>\n</context>{BUILDER}'
    assert streamed(post(turn(prompt))) == (ANSWER, []) and not post.searched


def test_only_the_turn_that_brings_an_image_is_refused(post, mock):
    def photo(size):
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{'A' * size}"}}
        return [{"type": "text", "text": "What is this?"}, image]

    large = photo(3 * BODY_BYTES)
    assert "without the attachment" in post(turn(large)).json()["error"]["message"]
    assert streamed(post(turn(large, BUILDER)))[0] == ANSWER
    assert mock.chats[0]["messages"][0] == user("What is this?\n(An attachment was left out here.)")
    for body in (turn(large, "a" * BODY_BYTES), turn(photo(IMAGE_BYTES), BUILDER)):
        assert post(body).status_code == 413


def test_tools_are_estimated_at_about_what_their_json_takes():
    """SmolLM2's tokenizer makes 6,410 tokens of these tools."""
    assert 24_000 < len(json.dumps(TOOLS)) < 27_000 and tokens(TOOLS) > 11_000
    assert 0.95 * 6410 < tool_tokens(TOOLS) < 1.2 * 6410


SHORT = {"messages": [user("Hello")], "search": False}
LONG = SHORT | {"messages": [user("Hello " * 12_000)]}


def test_the_context_is_lowered_only_once_the_model_is_unloaded(post, mock, monkeypatch):
    monkeypatch.setattr(upstream, "LOADING_SECONDS", 0)
    for body in (LONG, SHORT):
        post(body)
    assert (mock.loads, mock.context) == (1, 32768)
    mock.context = 0
    post(SHORT)
    assert mock.context == 4096


def test_a_request_takes_the_context_of_one_that_is_still_waiting(post, mock):
    mock.open.clear()
    with ThreadPoolExecutor() as clients:
        for count, body in enumerate((LONG, SHORT), 1):
            clients.submit(post, body)
            wait_until(lambda count=count: len(mock.chats) == count)
        mock.open.set()
    assert [chat["options"]["num_ctx"] for chat in mock.chats] == [32768, 32768]


def test_a_context_that_did_not_fit_is_not_asked_for_again(post, mock):
    mock.errors = ["out of memory"]
    assert [post(body).status_code for body in (LONG, SHORT)] == [502, 200]
    assert mock.context == 4096


@pytest.mark.parametrize(("races", "code", "out"), [(2, 0, f"{ANSWER}\n"), (3, 1, "")])
def test_chat_asks_again_when_the_runner_lost_its_port(
    mock, tmp_path, monkeypatch, capsys, races, code, out
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OLLAMA_HOST", mock.url)
    mock.errors = ["listen tcp 127.0.0.1:1: bind: address already in use"] * races
    assert main(["chat", "--no-search", "--model", "mine", "Hello"]) == code
    assert (capsys.readouterr().out, len(mock.chats)) == (out, 3)
