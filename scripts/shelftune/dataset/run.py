"""The dataset stage: from the kept passages to dataset.jsonl."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from shelftune.config.schema import Config
from shelftune.dataset.rows import BookStats, book_rows
from shelftune.errors import UserError
from shelftune.models.chat.rows import Row
from shelftune.runtime.files import write_json, write_jsonl
from shelftune.runtime.progress import counted, progress, say
from shelftune.select.curation.overrule import CURATED
from shelftune.select.judge import OFF_TOPIC
from shelftune.select.passage import DEBRIS, Selection, read_passages, selections


def dataset(config: Config, relevant: Path, rows: Path, stats: Path) -> None:
    """Chunk the kept passages, and pass records and code through."""
    books = selections(relevant)
    found = {book.path: BookStats(book.path) for book in books}
    kept = [found[book.path] for book in books if book.text]
    seen: set[str] = set()
    made: list[Row] = []
    with progress("Making rows", len(books), "books") as task:
        for book in books:
            passages = list(read_passages(relevant, book))
            made += book_rows(passages, config.dataset, found[book.path], seen)
            task.advance()
    if not made:
        raise UserError(f"The dataset would be empty: {_why_empty(books, config, relevant)}")
    write_jsonl(rows, made)
    # Study reads this. It has no names, so that renaming a book studies nothing again.
    by_book = ({"rows": ids} for ids in sorted(book.rows for book in kept))
    write_jsonl(rows.with_suffix(".books.jsonl"), by_book)
    chars = sum(book.chars for book in kept)
    dropped = sum((book.dropped for book in found.values()), Counter[str]())
    write_json(
        stats,
        {
            "rows": len(made),
            "chars": chars,
            "kinds": Counter(row["kind"] for row in made),
            "dropped": dropped,
            "books": [vars(book) for book in kept],
        },
    )
    say(
        f"The dataset has {counted(len(made), 'row')} ({chars:,} characters) "
        f"from {counted(len(kept), 'file')}."
    )
    if first := sum("first" in row for row in made):
        say(f"{counted(first, 'row')} will be studied first.")
    if dropped:
        say(f"Left out: {', '.join(counted(n, reason) for reason, n in dropped.most_common())}.")


def _why_empty(books: Sequence[Selection], config: Config, relevant: Path) -> str:
    report = relevant.with_name("report.csv")
    curation = config.select.curation
    reasons = {reason for book in books for reason in book.dropped}
    if not books:
        rejected = relevant.parent.with_name("rejected.json")
        return (
            f"no file in the library could be read. {rejected} gives each file's reason. "
            "Fix or add books, or set `library` to another folder."
        )
    if DEBRIS in reasons:
        return (
            f"all the kept text is debris, not words. See {report}. "
            "Use a cleaner copy of the books, or set `dataset.drop_junk: false`."
        )
    if CURATED in reasons:
        return f"{curation} drops all that would be kept. Take out some of its `drop` lines."
    if OFF_TOPIC in reasons:
        best = max(book.best_score or 0 for book in books)
        return (
            f"no passage matches the topic (the best score is {best:.2f}). Set `topic` to a "
            "one-line description of your subject, or to null to keep all body text; or lower "
            f"`select.min_score`. {report} has every score."
        )
    return (
        f"the books hold only front and back matter. {report} gives the reason for each passage. "
        f"Keep the ones that you want in {curation}."
    )
