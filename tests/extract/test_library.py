import os
import shutil
from pathlib import Path

import pytest

from shelftune.config.extract import Extract
from shelftune.extract.shelf.library import library_files, library_fingerprint, list_library

LIBRARY = Path("books")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def add(*names, content="x"):
    for name in names:
        (LIBRARY / name).parent.mkdir(parents=True, exist_ok=True)
        (LIBRARY / name).write_text(content)


def listed(**settings):
    return [
        path.relative_to(LIBRARY).as_posix() for path in library_files(LIBRARY, Extract(**settings))
    ]


def test_a_missing_folder_is_empty():
    assert listed() == []


def test_covers_litter_and_keys_are_passed_over_and_unknown_formats_are_not():
    add("A/B (1)/cover.JPG", "A/B (1)/metadata.opf", "metadata.db", "metadata_db_prefs_backup.json")
    add(".DS_Store", "._a.pdf", "Thumbs.db", "~$a.docx", ".caltrash/a.epub", "page_files/a.js")
    add(".env", "id_rsa", "server.pem", "credentials.json")
    add("A/B (1)/b.EPUB", "page.html", "scan.djvu")
    assert listed() == ["A/B (1)/b.EPUB", "page.html", "scan.djvu"]


def test_a_checkout_gives_its_code_and_documents():
    add(
        *(f"tool/{name}" for name in (".git/HEAD", "README.md", "src/a.py", "src/b.go", "Makefile"))
    )
    add(
        *(
            f"tool/{name}"
            for name in ("conf.json", "ci.yaml", "dist/a.js", "env/pyvenv.cfg", "env/a.py")
        )
    )
    add("data/.git/HEAD", "data/train.json")
    assert listed() == ["data/train.json", "tool/README.md", "tool/src/a.py", "tool/src/b.go"]
    assert listed(languages="Go", exclude="*.md, data/") == ["tool/src/b.go"]
    assert list_library(LIBRARY, Extract()).files[-1].code_path == "src/b.go"


def test_the_nearest_gitignore_decides():
    add("tool/a.py", "tool/local.py", "tool/out/a.py", "tool/src/out/a.py", "tool/src/local.py")
    add("tool/.gitignore", content="local.py\r\n/out/\r\n!\r\n")
    add("tool/src/.gitignore", content="!local.py")
    assert listed() == ["tool/a.py", "tool/src/local.py", "tool/src/out/a.py"]
    assert list_library(LIBRARY, Extract()).excluded == ["tool/local.py", "tool/out/"]


def test_links_are_followed_once_and_never_out_of_a_checkout(tmp_path):
    add("shelf/a.txt", "tool/.git/HEAD", "../elsewhere/b.txt")
    (LIBRARY / "shelf/loop").symlink_to(tmp_path / LIBRARY)
    (LIBRARY / "more").symlink_to(tmp_path / "elsewhere")
    (LIBRARY / "tool/c.py").symlink_to(tmp_path / "elsewhere/b.txt")
    os.mkfifo(LIBRARY / "pipe.txt")
    assert listed() == ["more/b.txt", "shelf/a.txt"]


def test_results_inside_the_library_are_not_read_back():
    add("a.txt", "../results/corpus.txt", "../curation.csv")
    assert library_files(Path(), Extract()) == [LIBRARY / "a.txt"]


def test_the_fingerprint_ignores_times_litter_and_the_folder():
    add("a.txt")
    before = library_fingerprint(LIBRARY, Extract())
    os.utime(LIBRARY / "a.txt", (0, 0))
    add("cover.jpg")
    shutil.copytree(LIBRARY, "copy")
    assert library_fingerprint(Path("copy"), Extract()) == before


@pytest.mark.parametrize(
    ("name", "content"),
    [("x/src/a.py", "y"), ("b.txt", "x"), (".gitignore", "a.py"), ("x/src/.git/HEAD", "")],
)
def test_the_fingerprint_follows_all_that_changes_what_is_read(name, content):
    add("x/src/a.py")
    before = library_fingerprint(LIBRARY, Extract())
    add(name, content=content)
    assert library_fingerprint(LIBRARY, Extract()) != before
