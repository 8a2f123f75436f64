import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from extract.book_files import epub, paragraphs, pdf, prose, typeset
from shelftune.config.extract import Extract
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.extract.__main__ import extract
from shelftune.extract.book import Book
from shelftune.extract.manifest import kept_documents, load_book, store_book
from shelftune.extract.shelf import run as shelf
from shelftune.extract.shelf.former import OCR_PAGES, adopt_ocr_pages, former_books
from shelftune.extract.shelf.library import library_fingerprint
from shelftune.extract.shelf.workers import Failure

MANIFEST = Path("results/manifest.json")


def books():
    return [(document.id, load_book(MANIFEST, document)) for document in kept_documents(MANIFEST)]


def test_a_mixed_library(run, capsys):
    found = run(
        {
            "Author/Tides (1)/Tides {2}.EPUB": epub(paragraphs(1)),
            "Author/Tides (1)/cover.jpg": b"",
            "a.pdf": pdf([typeset(paragraphs(1))]),
            "a copy.pdf": pdf([typeset(paragraphs(1))]),
            "other.txt": prose(2),
            "scrap.md": "Too short.",
            "empty.pdf": b"",
            "three.jsonl": '{"text": "a"}\n{"text": "b"}\n{"text": "c"}',
            "tool/pyproject.toml": "",
            "tool/src/a.py": "def f():\n    return 1",
        }
    )
    keeper = "Author/Tides (1)/Tides {2}.EPUB"
    assert {path: (entry.status, entry.duplicate_of) for path, entry in found.items()} == {
        keeper: ("kept", None),
        "a.pdf": ("duplicate", keeper),
        "a copy.pdf": ("duplicate", keeper),
        "other.txt": ("kept", None),
        "scrap.md": ("rejected", None),
        "empty.pdf": ("rejected", None),
        "three.jsonl": ("kept", None),
        "tool/src/a.py": ("kept", None),
    }
    rejected = json.loads(Path("results/rejected.json").read_text())["documents"]
    assert [entry["path"] for entry in rejected] == ["empty.pdf", "scrap.md"]
    assert (MANIFEST.parent / found["other.txt"].text).read_text().strip() == prose(2)
    assert Path("results/corpus.txt").read_text().count(prose(1)) == 1
    assert [book.title for _, book in books() if book.kind == "code"] == ["src/a.py"]
    account = capsys.readouterr().err
    assert "8 files: 4 kept, 2 duplicates, 2 rejected." in account
    assert "Rejected empty.pdf: It is empty" in account


def test_renames_and_copies_change_no_book_and_only_new_ones_are_read(run, capsys):
    run({"a.txt": prose(1), "b.txt": prose(2), "bad.pdf": "x"})
    before = books()
    Path("books/a.txt").rename("books/z.TXT")
    run({"0.txt": prose(2)})
    assert books() == before
    assert "Reading 0 files" in capsys.readouterr().err
    run({"new.txt": prose(3)})
    assert "Reading 1 file;" in capsys.readouterr().err


def test_two_editions_are_both_kept_and_the_user_is_told(run, capsys):
    first, second = (f"{prose(1)}\n\nIt costs {n} crowns.\n\n{prose(2)}" for n in (17, 19))
    found = run({"first.md": first, "second.txt": second})
    assert (found["second.txt"].status, found["second.txt"].overlaps) == ("kept", ["first.md"])
    assert "Note on second.txt: It overlaps first.md" in capsys.readouterr().err


def test_a_duplicates_other_wording_is_in_the_kept_book_while_it_is_on_the_shelf(run):
    first, second = (f"{prose(1)}\n\nIt costs {n} crowns.\n\n{prose(2)}" for n in (13, 18))
    for word in sorted(set(prose(1).split()), key=lambda word: (-len(word), word))[:5]:
        second = second.replace(word, f"x{word[1:]}", 1)
    found = run({"first.md": first, "second.txt": second})
    assert found["second.txt"].duplicate_of == "first.md"
    assert "another word or number in 1 sentence" in found["first.md"].notes[0]
    assert any("18 crowns" in block.text for block in books()[0][1].blocks)
    Path("books/second.txt").unlink()
    run({})
    assert "18 crowns" not in Path("results/corpus.txt").read_text()


@pytest.mark.parametrize("part", ["", prose(1)[:2500]], ids=["empty", "half"])
def test_a_book_that_changes_once_it_is_hashed_is_not_cached(run, monkeypatch, part):
    run_isolated = shelf.run_isolated

    def after_a_change(*arguments):
        Path("books/a.txt").write_text(part)
        return run_isolated(*arguments)

    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"a\.txt changed while"):
        patch.setattr(shelf, "run_isolated", after_a_change)
        run({"a.txt": prose(1)})
    assert run({"a.txt": prose(1)})["a.txt"].chars == len(prose(1)) + 1


