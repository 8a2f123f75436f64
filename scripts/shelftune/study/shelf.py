"""The dataset as passages, in the order in which they are studied."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from shelftune.chat.rows import Row, read_rows
from shelftune.config.study import Study
from shelftune.files import read_jsonl
from shelftune.hardware.workload import Shelf
from shelftune.study.order import spread
from shelftune.study.passages import Passage, passages, ranked
from shelftune.study.sections import book_passages


def read_books(path: Path) -> list[list[str]]:
    """The sentence method is given no file."""
    return [book["rows"] for book in read_jsonl(path)] if path.name else []


def shelf_passages(
    settings: Study, dataset: Path, books: Sequence[Sequence[str]] = ()
) -> list[Passage]:
    """`books` has the ids of each book's rows. Any other rows count as one book."""
    if not settings.by_passage:
        first = {row["id"] for row in read_rows(dataset) if row.get("first")}
        return sorted(ranked(passages(read_rows(dataset))), key=lambda p: p.row not in first)
    book_of = {row: place for place, rows in enumerate(books) for row in rows}
    shelf: defaultdict[int | None, list[Row]] = defaultdict(list)
    for row in read_rows(dataset):
        shelf[book_of.get(row["id"])].append(row)
    return spread(map(book_passages, shelf.values()))


def shelf_size(dataset: Path, count: Callable[[str], float]) -> Shelf:
    """`count` gives a text's tokens."""
    text = chat = code = 0.0
    for row in read_rows(dataset):
        said = [count(entry.get("content") or "") for entry in row.get("messages", [])]
        text, chat = text + count(row.get("text", "")), chat + sum(said)
        code += said[-1] if row.get("kind") == "code" else 0
    return Shelf(text, chat, code)


def studied_size(found: Iterable[Passage], count: Callable[[str], float], whole: Shelf) -> Shelf:
    """With the text as study sees it, where rows do not overlap."""
    return replace(whole, text=sum(count(p.text) for p in found if not p.is_code))
