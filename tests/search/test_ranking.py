"""With the real default models."""

import json

import pytest

from dataset.shelves import book, chapter
from shelftune.cli.entry import main
from shelftune.config.model import Search
from shelftune.models.chat.messages import message
from shelftune.ollama.client import Refusal
from shelftune.search.models import SearchEncoder
from shelftune.search.prompt import short_excerpt
from shelftune.search.ranking import Library
from shelftune.search.request import ServedModel, chat_request
from shelftune.search.source import listing

BUILT = "Who built the Skerrow lighthouse?"
SMALL, LARGE = ServedModel(10**8, 8192, 4096), ServedModel(10**10, 32768, 4096)


@pytest.fixture(scope="module")
def library():
    return Library(Search())


def test_the_answering_sentence_is_quoted_and_nothing_fits_another_subject(shelf, library):
    shelf.index()
    assert (
        library.search(BUILT)[0].quote == "The Skerrow lighthouse was built by Ottilie Brandvold."
    )
    assert library.index.matching("built")
    assert library.search("Who built the pyramids of Giza?") == []


def test_other_words_are_found_by_meaning_and_only_new_text_is_embedded(
    shelf, library, monkeypatch
):
    reworded = "Which doctor heals hurt seamen for free?"
    shelf.index()
    assert library.search(reworded) == []
    shelf.index(dense=True)
    assert "physician" in library.search(reworded)[0].quote
    embedded, vectors = [], SearchEncoder.vectors
    monkeypatch.setattr(SearchEncoder, "vectors", lambda s, t: embedded.extend(t) or vectors(s, t))
    shelf.books["garden.txt"] = book(chapter("Hedges", 1))
    shelf.books["renamed.pdf"] = shelf.books.pop("port/harbour.pdf")
    shelf.index(dense=True)
    assert len(embedded) == 1 and "Hedges" in embedded[0]


def test_a_follow_up_is_searched_with_its_context(shelf, library):
    shelf.index()
    assert library.search("And what does it cost?") == []
    assert (
        "14 crowns"
        in library.search("And what does it cost?", ["Is there a Skerrow ferry?"])[0].quote
    )
    assert library.search("And when was it first lit?", [BUILT])[0].quote.endswith("1887.")
    assert "1887" in library.search("In what year?", [BUILT, "Thanks!"])[0].text
    for new in ("Why is the sky blue?", "And who wrote Hamlet?", "Thanks for that!", "Hello there"):
        assert library.search(new, [BUILT]) == []
    assert "crowns" in library.search("And what does the ferry cost?", [BUILT])[0].quote
    assert library.search("Who is the physician?", [BUILT]) == library.search(
        "Who is the physician?"
    )


@pytest.mark.parametrize(("gap", "shown"), [(" ", 2), ("\n", 2), ("\n\n", 1)])
def test_a_short_excerpt_ends_with_its_paragraph(gap, shown):
    sentences = ["The ferry leaves at noon.", "A crossing costs 14 crowns."]
    found = short_excerpt(gap.join(sentences), (0, len(sentences[0])))
    assert found == gap.join(sentences[:shown])


def test_a_small_model_gets_sentences_and_a_large_one_their_surroundings(shelf, library):
    shelf.index()
    asked = [message("system", "Be brief."), message("user", BUILT + " {excerpts}")]
    small, large = (chat_request(library, model, asked) for model in (SMALL, LARGE))
    assert f"1. {small.sources[0].quote} It was first lit in 1887.\n\n" in str(
        small.body["messages"][1]["content"]
    )
    assert small.body["messages"][1]["content"].endswith("{excerpts}")
    assert len(small.excerpts) == 1 and len(large.excerpts) == len(large.sources)
    assert "fishing fleet" in large.excerpts[0] and "1887" in large.excerpts[0]
    lit = chat_request(library, SMALL, [message("user", "What was first lit in 1887?")])
    assert lit.excerpts[0].endswith("Brandvold. It was first lit in 1887.")

    echoed = message("assistant", f"She did.\n\n{listing(small.sources)}")
    again = chat_request(library, SMALL, [*asked, echoed, message("user", "Thanks")])
    assert again.body["messages"] == [
        *asked,
        message("assistant", "She did."),
        message("user", "Thanks"),
    ]


def test_the_context_grows_and_then_old_turns_go_whole():
    turn = [message("user", "Why? " * 300), message("assistant", "So. " * 300)]
    asked = [message("system", "Be brief."), *turn * 12, message("user", BUILT)]
    large, small = (chat_request(None, model, asked).body for model in (LARGE, SMALL))
    assert (large["options"]["num_ctx"], large["messages"]) == (32768, asked)
    assert small["options"]["num_ctx"] == 8192 and 4 < len(small["messages"]) < len(asked)
    assert small["messages"][:2] == asked[:2] and small["messages"][-1] == asked[-1]


def test_ollama_refuses_what_it_would_otherwise_cut(built, ollama):
    model = ServedModel.of(ollama.show("tiny-model"))
    assert model.most_context == 4096 and 0 < model.parameters < 10**7
    request = chat_request(None, model, [message("user", "1 2 " * 4000)])
    with pytest.raises(Refusal, match="context"):
        ollama.ask("chat", model="tiny-model", **request.body)


def test_the_commands_print_sources_and_chat_keeps_them_off_stdout(
    shelf, built, ollama, monkeypatch, capsys
):
    def run(*arguments, code=0):
        assert main(arguments) == code
        return capsys.readouterr()

    monkeypatch.setenv("OLLAMA_HOST", ollama.url)
    chat = ["chat", "--model", "tiny-model"]
    assert "no index" in run("search", BUILT, code=1).err
    assert "memory alone" in run(*chat, BUILT).err
    shelf.index()
    capsys.readouterr()
    first = json.loads(run("search", "--json", BUILT).out)[0]
    assert (first["path"], first["pages"]) == ("port/harbour.pdf", [3, 4])
    assert "The lighthouse, pages 3-4" in run("search", *BUILT.split()).out
    said = run(*chat, BUILT)
    assert said.out.strip() and "Sources:" not in said.out
    assert "Sources:\n1. " in said.err and "Ottilie Brandvold" in said.err
    assert "Nothing in the books fits" in run(*chat, "Who built the pyramids of Giza?").err
    assert not run(*chat, "--no-search", BUILT).err
