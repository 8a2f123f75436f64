"""What the select stage tells the user when it is done."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from shelftune.config.select import Select
from shelftune.extract.guard import listed
from shelftune.extract.matter.titles import division
from shelftune.runtime.progress import counted
from shelftune.select.curation.overrule import Curation
from shelftune.select.judge import OFF_TOPIC
from shelftune.select.passage import TRAIL_SEPARATOR, Passage, Selection

MOST_LISTED = 10
MOST_CHAPTERS = 3
MUCH = 0.2


def topic_loss(passages: Sequence[Passage]) -> str | None:
    """How much of one book the topic dropped, and where, if that is much."""
    body = [passage for passage in passages if passage.score is not None]
    dropped: Counter[str] = Counter()
    chapter = ""
    for passage in body:
        if passage.starts_chapter or not chapter:
            chapter = _chapter_title(passage.chapter)
        dropped[chapter] += passage.chars * (passage.reason == OFF_TOPIC)
    share = dropped.total() / max(1, sum(passage.chars for passage in body))
    if share < MUCH or not any(passage.decision == "keep" for passage in body):
        return None
    largest = (+dropped).most_common(MOST_CHAPTERS)
    chapters = ", ".join(f"“{title}” ({chars:,} characters)" for title, chars in largest)
    return (
        f"The topic drops {share:.0%} of its body, most from {chapters}. "
        "To keep it all, widen `topic`, or `keep` the book in the curation file."
    )


def _chapter_title(trail: Sequence[str]) -> str:
    chapters = [title for title in trail if division(title) == "chapter"]
    return next(iter(chapters), TRAIL_SEPARATOR.join(trail[:2])) or "text with no heading"


def selection_summary(books: Sequence[Selection], report: Path) -> Iterator[str]:
    kept = sum((Counter(book.kept) for book in books), Counter[str]())
    dropped = sum((Counter(book.dropped) for book in books), Counter[str]())
    unused = sorted(book.path for book in books if not book.kept)
    files = f"{len(books) - len(unused):,} of {counted(len(books), 'file')}"
    reasons = f" ({by_reason(kept)})" if kept else ""
    yield f"Kept {counted(kept.total(), 'passage')} from {files}{reasons}."
    if dropped:
        yield f"Dropped {dropped.total():,} ({by_reason(dropped)})."
    if unused:
        yield f"Nothing was kept from {listed(unused, MOST_LISTED)}."
    thinned = [book for book in books if book.topic_loss]
    for book in thinned[:MOST_LISTED]:
        yield f"Warning: {book.path}: {book.topic_loss}"
    if len(thinned) > MOST_LISTED:
        yield f"{len(thinned) - MOST_LISTED:,} more such books are marked on the review page."
    yield f"{report} lists every passage."


def curation_summary(
    curation: Curation, applied: int, idle: Mapping[int, str], manifest: Path
) -> list[str]:
    path = curation.path
    if not path.exists():
        return _absence(path)
    lines = [f"{path}: {counted(applied, 'decision')} applied."]
    lines += [
        f"{book.path} is used as you chose. {book.duplicate_of} gives only the text that differs, "
        "unless you drop it."
        for book in curation.books
        if book.duplicate_of
    ]
    for number, why in list(idle.items())[:MOST_LISTED]:
        lines.append(f"Warning: {path}, line {number} matches nothing: {why}.")
    if len(idle) > MOST_LISTED:
        lines.append(f"{len(idle) - MOST_LISTED:,} more such lines are listed in {manifest}.")
    return lines


def _absence(path: Path) -> list[str]:
    """Warn of a missing curation file only if the config names one, or a name is close."""
    siblings = sorted(path.parent.iterdir()) if path.parent.is_dir() else []
    for other in siblings:
        if other.is_file() and other.name.casefold().startswith(f"{path.stem.casefold()}."):
            return [f"Warning: {other} is not read. To use it, save it as CSV, named {path}."]
    if path != Path(Select().curation):
        return [f"Warning: there is no {path} (`select.curation`), so nothing is overruled."]
    return []


def by_reason(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{reason} {count:,}" for reason, count in Counter(counts).most_common())
