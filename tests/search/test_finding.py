"""A small shelf of several authors, searched by its words and the English reranker."""

import contextlib
import json

import pytest

from dataset.shelves import RELEVANT, Shelf, chapter, heading
from shelftune.cli.entry import main
from shelftune.config.model import MULTILINGUAL_RERANKER, Search
from shelftune.config.schema import Config
from shelftune.extract.book import Block, Book
from shelftune.runtime.files import read_json, write_json
from shelftune.search.__main__ import index
from shelftune.search.index import INDEX, SearchIndex
from shelftune.search.models import Reranker
from shelftune.search.naming import UnknownBook, named_books
from shelftune.search.query import match_expression
from shelftune.search.ranking import Library

HEAD = "Port | Berths | Mooring fee"
ROWS = [f"Port{n}wick | {n} | {n + 500}" for n in range(250)]
ANCHORS = [
    heading("Anchors"),
    Block("The best anchor for a small boat is the plough, since it holds in mud."),
    heading("Permits"),
    Block("Every skipper needs a Tidal Berth Permit (TBP) before the season."),
    heading("Prices"),
    Block("A Tidal Berth Permit costs 64 crowns at the customs shed."),
    heading("Wiring"),
    Block("CAN is the wiring that links the engine to the gauges."),
    heading("Releases"),
    Block("Tern 2.0 came in the spring. It had 70 charts."),
    Block("Tern 2.2 came in the autumn. It had 90 charts."),
    heading("Fees"),
    Block("\n".join([HEAD, *ROWS]), kind="table"),
]
SAILS = [
    heading("Ground tackle"),
    Block("The best anchor for a small boat is the fluke, as it is light. You can stow it."),
    *(
        block
        for boat, hours in (("Fulmar", 215), ("Plover", 260))
        for block in (
            Block(f"The {boat}", kind="heading", level=1),
            Block("She works out of the harbour at a fair price."),
            Block("Engine care", kind="heading", level=2),
            Block(f"Change the engine oil every {hours} hours."),
        )
    ),
    heading("Drift"),
    Block("The drift is d_1 = v t, where v is the speed of the current."),
]


def build(books, **search):
    shelf = Shelf()
    shelf.books = books
    shelf.select()
    manifest = read_json(RELEVANT / "manifest.json")
    for entry in manifest["documents"]:
        entry |= {"title": books[entry["path"]].title, "author": books[entry["path"]].author}
    write_json(RELEVANT / "manifest.json", manifest)
    index(Config(search={"dense": False} | search), RELEVANT / "manifest.json", INDEX)
    return SearchIndex(INDEX)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("authors")):
        build(
            {
                "a.md": Book("Safe Harbours: A Guide", blocks=ANCHORS, author="Ida Brandvold"),
                "b.md": Book("Small Sails", blocks=SAILS, author="Tom Price and Ana Quill"),
                "marlin-hedges.txt": Book("Hedges", blocks=chapter("Hedges", 40)),
            }
        )
    return folder


@pytest.fixture(scope="module")
def library(folder):
    return Library(Search(), folder / INDEX)


@pytest.mark.parametrize(
    ("question", "groups", "rest"),
    [
        ("What does Brandvold think of anchors?", ["a.md"], "anchors?"),
        ("according to ida brandvold, what is mud?", ["a.md"], "what is mud?"),
        ("In Safe Harbours, what is mud?", ["a.md"], "what is mud?"),
        ("How do Quill and Brandvold differ on anchors?", ["b.md", "a.md"], "anchors?"),
        ("Compare Quill and Brandvold on anchors", ["b.md", "a.md"], "anchors"),
        ("What do Quill and Brandvold each say about the mud?", ["b.md", "a.md"], "mud?"),
        ("Quill vs. Brandvold on mud", ["b.md", "a.md"], "mud"),
        ("Which books mention Brandvold?", [], None),
        ("What does Price say about Brandvold?", ["b.md"], "Brandvold?"),
        ("What is compost in the Marlin book?", ["marlin-hedges.txt"], "What is compost ?"),
        ("What is the price of a berth?", [], None),
        ("What is the Brandvold-Quill knot?", [], None),
        ("Which birds nest in hedges?", [], None),
    ],
)
def test_a_question_names_books_but_a_subject_does_not(library, question, groups, rest):
    named = named_books(question, library.index)
    assert (named.groups, named.rest) == (tuple({path} for path in groups), rest or question)


