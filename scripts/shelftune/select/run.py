"""The select stage: from the kept books to the files under relevant/."""

import os
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from shelftune.config.schema import Config
from shelftune.extract.manifest import kept_books
from shelftune.files import replacing, write_json, write_jsonl
from shelftune.progress import counted, say
from shelftune.select.judge import judge
from shelftune.select.passage import Selection
from shelftune.select.report import report_header, report_rows
from shelftune.select.split import split_book
from shelftune.select.topic import scorer_for


def select(
    config: Config,
    books: Path,
    manifest: Path,
    text: Path,
    report: Path,
    corpus: Path,
    workers: int = 1,
) -> None:
    """Decide on every passage of every kept book."""
    scorer = scorer_for(config.topic, config.select)
    found = []
    with (
        replacing(text) as texts,
        replacing(manifest.parent / "passages") as passage_files,
        replacing(report) as report_path,
        replacing(corpus) as corpus_path,
        report_path.open("w", encoding="utf-8", newline="") as report_file,
        corpus_path.open("w", encoding="utf-8", newline="") as corpus_file,
    ):
        texts.mkdir()
        passage_files.mkdir()
        report_file.write(report_header())
        for document, book in kept_books(books):
            passages = split_book(book, document.path)
            judge(passages, scorer, config.select)
            kept = "\n\n".join(p.text for p in passages if p.decision == "keep")
            if kept:
                (texts / f"{document.id}.txt").write_text(kept + "\n", "utf-8", newline="")
                corpus_file.write(kept + "\n\n")
            write_jsonl(passage_files / f"{document.id}.jsonl", (p.as_json() for p in passages))
            report_file.write(report_rows(passages))
            name = os.path.relpath(text / f"{document.id}.txt", manifest.parent)
            found.append(
                Selection(
                    document.path,
                    document.id,
                    book.title,
                    name if kept else None,
                    f"passages/{document.id}.jsonl",
                    dict(Counter(p.reason for p in passages if p.decision == "keep")),
                    dict(Counter(p.reason for p in passages if p.decision == "drop")),
                    len(kept),
                    max((p.score for p in passages if p.score is not None), default=None),
                )
            )
    write_json(
        manifest,
        {
            "documents": [asdict(each) for each in found if each.text],
            "dropped": [asdict(each) for each in found if not each.text],
        },
    )
    say(f"Kept text from {counted(sum(bool(each.text) for each in found), 'book')}.")
