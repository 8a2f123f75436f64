"""Changing the curation file from a page."""

from pathlib import Path

import pytest

from dataset.shelves import book, chapter, heading
from shelftune.errors import UserError
from shelftune.select.curation.chapters import chapters
from shelftune.select.curation.lines import CurationLine
from shelftune.select.curation.store import CurationFile
from shelftune.select.curation.table import read_rules
from shelftune.select.split import split_book

FILE = Path("curation.csv")
OWN = (
    "My decisions\r\n# May\r\nFile;Pages;Action;Note\r\n\r\n"
    'a.pdf; 3 to 5 ;Drop;"für\r\nspäter";stray\r\n# a "comment\r\nb.pdf;;skip;too old\r\n'
)


@pytest.fixture
def file(shelf):
    return CurationFile(FILE)


def test_the_users_lines_stay_as_typed_and_undo_gives_back_every_byte(file):
    FILE.write_bytes(before := OWN.encode("cp1252"))
    file.save(
        [
            CurationLine("b.pdf", "keep"),
            CurationLine("=a;b.pdf", "first", "Soil"),
            CurationLine("a.pdf", "keep", id="p1"),
        ]
    )
    saved = FILE.read_bytes().decode("utf-8-sig")
    assert saved.startswith(
        OWN.replace("Note", "Note;;id;chapter").removesuffix("b.pdf;;skip;too old\r\n")
    )
    assert "b.pdf;;keep;too old" in saved and '"\'=a;b.pdf"' in saved
    assert [(r.book, r.chapter, r.id, r.decision) for r in read_rules(FILE)[0]] == [
        ("a.pdf", "", "", "drop"),
        ("b.pdf", "", "", "keep"),
        ("=a;b.pdf", "Soil", "", "first"),
        ("a.pdf", "", "p1", "keep"),
    ]
    file.save([CurationLine("b.pdf", "automatic"), CurationLine("=a;b.pdf", "not first", "Soil")])
    assert len(read_rules(FILE)[0]) == 2 and "# b.pdf;;keep;too old" in FILE.read_text("utf-8")
    for _ in range(2):
        CurationFile(FILE).undo()
    assert FILE.read_bytes() == before and not file.can_undo()


def test_an_edit_by_hand_is_never_lost(file):
    file.save([CurationLine("a.pdf", "drop")])
    with FILE.open("a") as opened:
        opened.write(",b.pdf,,,dorp\n")
    typed = FILE.read_bytes()
    with pytest.raises(UserError, match="edited by hand"):
        file.undo()
    with pytest.raises(UserError, match="line 3: the decision is `dorp`"):
        file.save([CurationLine("c.pdf", "drop")])
    assert FILE.read_bytes() == typed


def test_a_chapters_name_means_that_chapter_alone():
    section = [heading("Notes on frost", 2), *chapter("x")[1:]]
    parts = [chapter("Soil"), section, chapter("Notes on frost"), chapter("Seeds"), chapter("***")]
    found = chapters(split_book(book(*parts), "a.txt"))
    assert [(each.title, each.name) for each in found] == [
        ("Soil", "Soil"),
        ("Notes on frost", ""),
        ("Seeds", "Seeds"),
        ("***", ""),
    ]
