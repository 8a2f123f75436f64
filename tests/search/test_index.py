import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataset.shelves import RELEVANT, book, chapter, on_options
from shelftune.config.model import Search
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.search import indexing
from shelftune.search.__main__ import index
from shelftune.search.index import INDEX, KEPT_INDEX, NoIndex, SearchIndex
from shelftune.search.query import match_expression
from shelftune.search.ranking import Library
from shelftune.search.spans import SENTENCE_CHARS, chunk_spans, sentence_spans


def found(index, query):
    return index.chunks(index.matching(match_expression(query))[:5])


def test_a_passage_has_its_book_chapter_and_pages_and_a_record_its_line(shelf):
    index = shelf.index()
    (passage,), (record,) = found(index, "Brandvold"), found(index, "compiler")
    assert (passage.path, passage.chapter) == ("port/harbour.pdf", "The lighthouse")
    assert passage.citation.endswith("The lighthouse, pages 3-4 (port/harbour.pdf)")
    assert (record.path, record.pages, record.line) == ("notes.jsonl", (), 1)
    assert [(b["path"], b["passages"]) for b in index.books()] == [
        ("notes.jsonl", 6),
        ("port/harbour.pdf", 3),
    ]
    assert [near.pages for near in index.around(passage.id, 1)] == [(3, 4), (5,)]
    assert index.around("absent", 1) == index.around(passage.id, 1, "notes.jsonl") == []


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ("C++", 1),
        ("C", 2),
        ("AAPL250117C00150000", 3),
        ("zoe cafe malaga", 4),
        ("Ma\u0301laga", 4),
        ("时间价值", 5),
        ("权", 5),
        ('"keywords AND (NEAR* ^heading: -', 6),
    ],
)
def test_a_query_is_only_text(shelf, query, line):
    assert [source.line for source in found(shelf.index(), query)] == [line]


@given(st.text() | st.lists(st.sampled_from([*'"*():^-+{} \0_', "AND", "NOT", "a:"])).map("".join))
def test_no_query_is_a_syntax_error_or_finds_what_it_does_not_name(query):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE VIRTUAL TABLE words USING fts5(text)")
        database.execute("INSERT INTO words VALUES ('Skerrow')")
        matched = database.execute("SELECT * FROM words(?)", [match_expression(query)])
        assert not matched.fetchall()


@given(st.lists(st.sampled_from(["A word. ", "so " * 90, "\n", "\n\n", "| 1 | 2 |", "。好"])))
def test_sentences_and_chunks_hold_all_the_text_once(parts):
    text = "".join(parts)
    sentences = sentence_spans(text)
    assert all(0 < stop - start <= SENTENCE_CHARS for start, stop in sentences)
    for spans in (sentences, chunk_spans(sentences)):
        assert "".join("".join(text[slice(*span)].split()) for span in spans) == "".join(
            text.split()
        )


def test_only_a_changed_book_is_written_and_the_result_is_a_clean_builds(shelf, monkeypatch):
    shelf.index()
    written, add = set(), indexing._add_passage
    monkeypatch.setattr(
        indexing, "_add_passage", lambda *given: (written.add(given[1].path), add(*given))
    )
    shelf.books["garden.txt"] = book(chapter("Hedges"))
    shelf.books["renamed.jsonl"] = shelf.books.pop("notes.jsonl")
    query = "compost hedge ferry compiler"
    updated = found(shelf.index(), query), SearchIndex(INDEX).books()
    assert written == {"garden.txt", "renamed.jsonl"}
    KEPT_INDEX.unlink()
    assert (found(shelf.index(), query), SearchIndex(INDEX).books()) == updated


def test_a_dropped_passage_is_never_found_but_a_running_reader_keeps_a_whole_index(shelf, tmp_path):
    before, library = shelf.index(), Library(Search())
    (ferry,) = found(library.index, "crowns")
    (tmp_path / "curation.csv").write_text(f"id,decision\n{ferry.id},drop\n")
    shelf.index()
    assert not found(library.index, "crowns") and not library.index.around(ferry.id, 0)
    assert found(before, "crowns") == [ferry]


