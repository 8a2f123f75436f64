"""From what was read to the manifest's entries: kept, duplicate or rejected, and why."""

from collections.abc import Sequence

from shelftune.extract.duplicates import find_duplicates
from shelftune.extract.manifest import Document
from shelftune.extract.shelf import Shelved


def judge(shelf: Sequence[Shelved], min_chars: int) -> list[Document]:
    """One entry for each file, in the same order."""
    documents = [_entry(item, min_chars) for item in shelf]
    readable = [
        (item, entry) for item, entry in zip(shelf, documents, strict=True) if not entry.reason
    ]
    # The name only chooses among files with the same bytes. The shortest is the likely original.
    readable.sort(key=lambda pair: (pair[0].reading.rank, pair[1].id, len(pair[1].path)))

    originals: dict[str | None, Document] = {}
    same: list[tuple[Document, Document]] = []
    copies = []
    for item, entry in readable:
        original = originals.get(entry.id) or originals.setdefault(item.reading.text_digest, entry)
        originals[entry.id] = original
        if original is not entry:
            same.append((entry, original))
        elif item.job and entry.kind == "prose":
            copies.append(item.job.copy(item.reading))

    for id, match in find_duplicates(copies).items():
        relation = "a part of the kept book" if match.part else "another copy of the kept book"
        reason = f"It is {relation}, which has {match.shared:.0%} of its wording."
        _set_aside(originals[id], originals[match.keeper].path, reason)
    for entry, original in same:
        reason = original.reason or "It has the same text as the kept file."
        _set_aside(entry, original.duplicate_of or original.path, reason)
    return documents


def _set_aside(entry: Document, keeper: str, reason: str) -> None:
    entry.status, entry.duplicate_of, entry.reason = "duplicate", keeper, reason


def _entry(item: Shelved, min_chars: int) -> Document:
    reading = item.reading
    reason = reading.reason
    if reading.kind == "prose" and reading.chars < min_chars:
        short = f"It has only {reading.chars:,} characters of text."
        advice = f"To keep it, lower `extract.min_chars` from {min_chars}."
        reason = " ".join([short, *reading.notes, advice])
    return Document(
        path=item.file.name,
        status="rejected" if reason else "kept",
        id=item.job.source.id if item.job else None,
        reason=reason,
        title=reading.title,
        kind=reading.kind,
        format=reading.format,
        chars=reading.chars,
        notes=reading.notes,
    )
