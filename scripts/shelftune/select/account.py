"""What the select stage tells the user when it is done."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from shelftune.config.select import Select
from shelftune.progress import counted
from shelftune.select.passage import Selection

MOST_LISTED = 10


def selection_account(books: Sequence[Selection], report: Path) -> Iterator[str]:
    kept = sum((Counter(book.kept) for book in books), Counter[str]())
    dropped = sum((Counter(book.dropped) for book in books), Counter[str]())
    unused = sorted(book.path for book in books if not book.text)
    files = f"{len(books) - len(unused):,} of {counted(len(books), 'file')}"
    yield f"Kept {counted(kept.total(), 'passage')} from {files}{_by_reason(kept)}."
    if dropped:
        yield f"Dropped {dropped.total():,}{_by_reason(dropped)}."
    if unused:
        more = f" and {len(unused) - MOST_LISTED:,} more" if len(unused) > MOST_LISTED else ""
        yield f"Nothing was kept from {', '.join(unused[:MOST_LISTED])}{more}."
    yield f"{report} lists every passage."


def curation_account(
    path: Path, applied: int, idle: Mapping[int, str], manifest: Path
) -> list[str]:
    if not path.exists():
        return _absence(path)
    lines = [f"{path}: {counted(applied, 'decision')} applied."]
    for number, why in list(idle.items())[:MOST_LISTED]:
        lines.append(f"Warning: {path}, line {number} matches nothing: {why}.")
    if len(idle) > MOST_LISTED:
        lines.append(f"{len(idle) - MOST_LISTED:,} more such lines are listed in {manifest}.")
    return lines


def _absence(path: Path) -> list[str]:
    """Having no curation file is usual, unless the user named one or saved one nearly right."""
    siblings = sorted(path.parent.iterdir()) if path.parent.is_dir() else []
    for other in siblings:
        if other.is_file() and other.name.casefold().startswith(f"{path.stem.casefold()}."):
            return [f"Warning: {other} is not read. To use it, save it as CSV, named {path}."]
    if path != Path(Select().curation):
        return [f"Warning: there is no {path} (`select.curation`), so nothing is overruled."]
    return []


def _by_reason(counts: Counter[str]) -> str:
    listing = ", ".join(f"{reason} {count:,}" for reason, count in counts.most_common())
    return f" ({listing})" if listing else ""
