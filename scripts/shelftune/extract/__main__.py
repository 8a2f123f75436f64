"""The extract stage: read the library, and keep one copy of each book."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.extract.book import WARNING
from shelftune.extract.guard import listed
from shelftune.extract.manifest import (
    Document,
    read_stored_book,
    readable_text,
    store_book,
    write_documents,
)
from shelftune.extract.shelf.credits import credit_books
from shelftune.extract.shelf.duplicates import Copy, mark_duplicates
from shelftune.extract.shelf.library import fingerprint_of, library_digests, list_library
from shelftune.extract.shelf.run import read_library
from shelftune.runtime.files import replacing
from shelftune.runtime.progress import counted, log, say
from shelftune.runtime.stage import run_stage

MOST_LINES = 40
"""The console shows this many lines of each kind. The log has them all."""


def extract(
    config: Config,
    library: Path,
    workers: int,
    manifest: Path,
    rejected: Path,
    text: Path,
    corpus: Path,
    fingerprint: str = "",
) -> None:
    """Read the library, and keep one copy of each book."""
    listing = list_library(library, config.extract)
    digests = library_digests(listing.files, config.extract)
    # The build records these results under the fingerprint that it took when it started.
    if fingerprint and fingerprint != fingerprint_of(listing.files, digests):
        raise UserError(
            f"A file in {library} changed as the build started. When all are whole, run again. "
            "If one never stops changing, list it in `extract.exclude`."
        )
    files = read_library(listing.files, digests, config.extract, workers)
    documents = [entry for entry, _ in files]
    copies = [Copy(entry, partial(read_stored_book, book)) for entry, book in files if book]
    least = config.extract.min_chars
    for entry in documents:
        if entry.kind == "prose" and entry.chars < least:
            short = f"It has only {entry.chars:,} characters of text."
            advice = f"To keep it, lower `extract.min_chars` from {least}."
            entry.status, entry.reason = "rejected", " ".join([short, *entry.notes, advice])
    copies = [copy for copy in copies if copy.entry.status == "kept"]
    mark_duplicates(copies)
    credit_books([copy.entry for copy in copies], listing.files)
    _write_books(sorted(copies, key=lambda copy: str(copy.entry.id)), text, corpus)
    write_documents(rejected, [entry for entry in documents if entry.status == "rejected"])
    write_documents(manifest, documents)
    _summarize(documents, listing.excluded)


def _write_books(copies: Sequence[Copy], text: Path, corpus: Path) -> None:
    with replacing(text) as folder, replacing(corpus) as joined, joined.open("wb") as everything:
        folder.mkdir()
        for copy in copies:
            entry, book = copy.entry, copy.with_variants()
            label = re.sub(r"\W+", "-", PurePosixPath(entry.path).stem)[:50].strip("-")
            name = f"{label or 'book'}-{entry.id}"
            if entry.status == "kept":
                content = readable_text(book).encode()
                entry.text = f"{text.name}/{name}.txt"
                (folder / f"{name}.txt").write_bytes(content)
                everything.write(content + b"\n")
            # Curation may choose a duplicate.
            entry.book = f"{text.name}/{name}.json"
            store_book(folder / f"{name}.json", book)


def _summarize(documents: Sequence[Document], excluded: Sequence[str]) -> None:
    counts = Counter(entry.status for entry in documents)
    say(
        f"{counted(len(documents), 'file')}: {counts['kept']:,} kept, "
        f"{counted(counts['duplicate'], 'duplicate')}, {counts['rejected']:,} rejected."
    )
    for entry in documents:
        if entry.status == "duplicate":
            log(f"Duplicate {entry.path}: kept {entry.duplicate_of}. {entry.reason}")
    if excluded:
        say(f"Left out by .gitignore or `extract.exclude`: {listed(excluded, 3)}")
    kept = [entry for entry in documents if entry.status == "kept"]
    _list([f"Note on {d.path}: {n}" for d in kept for n in d.notes if not n.startswith(WARNING)])
    _list([f"{WARNING}{d.path}: {warning}" for d in kept for warning in d.warnings])
    _list([f"Rejected {d.path}: {d.reason}" for d in documents if d.status == "rejected"])


def _list(lines: Sequence[str]) -> None:
    for number, line in enumerate(lines):
        (say if number < MOST_LINES else log)(line)
    if len(lines) > MOST_LINES:
        say(f"{len(lines) - MOST_LINES:,} more are in the log and in the manifest.")


if __name__ == "__main__":
    run_stage(extract)
