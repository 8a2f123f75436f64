import csv
from pathlib import Path

import pytest

from dataset.shelves import RELEVANT, book, chapter, heading, on_options, prose
from shelftune.extract.book import Block
from shelftune.runtime.files import read_json
from shelftune.select.passage import read_passages, selections

MANIFEST = RELEVANT / "manifest.json"


def test_the_files_agree_on_what_was_kept(shelf, capsys):
    handbook = book(chapter("Preface", 1, page=1), chapter("Calls", 3, on_options, page=2))
    shelf.books = {"handbook.pdf": handbook, "garden.txt": book(chapter("Beds", 2))}
    rows = shelf.select(topic="options-trading")
    assert [(r["book"], r["chapter"], r["pages"], r["decision"], r["reason"]) for r in rows][
        :3
    ] == [
        ("garden.txt", "Beds", "", "drop", "off topic"),
        ("handbook.pdf", "Preface", "1", "drop", "preface"),
        ("handbook.pdf", "Calls", "2", "keep", "on topic"),
    ]
    [entry] = read_json(MANIFEST)["documents"]
    text = "\n\n".join(["# Calls", *(on_options(f"Calls {n}") for n in range(3))])
    assert (entry["path"], (RELEVANT / entry["text"]).read_text()) == ("handbook.pdf", text + "\n")
    passages = [p for each in selections(MANIFEST) for p in read_passages(MANIFEST, each)]
    assert {p.id: p.decision for p in passages} == {row["id"]: row["decision"] for row in rows}
    assert "Nothing was kept from garden.txt" in capsys.readouterr().err


def test_stray_words_between_matter_go_and_a_short_section_stays(shelf):
    def index(*words):
        return [Block(word, semantics=("index",)) for word in words]

    section = [heading("Glossary"), Block("Loam: good soil.")]
    shelf.books = {"a": book(chapter("Beds"), index("a"), [Block("xiv")], index("b"), section)}
    kept = shelf.kept()
    assert "xiv" not in kept and "Loam" in kept


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", 'a;"=1', "a; =1;@x"])
def test_no_cell_is_a_formula_whatever_the_separator(shelf, text):
    shelf.books = {f"{text}.txt": book([heading(text), Block(prose(1))])}
    Path("curation.csv").write_text("")
    [row] = shelf.select()
    for delimiter in ",;":
        with (RELEVANT / "report.csv").open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for line in csv.reader(file, delimiter=delimiter) for cell in line]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    with Path("curation.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("book", "decision"), (row["book"], "drop")])
    assert shelf.kept() == ""