def test_books_are_chosen_by_the_question_or_by_hand(library):
    def paths(*asked, **options):
        return [source.path for source in library.search(*asked, **options)]

    best = "Which anchor is best for a small boat?"
    assert set(paths(best)[:2]) == {"a.md", "b.md"}
    assert set(paths(best, books=["quill"])) == {"b.md"}
    assert set(paths(f"In Safe Harbours: {best}")) == {"a.md"}
    assert paths("Compare what Quill and Brandvold say about anchors")[:2] == ["b.md", "a.md"]
    assert set(paths("And what does Quill say?", [f"According to Brandvold: {best}"])) == {"b.md"}
    assert paths("What does Quill say about permits?") == []
    with pytest.raises(UnknownBook, match=r'"Darwin".*Small Sails'):
        paths(best, books=["Quill", "Darwin"])


@pytest.mark.parametrize(
    ("question", "quoted"),
    [
        ("How much does a TBP cost?", "64 crowns"),
        ("What is CAN?", "links the engine"),
        ("What is d1?", "d_1"),
        ("How often is the engine oil of the Plover changed?", "260"),
        ("What is the mooring fee at Port240wick?", f"{HEAD}\nPort240wick | 240 | 740"),
        ("How many charts did Tern 2.2 have?", "90"),
        ("How many charts did Tern 2.0 have?", "70"),
        ("Where is the custums shed?", "customs"),
    ],
)
def test_the_first_source_quotes_the_answer(library, question, quoted):
    first = library.search(question)[0]
    assert quoted in f"{first.labelled_quote} {first.text[first.span[1] :][:20]}"


def test_another_versions_figure_is_not_cited(library):
    assert library.search("How many charts did Tern 2.1 have?") == []


def test_a_follow_up_may_ask_for_another_version(library):
    first = library.search("And 2.0?", ["How many charts did Tern 2.2 have?"])[0]
    assert "70" in first.text[first.span[0] :][:50]


def test_a_citation_has_the_author_and_the_place_in_a_long_chapter(library):
    assert library.index.passages("b.md")[0].citation == (
        "Tom Price and Ana Quill, Small Sails, Ground tackle (b.md)"
    )
    first, *later = library.index.passages("marlin-hedges.txt")
    shares = [int(passage.place.removesuffix("% of the way in")) for passage in later]
    assert "at the start" in first.citation and shares == sorted(shares) and shares[-1] > 70


def test_the_command_keeps_to_a_book(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    assert main(["search", "--json", "--book", "Small Sails", "best anchor"]) == 0
    assert {source["path"] for source in json.loads(capsys.readouterr().out)} == {"b.md"}
    assert main(["search", "--book", "Darwin", "best anchor"]) == 1
    assert "No book matches" in capsys.readouterr().err


def test_other_scripts_are_found_by_their_words_and_get_the_multilingual_reranker(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    prepared = []
    monkeypatch.setattr(Reranker, "prepare", lambda model: prepared.append(model.name))
    texts = {
        "등대": "등대는 섬의 북쪽에 있다.",
        "السفينة": "وَصَلَتِ السَّفِينَةُ.",
        "ספינה": "הִגִּיעָה סְפִינָה.",
    }
    blocks = [
        block for n, text in enumerate(texts.values()) for block in (heading(f"§{n}"), Block(text))
    ]
    built = build({"sea.md": Book("Sea", blocks=blocks)})
    for word, text in texts.items():
        assert [c.quote for c in built.chunks(built.matching(match_expression(word)))] == [text]
    assert prepared == [MULTILINGUAL_RERANKER]
