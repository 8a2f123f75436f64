"""The select stage: from the kept books to the files under relevant/."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from shelftune.config.schema import Config
from shelftune.extract.manifest import Document, load_book, read_documents
from shelftune.runtime.files import replacing, write_json, write_jsonl, write_text
from shelftune.runtime.progress import progress, say
from shelftune.select.curation import traces
from shelftune.select.curation.overrule import Curation, follow, overrule
from shelftune.select.judge import judge
from shelftune.select.passage import Passage, Selection
from shelftune.select.prune import prune
from shelftune.select.report import write_report
from shelftune.select.split import split_book
from shelftune.select.summary import curation_summary, selection_summary, topic_loss
from shelftune.select.topic import scorer_for

PASSAGES = "passages"


def select(
    config: Config,
    books: Path,
    manifest: Path,
    text: Path,
    report: Path,
    corpus: Path,
) -> None:
    """Decide on every passage of every kept book."""
    curation = Curation(Path(config.select.curation).expanduser(), read_documents(books))
    # Repeated text stays in the first book that has it, so the cleanest go first.
    documents = sorted(
        curation.books,
        key=lambda each: (each.status == "kept", len(each.overlaps), each.format == "pdf", each.id),
    )
    judged: list[list[Passage]] = []
    matched: set[int] = set()
    done = 0
    with progress("Selecting passages", sum(d.chars for d in documents), "characters") as task:
        for document in documents:
            passages = split_book(load_book(books, document), document.path)
            judge(passages, scorer_for(config.topic, config.select.embedding_model), config.select)
            rules = curation.rules_for(document)
            passages, meant = follow(passages, rules, document)
            matched |= overrule(passages, rules, meant)
            named = traces.traces_of(passages, {rule.id for rule in rules})
            traces.add(curation.traces, document.path, named)
            judged.append(passages)
            # An embedding model has counted some of the book already.
            done += document.chars
            task.advance(max(done - task.done, 0))
    traces.remember(curation.traces)
    curation.refuse_lost(matched)
    # A book's own text file is for reading, so it keeps the paragraphs that another book has too.
    texts = {
        document.id: "\n\n".join(p.text for p in passages if p.decision == "keep")
        for document, passages in zip(documents, judged, strict=True)
    }
    pruned = prune(judged, config.dataset, {rule.number for rule in curation.rules if rule.id})
    by_path = sorted(zip(documents, pruned, strict=True), key=lambda pair: pair[0].path)

    found = _write_books(by_path, texts, manifest.parent, text)
    write_report(report, (passage for _, passages in by_path for passage in passages))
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
    for line in selection_summary(found, report):
        say(line)
    for line in curation_summary(curation, len(matched | curation.credited), idle, manifest):
        say(line)


def _write_books(
    books: Sequence[tuple[Document, list[Passage]]],
    texts: Mapping[str | None, str],
    folder: Path,
    text: Path,
) -> list[Selection]:
    """Write each book's kept text and its passages. Returns the books' entries in the manifest."""
    found = []
    text_name = Path(os.path.relpath(text, folder)).as_posix()
    with replacing(text) as text_files, replacing(folder / PASSAGES) as passage_files:
        text_files.mkdir()
        passage_files.mkdir()
        for document, passages in books:
            kept = [passage for passage in passages if passage.decision == "keep"]
            if content := texts[document.id]:
                write_text(text_files / f"{document.id}.txt", content + "\n")
            write_jsonl(passage_files / f"{document.id}.jsonl", (p.as_json() for p in passages))
            selection = Selection(
                path=document.path,
                id=str(document.id),
                title=document.title,
                author=document.author,
                paged=any(passage.page for passage in passages),
                text=f"{text_name}/{document.id}.txt" if content else None,
                passages=f"{PASSAGES}/{document.id}.jsonl",
                kept=dict(Counter(passage.reason for passage in kept)),
                dropped=dict(Counter(p.reason for p in passages if p.decision == "drop")),
                kept_chars=len("\n\n".join(passage.text for passage in kept)),
                best_score=max((p.score for p in passages if p.score is not None), default=None),
                topic_loss=topic_loss(passages),
            )
            found.append(selection)
    return found
