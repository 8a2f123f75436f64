"""Which book a curation line means, even after its file or its title has changed."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from shelftune.extract.manifest import Document
from shelftune.extract.shelf.former import former_books
from shelftune.folders import STORE
from shelftune.runtime.files import read_cached, write_json
from shelftune.select.curation.table import FIRST, Rule

FORMER_NAMES = STORE / "book-names.json"
WHOLE_WORK = 0.7
"""A duplicate shorter than this share of the kept copy is only a part of it."""


class NoSuchBook(Exception):
    """A line names no usable book. The message completes a sentence that says why."""


class BookNames:
    """The library's files by every name that a user might give them."""

    def __init__(self, documents: Sequence[Document], book_rules: Sequence[Rule]) -> None:
        self._by_path = {document.path: document for document in documents}
        # Of several files with the same bytes, the kept one stands for all.
        kept_last = sorted(documents, key=lambda document: document.status == "kept")
        self._by_id = {document.id: document for document in kept_last if document.id}
        ids, titles = _remembered(documents)
        former = [(path, self._by_id[id]) for path, id in ids.items() if id in self._by_id]
        self._indexes = [*_indexes(self._by_path.items()), *_indexes(former)]
        self._indexes += [defaultdict(list), defaultdict(list)]
        for document in documents:
            self._indexes[-2][_key(document.title)].append(document)
            for title in titles.get(str(document.id), ()):
                self.add_title(title, document)
        self._decisions: dict[str | None, str] = {}
        """By id, the decision on each file that a line names by itself."""
        for rule in book_rules:
            with suppress(NoSuchBook):
                named = {document.id for document in self._named(rule.book)}
                if len(named) == 1 and rule.decision != FIRST:
                    self._decisions[named.pop()] = rule.decision
        keeps = [each for id, each in self._by_id.items() if self._decisions.get(id) == "keep"]
        self._chosen = [each for each in keeps if each.duplicate_of and each.book]
        self.used = [each for each in documents if each.status == "kept"] + self._chosen

    def add_title(self, title: str, document: Document) -> None:
        """Another title for a book, which counts only where no file has that name."""
        if title:
            self._indexes[-1][_key(title)].append(document)

    def ids_for(self, rule: Rule) -> set[str]:
        """The ids of the used books that a line is for."""
        named = self._named(rule.book)
        if found := {str(copy.id) for each in named for copy in self._copies(each, rule)}:
            return found
        if copy := named[0].duplicate_of:
            raise NoSuchBook(
                f"`{rule.book}` is left out as a duplicate; name the place in `{copy}`"
            )
        raise NoSuchBook(f"`{rule.book}` could not be read")

    def book_called(self, name: str) -> str | None:
        """The path of the one used book that a name stands for. A folder stands for no one book."""
        try:
            named = self._named(name)
            ids = self.ids_for(Rule(0, FIRST, book=name))
        except NoSuchBook:
            return None
        is_folder = f"/{PurePosixPath(_key(name)).name}/" in f"/{_key(named[0].path)}"
        books = [each for each in self.used if each.id in ids]
        books = [each for each in books if each in named] or books
        return books[0].path if len(books) == 1 and not is_folder else None

    def _copies(self, document: Document, rule: Rule) -> Iterator[Document]:
        """A line applies to the other used copies of its book, unless it names pages."""
        document = self._by_id.get(document.id or "", document)
        keeper = self._by_path.get(document.duplicate_of or "", document)
        if document.status == "kept" or document in self._chosen:
            yield document
        if rule.pages or document.chars < WHOLE_WORK * keeper.chars:
            return
        for copy in (keeper, *(each for each in self._chosen if each.duplicate_of == keeper.path)):
            has_own_line = rule.is_for_whole_book and copy.id in self._decisions
            if copy.status != "rejected" and (rule.decision == FIRST or not has_own_line):
                yield copy

    def _named(self, name: str) -> list[Document]:
        """The files that a path, folder, file name or title stands for."""
        key = _key(name)
        parts = key.split("/")
        # The library's own folder may have been typed in front.
        tails = ["/".join(parts[start:]) for start in range(len(parts))]
        named = next((ix[tail] for tail in tails for ix in self._indexes if tail in ix), None)
        if not named:
            paths = {_key(path): path for path in self._by_path}
            near = difflib.get_close_matches(key, paths, 1)
            hint = f" (did you mean `{paths[near[0]]}`?)" if near else ""
            raise NoSuchBook(f"no book is called `{name}`{hint}")
        return named


def _remembered(documents: Sequence[Document]) -> tuple[dict[str, str], dict[str, list[str]]]:
    """The id of each path that was ever in the library, and the titles that each id has had."""
    stored = read_cached(FORMER_NAMES) or {}
    ids, titles = dict(stored.get("ids", {})), dict(stored.get("titles", {}))
    for document in documents:
        if document.id:
            had = titles.get(document.id) or [book.title for book in former_books(document.id)]
            ids[document.path], titles[document.id] = document.id, sorted({*had, document.title})
    if (ids, titles) != (stored.get("ids", {}), stored.get("titles", {})):
        write_json(FORMER_NAMES, {"ids": ids, "titles": titles})
    return ids, titles


def _key(name: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFC", name).casefold().split())
    return spaced.replace("\\", "/").removeprefix("./").strip("/")


def _indexes(named: Iterable[tuple[str, Document]]) -> Iterator[dict[str, list[Document]]]:
    """By path, by file name, by either without its extension, and by folder."""
    indexes: list[dict[str, list[Document]]] = [defaultdict(list) for _ in range(4)]
    for name, document in named:
        path = PurePosixPath(_key(name))
        bare = {path.stem, str(path).removesuffix(path.suffix)}
        keys = ([str(path)], [path.name], bare, map(str, path.parents[:-1]))
        for index, spellings in zip(indexes, keys, strict=True):
            for key in spellings:
                index[key].append(document)
    return iter(indexes)
