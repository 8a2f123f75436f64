"""From what was read to the manifest's entries: kept, duplicate or rejected, and why."""

from collections.abc import Sequence

from shelftune.extract.manifest import Document
from shelftune.extract.shelf.duplicates import compare_copies
from shelftune.extract.shelf.run import ReadFile


def judge(files: Sequence[ReadFile], min_chars: int) -> list[Document]:
    """One entry for each file, in the same order."""
    documents = [_entry(item, min_chars) for item in files]
    readable = [
        (item, entry) for item, entry in zip(files, documents, strict=True) if not entry.reason
    ]
    # The name only chooses among files with the same bytes. The shortest is the likely original.
    readable.sort(key=lambda pair: (pair[0].result.rank, pair[1].id, len(pair[1].path)))

    originals: dict[str | None, Document] = {}
    same: list[tuple[Document, Document]] = []
    copies = []
    for item, entry in readable:
        original = originals.get(entry.id) or originals.setdefault(item.result.text_digest, entry)
        originals[entry.id] = original
        if original is not entry:
            same.append((entry, original))
        elif item.job and entry.kind == "prose":
            copies.append(item.job.copy(item.result))

    duplicates, overlaps = compare_copies(copies)
    for id, match in duplicates.items():
        relation = "a part" if match.part else "another copy"
        reason = (
            f"It is {relation} of the kept book, which has {match.shared:.0%} of its wording. "
            "It adds no body text."
        )
        _set_aside(originals[id], originals[match.id].path, reason)
    for entry, original in same:
        reason = original.reason or "It has the same text as the kept file."
        _set_aside(entry, original.duplicate_of or original.path, reason)
    for id, matches in overlaps.items():
        for match in matches:
            other = originals[match.id].path
            originals[id].overlaps.append(other)
            originals[id].notes.append(
                f"It overlaps {other}, which has {match.shared:.0%} of its body. They differ, so "
                "both are kept, and the paragraphs that they share are used once."
            )
    return documents


def _set_aside(entry: Document, keeper: str, reason: str) -> None:
    entry.status, entry.duplicate_of, entry.reason = "duplicate", keeper, reason


def _entry(item: ReadFile, min_chars: int) -> Document:
    result = item.result
    reason = result.reason
    if result.kind == "prose" and result.chars < min_chars:
        short = f"It has only {result.chars:,} characters of text."
        advice = f"To keep it, lower `extract.min_chars` from {min_chars}."
        reason = " ".join([short, *result.notes, advice])
    return Document(
        path=item.file.name,
        status="rejected" if reason else "kept",
        id=item.job.source.id if item.job else None,
        reason=reason,
        title=result.title,
        kind=result.kind,
        format=result.format,
        chars=result.chars,
        notes=list(result.notes),
    )
