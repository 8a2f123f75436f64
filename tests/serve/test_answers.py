"""Marks, books, whole chapters and PDFs, over HTTP and in `shelftune chat`."""

import shutil

import anyio
import openai
import pytest
from anyio.from_thread import start_blocking_portal

from serve.harness import ABSENT, BUILDER, DONE, MODEL, SUMMARISE, said
from shelftune.cli.entry import main
from shelftune.search.summaries import SUMMARIES
from shelftune.serve import completions

BARE = {"list_sources": False}


@pytest.fixture(autouse=True)
def no_summaries(indexed):
    yield
    shutil.rmtree(indexed / SUMMARIES, ignore_errors=True)


def content(chunks):
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


def test_a_mark_that_names_no_source_is_removed_unless_the_reply_is_json_or_unsearched(
    server, relay
):
    relay.script = [
        said("She did [1"),
        said("] ["),
        said("19"),
        said("]. See a[19] too [19]"),
        DONE,
    ]
    chunks = list(server.ask(BUILDER, stream=True, extra_body=BARE))
    whole = server.ask(BUILDER, extra_body=BARE).choices[0]
    assert content(chunks) == whole.message.content == "She did [1]. See a[19] too"
    assert content(chunk for chunk in chunks if getattr(chunk, "is_mark", False)) == "[1]"
    assert whole.finish_reason == "stop"
    relay.script = [said("[19]"), DONE]
    for fields in ({"response_format": {"type": "json_object"}}, {"extra_body": {"search": False}}):
        assert server.ask(BUILDER, **fields).choices[0].message.content == "[19]"


def test_books_limits_the_search_and_a_wrong_name_is_refused(server):
    assert server.ask(BUILDER, extra_body={"books": "harbour"}).sources
    kept = server.ask(BUILDER, extra_body={"books": ["Birds"]})
    assert kept.sources == [] and "Nothing in the books fits" in kept.notice
    with pytest.raises(openai.BadRequestError, match=r"Moby Dick.*Birds; Harbour") as refused:
        server.ask(ABSENT, extra_body={"books": ["Moby Dick"]})
    assert (refused.value.code, refused.value.param) == ("unknown_book", "books")


def test_a_long_chapter_is_read_in_parts_once_and_with_one_context_length(server, relay):
    relay.script = [said("It is green [2]."), DONE]
    first, *chunks = server.ask(SUMMARISE, stream=True, extra_body=BARE)
    *parts, last = (chat["messages"][-1]["content"] for chat in relay.chats)
    assert len(parts) == len(first.sources) > 1 and content(chunks) == "It is green [2]."
    for source, part in zip(first.sources, parts, strict=True):
        assert source["chapter"] == "Chapter 2. Meadows" and source["text"][-200:] in part
    assert last.count("It is green.") == len(parts) and last.endswith(SUMMARISE)
    assert sum(hasattr(chunk, "progress") for chunk in chunks) == len(parts)
    assert len({chat["options"]["num_ctx"] for chat in relay.chats}) == 1
    relay.chats.clear()
    assert server.ask(SUMMARISE).sources == first.sources
    assert [chat["messages"][-1]["content"] for chat in relay.chats] == [last]


def test_a_failure_while_reading_is_an_error_and_is_not_kept(server, relay, indexed):
    relay.script = [said("Half"), {"error": "the runner stopped"}]
    for stream in (False, True):
        with pytest.raises(openai.APIError, match="the runner stopped"):
            list(server.ask(SUMMARISE, stream=stream))
    assert not (indexed / SUMMARIES).exists()


def test_the_books_and_a_missing_chapter_are_answered_without_the_model(server, relay):
    reply = server.ask("Which books do you have?").choices[0]
    assert reply.message.content == "I can search 2 books:\n- Birds\n- Harbour"
    assert reply.finish_reason == "stop"
    assert "- Chapter 2. Meadows" in content(
        server.ask("Summarise chapter 9 of Birds", stream=True)
    )
    assert relay.chats == []


def test_a_silent_stream_is_kept_alive(monkeypatch):
    monkeypatch.setattr(completions, "KEEP_ALIVE_SECONDS", 0.01)
    bodies = []

    async def send(message):
        bodies.append(message.get("body"))

    async def events():
        with anyio.fail_after(30):
            while b"empty" not in bodies:
                await anyio.sleep(0.01)
        yield "done"

    with start_blocking_portal() as portal:
        portal.call(completions.stream, events(), "empty", send)
    assert bodies[1] == b"empty" and b"done" in bodies and bodies[-1] is None


def test_only_a_pdf_that_the_index_lists_is_served(server, indexed):
    found = server.http.get("/pdfs/port/harbour.pdf")
    assert found.content == (indexed / "eBooks/port/harbour.pdf").read_bytes()
    assert found.headers["content-type"] == "application/pdf"
    for path in ("port/diary.pdf", "%3Cb%3Ebirds%20%231%3F.md", "..%2Fconfig.yaml", "port"):
        assert server.http.get(f"/pdfs/{path}").json()["error"]["code"] == "pdf_not_found"
    assert server.http.get("/pdfs/port/harbour.pdf", headers={"Host": "a.test"}).status_code == 403


def test_chat_summarises_the_listed_book_with_progress(indexed, relay, monkeypatch, capsys):
    monkeypatch.chdir(indexed)
    monkeypatch.setenv("OLLAMA_HOST", relay.url)
    relay.script = [said("It is green [1] [19]."), DONE]
    assert main(["chat", "--model", MODEL, "--book", "birds", "Summarise chapter 2"]) == 0
    out, err = capsys.readouterr()
    assert out == "It is green [1].\n" and "part 2 of" in err and "2. Birds, Chapter 2" in err
    assert main(["search", "Summarise chapter 9 of Birds"]) == 0
    assert "- Chapter 2. Meadows" in capsys.readouterr().err
    assert main(["chat", "--book", "birds", "--book", "Moby Dick", "Hello"]) == 1
    assert 'No book matches "Moby Dick"' in capsys.readouterr().err