def test_search_goes_on_after_indexing_is_interrupted(shelf, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    shelf.index()
    running = Library(Search())
    before = running.index.books()
    shelf.books["garden.txt"] = book(chapter("Hedges"))
    INDEX.unlink()  # As Snakemake does before it runs the rule.
    monkeypatch.setattr(indexing, "_add_passage", interrupt)
    with pytest.raises(KeyboardInterrupt):
        shelf.index()
    assert running.index.books() == Library(Search()).index.books() == before
    KEPT_INDEX.unlink()
    with pytest.raises(NoIndex, match=r"shelftune run index\.sqlite"):
        running.index.books()


def truncate():
    INDEX.write_bytes(INDEX.read_bytes()[:5000])


def spoil_the_word_index():
    with closing(sqlite3.connect(INDEX)) as database, database:
        database.execute("UPDATE words_data SET block = x'ffffffffffff' WHERE id > 10")


def spoil_a_passage():
    INDEX.write_bytes(INDEX.read_bytes().replace(b"14 crowns", b"\0\0\0crowns"))


def spoil_the_page_numbers():
    INDEX.write_bytes(INDEX.read_bytes().replace(b"ferry[5]", b"ferry\0\0\0"))


@pytest.mark.parametrize("damage", [truncate, spoil_the_word_index, spoil_the_page_numbers])
def test_a_running_reader_names_a_damaged_index_and_follows_its_repair(shelf, damage):
    shelf.index()
    running = Library(Search())
    before = found(running.index, "ferry")
    damage()
    with pytest.raises(UserError, match=r"is damaged.*shelftune run index\.sqlite"):
        found(running.index, "ferry")
    INDEX.unlink()
    shelf.index()
    assert found(running.index, "ferry") == before


def test_an_index_that_a_build_deletes_just_before_it_is_opened_is_not_made_again(
    shelf, monkeypatch
):
    before, connect = shelf.index().books(), sqlite3.connect

    def connect_too_late(*given, **options):
        INDEX.unlink(missing_ok=True)
        return connect(*given, **options)

    monkeypatch.setattr(sqlite3, "connect", connect_too_late)
    assert Library(Search()).index.books() == before and not INDEX.exists()


@pytest.mark.parametrize("damage", [truncate, spoil_the_word_index, spoil_a_passage])
def test_a_damaged_index_does_not_come_back_through_its_hard_link(shelf, damage):
    before = found(shelf.index(), "ferry")
    damage()
    INDEX.unlink()
    assert found(shelf.index(), "ferry") == before


def test_an_earlier_releases_index_is_searched_until_a_build_replaces_it(shelf):
    before = found(shelf.index(), "ferry")
    with closing(sqlite3.connect(INDEX)) as database:
        database.executescript("DROP TABLE abbreviations; PRAGMA user_version = 1;")
        for column in ("author", "english"):
            database.execute(f"ALTER TABLE books DROP {column}")
        for column in ("page_labels", "place", "table_head"):
            database.execute(f"ALTER TABLE passages DROP {column}")
    assert found(SearchIndex(INDEX), "ferry") == before
    assert "14 crowns" in Library(Search()).search("What does the ferry cost?")[0].quote
    assert found(shelf.index(), "ferry") == before


def test_a_key_adds_what_is_off_the_topic_but_not_what_curation_drops(shelf, tmp_path):
    def indexed(off_topic):
        shelf.select(topic={"keywords": ["option", "strike", "premium"]})
        settings = {"dense": False, "off_topic": off_topic}
        index(Config(search=settings), RELEVANT / "manifest.json", INDEX)
        return [entry["path"] for entry in SearchIndex(INDEX).books()]

    shelf.books = {name: book(chapter(name)) for name in ("hedges.txt", "private.txt")}
    shelf.books["options.txt"] = book(chapter("Calls", text=on_options))
    (tmp_path / "curation.csv").write_text("book,decision\nprivate.txt,drop\n")
    assert indexed(False) == ["options.txt"]
    assert indexed(True) == ["hedges.txt", "options.txt"]