def test_a_book_that_changes_as_the_build_starts_stops_it(run):
    run({"a.txt": prose(1)})
    planned = library_fingerprint(Path("books"), Extract())
    Path("books/a.txt").write_text("")
    with pytest.raises(UserError, match="changed as the build started"):
        extract(Config(), Path("books"), 1, *map(Path, "abcd"), planned)


@pytest.mark.parametrize("age", [60, -60])
def test_an_earlier_releases_ocr_is_kept_only_if_the_book_is_older(tmp_path, monkeypatch, age):
    monkeypatch.chdir(tmp_path)
    book, page = Path("scan.pdf"), OCR_PAGES.parent / "id-eng" / "1"
    page.parent.mkdir(parents=True)
    book.touch()
    page.touch()
    os.utime(page, (0, book.stat().st_ctime + age))
    adopt_ocr_pages(book, "id")
    assert (page.exists(), (OCR_PAGES / "id-eng" / "1").exists()) == (False, age > 0)


def test_a_damaged_cache_is_read_again(run):
    run({"a.txt": prose(1)})
    before = books()
    next(Path(".shelftune/books").glob("*/*.book")).unlink()
    run({})
    assert books() == before


def test_limits_name_their_key_and_raising_one_takes_effect(run):
    files = {"big.txt": prose(1, 500), "big.py": "x = 1\n" * 400}
    found = run(files, max_file_mb=0.08, max_code_kb=1)
    assert "extract.max_file_mb" in found["big.txt"].reason
    assert "extract.max_code_kb" in found["big.py"].reason
    assert books() == []
    assert {entry.status for entry in run({}).values()} == {"kept"}


def test_a_book_that_ran_out_of_time_is_tried_again_only_with_more(run, capsys):
    slow = {"a.md": "- *a* b\n\n" * 8000}
    assert "extract.max_seconds" in run(slow, max_seconds=0.01)["a.md"].reason
    run({}, max_seconds=0.01)
    assert "Reading 0 files" in capsys.readouterr().err
    assert run({})["a.md"].status == "kept"


def test_a_changed_template_takes_effect(run):
    run({"a.csv": "port,rise\nDover,6"}, template="%port%")
    run({}, template="%rise%")
    assert books()[0][1].records[0].row == {"text": "6"}


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names")
def test_odd_names_and_broken_links(run):
    run({os.fsdecode(b"caf\xe9\n.txt"): prose(1), f"{'潮' * 80}.txt": prose(2)})
    Path("books/gone.pdf").symlink_to("nowhere")
    assert "broken link" in run({})["gone.pdf"].reason
    assert len(books()) == 2


def test_the_snakefile_and_later_stages_import_no_parser():
    modules = "shelftune.extract.shelf.library, shelftune.extract.manifest"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "shelftune.extract.shelf.library" in loaded
    assert {"lxml", "pypdfium2", "pypdf", "numpy", "chardet"}.isdisjoint(loaded.split())


@pytest.mark.parametrize(
    ("value", "language"), [(False, None), ("False", None), ("true", "eng"), ("DEU+eng", "deu+eng")]
)
def test_ocr_is_a_switch_or_a_language(value, language):
    assert Extract(ocr=value).ocr_language == language


@pytest.mark.parametrize(
    "keys", [{"ocr": "German"}, {"languages": "cobol"}, {"template": "{title}"}]
)
def test_a_wrong_value_is_refused(keys):
    with pytest.raises(ValidationError):
        Extract(**keys)


def test_a_rejection_for_a_killed_reader_is_not_remembered(run, monkeypatch):
    def killed(work, jobs, *limits):
        return ((job, Failure("crash")) for job in jobs)

    with monkeypatch.context() as patch:
        patch.setattr("shelftune.extract.shelf.run.run_isolated", killed)
        assert "was killed" in run({"a.txt": prose(1)})["a.txt"].reason
    assert run({})["a.txt"].status == "kept"


def test_what_an_earlier_reader_gave_is_kept_while_its_book_is(run):
    book_id = run({"a.txt": prose(1)})["a.txt"].id
    (cache,) = Path(".shelftune/books").iterdir()
    (stored,) = cache.rename(cache.with_name("earlier")).glob("*.book")
    store_book(stored, Book("As it was"))
    run({})
    assert [book.title for book in former_books(book_id)] == ["As it was"]
    Path("books/a.txt").unlink()
    run({"b.txt": prose(2)})
    assert not list(former_books(book_id))
