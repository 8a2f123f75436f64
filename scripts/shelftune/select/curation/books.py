"""Which book a curation line means, even after its file was renamed."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from shelftune.extract.manifest import Document
from shelftune.files import read_cached, write_json
from shelftune.folders import STORE

FORMER_NAMES = STORE / "book-names.json"
WHOLE_WORK = 0.7
"""A duplicate shorter than this share of the kept copy is only a part of it."""


class NoSuchBook(Exception):
    """The message says why, as the end of a sentence."""


class Shelf:
    """The library's files by every name that a user might give them."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._by_path = {document.path: document for document in documents}
        by_id = {document.id: document for document in documents if document.id}
        by_id |= {each.id: each for each in documents if each.id and each.status == "kept"}
        self._by_id = by_id
        remembered = (read_cached(FORMER_NAMES) or {}).get("ids", {})
        ids = remembered | {document.path: document.id for document in documents if document.id}
        if ids != remembered:
            write_json(FORMER_NAMES, {"ids": ids})
        former = [(path, by_id[known]) for path, known in ids.items() if known in by_id]
        self._indexes = [*_indexes(self._by_path.items()), *_indexes(former)]
        titles = defaultdict(list)
        for document in documents:
            titles[_key(document.title)].append(document)
        self._indexes.append(titles)

    def kept_ids(self, name: str, by_page: bool) -> set[str]:
        """The ids of the kept books that a path, folder, file name or title stands for."""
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
        kept = {self._kept_copy(document, by_page) for document in named} - {None}
        if kept:
            return {str(found) for found in kept}
        if copy := named[0].duplicate_of:
            raise NoSuchBook(f"`{name}` is left out as a duplicate; name the place in `{copy}`")
        raise NoSuchBook(f"`{name}` could not be read")

    def _kept_copy(self, document: Document, by_page: bool) -> str | None:
        """A decision on a work follows it to its cleanest copy, but page numbers do not."""
        document = self._by_id.get(document.id or "", document)
        if document.status == "kept":
            return document.id
        copy = self._by_path.get(document.duplicate_of or "")
        if copy and not by_page and document.chars >= WHOLE_WORK * copy.chars:
            return copy.id
        return None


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
