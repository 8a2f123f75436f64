import pytest

from dataset.shelves import RELEVANT, Shelf, book, heading
from shelftune.config.schema import Config
from shelftune.extract.book import Block, Book, Record
from shelftune.search.__main__ import index
from shelftune.search.index import INDEX, SearchIndex


class IndexedShelf(Shelf):
    def __init__(self):
        super().__init__()
        harbour = [
            heading("The lighthouse", page=3),
            Block(
                "Skerrow harbour shelters a small fishing fleet. The Skerrow lighthouse was built "
                "by Ottilie Brandvold. It was first lit in 1887.",
                page=3,
                last_page=4,
            ),
            heading("The ferry", page=5),
            Block("A crossing on the Skerrow ferry costs 14 crowns for each adult.", page=5),
            heading("The infirmary", page=6),
            Block("The physician of Skerrow treats injured sailors without payment.", page=6),
        ]
        notes = [
            "Templates in C++ are expanded by the compiler.",
            "Pointers in C are plain addresses.",
            "The contract AAPL250117C00150000 is a call on Apple.",
            "Zoë runs the café in Málaga.",
            "期权的时间价值每天都在减少。",
            "The keywords AND, OR and NEAR join the words of a query.",
        ]
        records = [Record({"text": text}, line) for line, text in enumerate(notes, 1)]
        self.books = {
            "port/harbour.pdf": book(harbour),
            "notes.jsonl": Book("Notes", "records", records=records),
        }

    def index(self, **search):
        self.select()
        index(Config(search={"dense": False} | search), RELEVANT / "manifest.json", INDEX)
        return SearchIndex(INDEX)


@pytest.fixture
def shelf(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return IndexedShelf()
