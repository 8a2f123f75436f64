"""The extract stage."""

from importlib import import_module
from pathlib import Path

from shelftune.config.schema import Config
from shelftune.extract.manifest import Document, readable_text, store_book, write_documents
from shelftune.extract.source import Source, Unreadable
from shelftune.files import file_digest, replacing, write_text
from shelftune.library import library_files
from shelftune.progress import say
from shelftune.stage import run_stage

READERS = {".pdf": "pdf", ".epub": "epub", ".txt": "text", ".md": "markdown"}


def extract(
    config: Config,
    library: Path,
    workers: int,
    manifest: Path,
    rejected: Path,
    text: Path,
    corpus: Path,
) -> None:
    """Read the library, and keep one copy of each book."""
    documents = []
    kept: dict[str, tuple[set[int], str]] = {}
    paths = library_files(library, config.extract)
    with replacing(text) as folder:
        folder.mkdir()
        for path in sorted(paths, key=lambda p: (p.suffix == ".pdf", p.suffix, file_digest(p))):
            id = file_digest(path)[:16]
            entry = Document(path.relative_to(library).as_posix(), "kept", id)
            documents.append(entry)
            try:
                if path.suffix.lower() not in READERS:
                    raise Unreadable("Its format is not supported.")
                reader = import_module(f"shelftune.extract.readers.{READERS[path.suffix.lower()]}")
                book = reader.read(Source(path, id, config.extract))
                plain = readable_text(book)
                if len(plain) < config.extract.min_chars:
                    raise Unreadable("It has less text than `extract.min_chars`.")
            except Unreadable as error:
                entry.status, entry.reason = "rejected", str(error)
                say(f"Rejected {entry.path}: {error}")
                continue
            words = plain.lower().split()
            grams = {hash(tuple(words[at : at + 5])) for at in range(len(words))}
            copies = [
                name for name, (other, _) in kept.items() if len(grams & other) > len(grams) / 2
            ]
            if copies:
                entry.status, entry.duplicate_of = "duplicate", copies[0]
                continue
            kept[entry.path] = grams, plain
            entry.title, entry.kind = book.title, book.kind
            entry.text, entry.book = f"{text.name}/{id}.txt", f"{text.name}/{id}.json"
            write_text(folder / f"{id}.txt", plain)
            store_book(folder / f"{id}.json", book)
    write_text(corpus, "\n".join(plain for _, plain in kept.values()))
    write_documents(rejected, [entry for entry in documents if entry.status == "rejected"])
    write_documents(manifest, documents)
    say(f"Kept {len(kept)} of {len(documents)} files.")


if __name__ == "__main__":
    run_stage(extract)
