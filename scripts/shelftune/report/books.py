"""What became of each file in the library. This holds no text of the books."""

from dataclasses import dataclass
from pathlib import Path

from shelftune.extract.book import WARNING
from shelftune.extract.manifest import Document, read_documents
from shelftune.select.passage import Selection, selections
from shelftune.select.summary import by_reason

OUTCOMES = ("used", "nothing kept", "rejected", "duplicate")


@dataclass(frozen=True)
class BookRow:
    path: str
    title: str
    """With the author, if known."""
    outcome: str
    why: str
    notes: list[str]
    kept: int = 0
    passages: int = 0
    warnings: tuple[str, ...] = ()
    """Doubts about the text that was read."""
    topic_loss: str | None = None
    overlaps: bool = False
    choosable: bool = False
    """Whether it is a duplicate that the user can choose over the kept copy."""


def _row(document: Document, selection: Selection | None, used_ids: set[str]) -> BookRow:
    path, book = document.path, selection or document
    title = ", by ".join(filter(None, [book.title, book.author]))
    notes = [note for note in document.notes if not note.startswith(WARNING)]
    if selection is None:
        reason = (document.reason or "").rstrip(".")
        why = f"{reason[0].upper()}{reason[1:]}." if reason else ""
        if document.duplicate_of and document.duplicate_of not in why:
            why = f"{why} {document.duplicate_of} is read instead.".strip()
        choosable = bool(document.book) and document.id not in used_ids
        return BookRow(path, title, document.status, why, notes, choosable=choosable)
    kept, dropped = sum(selection.kept.values()), sum(selection.dropped.values())
    sides = {"Kept": selection.kept, "Dropped": selection.dropped}
    why = " ".join(f"{verb}: {by_reason(counts)}." for verb, counts in sides.items() if counts)
    outcome = "used" if kept else "nothing kept"
    if document.duplicate_of:
        notes.append(f"You chose this copy. {document.duplicate_of} adds only what differs.")
    doubts = tuple(document.warnings), selection.topic_loss, bool(document.overlaps)
    return BookRow(path, title, outcome, why, notes, kept, kept + dropped, *doubts)


def book_rows(manifest: Path, relevant: Path) -> list[BookRow]:
    """One row for each file, sorted by outcome. Files with warnings come first in each group."""
    selected = {selection.path: selection for selection in selections(relevant)}
    used_ids = {selection.id for selection in selected.values()}
    rows = [_row(each, selected.get(each.path), used_ids) for each in read_documents(manifest)]
    rows.sort(key=lambda row: (not row.warnings, not row.topic_loss, row.path.casefold()))
    return sorted(rows, key=lambda row: OUTCOMES.index(row.outcome))
