import contextlib

import pytest
from pypdf import PdfWriter

from dataset.shelves import RELEVANT, Shelf, chapter, heading
from serve.harness import BUILT, HOSTILE, MODEL, Relay, serving
from shelftune.config.schema import Config
from shelftune.export.base_gguf import convert_base
from shelftune.extract.book import Block, Book
from shelftune.models.chat.catalogue import format_for
from shelftune.models.source import record_model
from shelftune.runtime.files import read_json, write_json
from shelftune.search.__main__ import index
from shelftune.search.index import INDEX

HARBOUR = [
    heading("The ferry", page=2),
    Block("A crossing on the Skerrow ferry costs 14 crowns for each adult.", page=2),
    heading("The lighthouse", page=3),
    Block(f"The harbour shelters a fleet. {BUILT} It was first lit in 1887.", page=3, last_page=4),
    heading("The infirmary", page=6),
    Block("The physician of Skerrow treats injured sailors without payment.", page=6),
]
PUFFINS = [heading(f"Puffins {HOSTILE}"), Block(f"Puffins nest in burrows on cliffs {HOSTILE}.")]
TURNS = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}%s<|im_end|>\n{{ end }}"
OPENING = "<|im_start|>assistant\n"
# With the first template Ollama reads bare JSON as a call, and with the second all is reasoning.
TEMPLATES = {
    "harbour-caller": "{{ .Tools }}"
    + TURNS % "{{ if .ToolCalls }}{{ range .ToolCalls }}{{ json .Function }}{{ end }}{{ end }}"
    + OPENING,
    "harbour-thinker": TURNS % "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}"
    + f"{OPENING}<think>",
}


@pytest.fixture(scope="session")
def indexed(tmp_path_factory):
    """A working folder with two books and their index, in which nothing was trained."""
    folder, shelf = tmp_path_factory.mktemp("indexed"), Shelf()
    shelf.books = {
        "port/harbour.pdf": Book("Harbour", blocks=HARBOUR),
        "<b>birds #1?.md": Book("Birds", blocks=PUFFINS + chapter("Chapter 2. Meadows", 16)),
    }
    (folder / "config.yaml").write_text(f"name: {MODEL}\n")
    (folder / "eBooks/port").mkdir(parents=True)
    (folder / "eBooks/<b>birds #1?.md").write_text("Birds")
    pdf = PdfWriter()
    for _ in range(6):
        pdf.add_blank_page(600, 800)
    for name in ("harbour.pdf", "diary.pdf"):  # The second is in the library, and not indexed.
        pdf.write(folder / "eBooks/port" / name)
    with contextlib.chdir(folder):
        shelf.select()
        selected = read_json(RELEVANT / "manifest.json")
        for entry in selected["documents"]:
            entry["title"] = shelf.books[entry["path"]].title
        write_json(RELEVANT / "manifest.json", selected)
        index(Config(), RELEVANT / "manifest.json", INDEX)
    return folder


@pytest.fixture(scope="session")
def _relay(ollama, tiny_base, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served-models")
    with contextlib.chdir(folder):
        record_model(folder / "base.json", tiny_base)
        convert_base(folder / "base.json", folder / "base.gguf")
        files = {"base.gguf": ollama.upload(folder / "base.gguf")}
    parameters = {"num_thread": 1, "stop": ["<|im_end|>"]}
    templates = {MODEL: format_for(tiny_base).go} | TEMPLATES
    for name, template in templates.items():
        ollama.create(name, files=files, template=template, parameters=parameters)
    with Relay(ollama.url) as relay:
        yield relay
        relay.shutdown()
    for name in templates:
        ollama.delete(name)


@pytest.fixture
def relay(_relay):
    _relay.reset()
    return _relay


@pytest.fixture(scope="session")
def _server(indexed, _relay, tmp_path_factory):
    with serving(indexed, _relay.url, tmp_path_factory.mktemp("serve") / "log") as server:
        yield server


@pytest.fixture
def server(_server, relay):
    """One process serves every test. No request may leave anything on its console."""
    before = _server.log.read_text()
    yield _server
    assert _server.log.read_text() == before
