"""Invented books, and a folder in which the select and dataset stages run on them."""

import csv
import random
from dataclasses import replace
from pathlib import Path
from typing import Any

from shelftune.config.schema import Config
from shelftune.dataset.run import dataset
from shelftune.extract.book import Block, Book
from shelftune.extract.manifest import Document, readable_text, store_book, write_documents
from shelftune.runtime.files import digest, read_jsonl
from shelftune.select.run import select

GARDEN = (
    "soil seed water root leaf compost frost shade harvest bed weed spring mulch stem blossom "
    "hedge orchard spade gravel clover barley meadow trellis bramble the of and with under near"
)
OPTIONS = (
    "A call option lets its holder buy the stock at the strike price until expiration. "
    "The seller of a put option keeps the premium while implied volatility falls. "
)
RESULTS = Path("results")
RELEVANT = RESULTS / "relevant"


def prose(seed: object, sentences: int = 6) -> str:
    """A paragraph that is on no topic, and unlike that of any other seed."""
    words = random.Random(str(seed))
    return " ".join(
        " ".join(words.choices(GARDEN.split(), k=12)).capitalize() + "." for _ in range(sentences)
    )


def on_options(seed: object) -> str:
    return OPTIONS + prose(seed)


def heading(text: str, level: int = 1, **fields: Any) -> Block:
    return Block(text, "heading", level, **fields)


def chapter(title: str, paragraphs: int = 4, text: Any = prose, **fields: Any) -> list[Block]:
    body = [Block(text(f"{title} {number}"), **fields) for number in range(paragraphs)]
    return [heading(title, **fields), *body]


def book(*parts: list[Block]) -> Book:
    return Book("A Title", blocks=[block for part in parts for block in part])


class Shelf:
    """Stands in for the extract stage, and runs the two after it in the current folder."""

    def __init__(self) -> None:
        self.books: dict[str, Book] = {}
        self.duplicates: dict[str, str] = {}
        self.others: list[Document] = []

    def select(self, **settings: Any) -> list[dict[str, str]]:
        """The rows of the report."""
        documents = []
        for path, content in self.books.items():
            text = readable_text(content)
            name = f"text/{digest(text)}.json"
            store_book(RESULTS / name, content)
            keeper = self.duplicates.get(path)
            document = Document(path, "duplicate" if keeper else "kept", digest(text), keeper)
            paged = any(block.page for block in content.blocks)
            documents.append(
                replace(document, format="pdf" if paged else "text", chars=len(text), book=name)
            )
        write_documents(RESULTS / "manifest.json", documents + self.others)
        outputs = [RELEVANT / n for n in ("manifest.json", "text", "report.csv", "corpus.txt")]
        select(self._config(settings), RESULTS / "manifest.json", *outputs)
        with (RELEVANT / "report.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def kept(self, **settings: Any) -> str:
        self.select(**settings)
        return (RELEVANT / "corpus.txt").read_text("utf-8")

    def rows(self, **settings: Any) -> list[dict[str, Any]]:
        self.select(**settings)
        rows, stats = RESULTS / "dataset.jsonl", RESULTS / "dataset.stats.json"
        dataset(self._config(settings), RELEVANT / "manifest.json", rows, stats)
        return list(read_jsonl(rows))

    @staticmethod
    def _config(settings: dict[str, Any]) -> Config:
        return Config.model_validate({"topic": None, **settings})
