"""The select stage: from the kept books to the files under relevant/."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path

from shelftune.config.schema import Config
from shelftune.config.select import Subject
from shelftune.extract.manifest import Document, read_documents
from shelftune.files import replacing, write_json
from shelftune.progress import progress, say
from shelftune.select.account import curation_account, selection_account
from shelftune.select.book_job import BookJob, Folder, Outcome
from shelftune.select.curation import traces
from shelftune.select.curation.overrule import Curation
from shelftune.select.passage import Selection
from shelftune.select.report import report_header

PASSAGES = "passages"
POOL_CHARS = 2_000_000
"""A smaller library is done before a pool of processes has paid for its start."""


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
    documents = read_documents(books)
    curation_file = Path(config.select.curation).expanduser()
    curation = Curation(curation_file, documents)
    kept = sorted((each for each in documents if each.status == "kept"), key=lambda each: each.path)
    found: list[Selection] = []
    matched: set[int] = set()
    done = 0
    with (
        replacing(text) as texts,
        replacing(manifest.parent / PASSAGES) as passages,
        replacing(report) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as report_file,
        progress("Selecting passages", sum(each.chars for each in kept), "characters") as task,
    ):
        texts.mkdir()
        passages.mkdir()
        text_folder = Folder(texts, Path(os.path.relpath(text, manifest.parent)).as_posix())
        job = BookJob(books, config.topic, config.select, text_folder, Folder(passages, PASSAGES))
        report_file.write(report_header())
        for outcome, document in zip(_outcomes(job, kept, curation, workers), kept, strict=True):
            found.append(outcome.selection)
            matched |= outcome.matched_rules
            traces.add(curation.traces, document.path, outcome.traces)
            report_file.write(outcome.report_rows)
            # An embedding model has counted some of the book already.
            done += document.chars
            task.advance(max(done - task.done, 0))
        traces.remember(curation.traces)
        curation.refuse_lost(matched)
    with replacing(corpus) as scratch, scratch.open("wb") as corpus_file:
        for name in sorted(each.text for each in found if each.text):
            corpus_file.write((manifest.parent / name).read_bytes() + b"\n")
    idle = curation.idle_lines(matched)
    write_json(
        manifest,
        {
            "documents": [asdict(each) for each in found if each.text],
            "dropped": [asdict(each) for each in found if not each.text],
            "unmatched_curation": [{"line": line, "reason": why} for line, why in idle.items()],
        },
    )
    for line in selection_account(found, report):
        say(line)
    for line in curation_account(curation_file, len(matched), idle, manifest):
        say(line)


def _outcomes(
    job: BookJob, kept: Sequence[Document], curation: Curation, workers: int
) -> Iterator[Outcome]:
    rules = map(curation.rules_for, kept)
    # An embedding model is loaded once, and uses the cores by itself.
    embeds = isinstance(job.topic, Subject) and bool(job.topic.description)
    if embeds or min(workers, len(kept)) < 2 or sum(each.chars for each in kept) < POOL_CHARS:
        yield from map(job, kept, rules)
    else:
        with ProcessPoolExecutor(min(workers, len(kept))) as pool:
            yield from pool.map(job, kept, rules)
