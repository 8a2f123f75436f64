"""Reading one file, or running the whole stage, in a scratch folder."""

from pathlib import Path

import pytest

from shelftune.config.extract import Extract
from shelftune.config.schema import Config
from shelftune.extract.__main__ import extract
from shelftune.extract.manifest import read_documents
from shelftune.extract.shelf.reading import read_book
from shelftune.extract.source import SourceFile


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.fixture
def read(tmp_path):
    def read(name, content, **settings):
        save(tmp_path / name, content)
        source = SourceFile(tmp_path / name, "id", Extract(**settings), no_ocr="OCR is off.")
        return read_book(source)[1]

    return read


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Add files to the library, run the stage, and return the manifest's entries by path."""
    monkeypatch.chdir(tmp_path)

    def run(files, **settings):
        for name, content in files.items():
            save(Path("books", name), content)
        outputs = [
            Path("results", n) for n in ("manifest.json", "rejected.json", "text", "corpus.txt")
        ]
        extract(Config(extract=Extract(**settings)), Path("books"), 2, *outputs)
        return {document.path: document for document in read_documents(outputs[0])}

    return run
