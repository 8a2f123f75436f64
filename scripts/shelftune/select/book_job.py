"""All the work on one book. It needs no other book, so books can be spread over processes."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from shelftune.config.select import Select, Topic
from shelftune.extract.manifest import Document, load_book
from shelftune.files import write_jsonl, write_text
from shelftune.select.account import topic_loss
from shelftune.select.curation.follow import Trace
from shelftune.select.curation.overrule import follow, overrule
from shelftune.select.curation.table import Rule
from shelftune.select.curation.traces import traces_of
from shelftune.select.judge import judge
from shelftune.select.passage import Selection
from shelftune.select.report import report_rows
from shelftune.select.split import split_book
from shelftune.select.topic import scorer_for


@dataclass(frozen=True, slots=True)
class Folder:
    """A folder that is being filled under a scratch name."""

    scratch: Path
    name: str
    """What it will be called, relative to the manifest."""


@dataclass(frozen=True, slots=True)
class Outcome:
    selection: Selection
    report_rows: str
    matched_rules: set[int]
    traces: dict[str, Trace] = field(default_factory=dict)
    """Of the passages that the rules name by id."""


@dataclass(frozen=True, slots=True)
class BookJob:
    books: Path
    topic: Topic
    settings: Select
    texts: Folder
    passages: Folder

    def __call__(self, document: Document, rules: list[Rule]) -> Outcome:
        passages = split_book(load_book(self.books, document), document.path)
        judge(passages, scorer_for(self.topic, self.settings.embedding_model), self.settings)
        passages, meant = follow(passages, rules, document)
        matched = overrule(passages, rules, meant)
        kept = [passage for passage in passages if passage.decision == "keep"]
        text = "\n\n".join(passage.text for passage in kept)
        if kept:
            write_text(self.texts.scratch / f"{document.id}.txt", text + "\n")
        write_jsonl(self.passages.scratch / f"{document.id}.jsonl", (p.as_json() for p in passages))
        selection = Selection(
            path=document.path,
            id=str(document.id),
            title=document.title,
            paged=any(passage.page for passage in passages),
            text=f"{self.texts.name}/{document.id}.txt" if kept else None,
            passages=f"{self.passages.name}/{document.id}.jsonl",
            kept=dict(Counter(passage.reason for passage in kept)),
            dropped=dict(Counter(p.reason for p in passages if p.decision == "drop")),
            kept_chars=len(text),
            best_score=max((p.score for p in passages if p.score is not None), default=None),
            topic_loss=topic_loss(passages),
        )
        traces = traces_of(passages, {rule.id for rule in rules})
        return Outcome(selection, report_rows(passages), matched, traces)
