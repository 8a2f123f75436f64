"""The passages of the last build, with the current curation file applied to them."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from shelftune.errors import UserError
from shelftune.extract.manifest import Document, read_documents
from shelftune.report.coverage import studied_by_passage
from shelftune.report.passages import ReviewContent, book_cell
from shelftune.runtime.files import digest, read_cached
from shelftune.select.curation import traces
from shelftune.select.curation.lines import CurationLine
from shelftune.select.curation.overrule import Curation, follow, overrule
from shelftune.select.curation.store import CurationFile
from shelftune.select.curation.switch import switched
from shelftune.select.curation.table import Rule
from shelftune.select.passage import Passage
from shelftune.select.report import text_cell

MANIFEST, RELEVANT = Path("results/manifest.json"), Path("results/relevant/manifest.json")
STATS = Path("results/dataset.stats.json"), Path("results/study.stats.json")
OTHER_COPIES = "The files in use have changed. The page will show them after the next build."


def _aliases(curation: Curation) -> dict[str, str]:
    """The page's name for each book that the file names, perhaps by a title or a former name."""
    names = {rule.book for rule in curation.rules if rule.book}
    paths = {text_cell(name): curation.names.book_called(name) for name in names}
    return {name: book_cell(path) for name, path in paths.items() if path}


def _page_lines(curation: Curation) -> dict[int, CurationLine]:
    """The lines that the page can change, by number and as the page would write them."""
    aliases, lines = _aliases(curation), {}
    for rule in curation.rules:
        book, chapter = text_cell(rule.book), text_cell(rule.chapter)
        if not (rule.pages or rule.lines):
            lines[rule.number] = CurationLine(
                aliases.get(book, book), rule.decision, chapter, rule.id
            )
    return lines


def _apply_rules(passages: list[Passage], rules: Sequence[Rule], document: Document) -> set[int]:
    for passage in passages:
        passage.forget_curation()
    cut, meant = follow(passages, rules, document)
    return overrule(cut, rules, meant)


class LiveReview:
    """Applies the file with the select stage's own code, so the page shows what a build gives."""

    def __init__(self, file: CurationFile) -> None:
        self._file = file
        self._load()

    @staticmethod
    def _times() -> list[int]:
        paths = MANIFEST, RELEVANT, *STATS
        return [path.stat().st_mtime_ns if path.exists() else 0 for path in paths]

    def _load(self) -> None:
        times = self._times()
        dataset, study = (read_cached(path) or {} for path in STATS)
        studied = studied_by_passage(dataset.get("books", ()), study)
        documents = read_documents(MANIFEST)
        self._documents, self.content = documents, ReviewContent(MANIFEST, RELEVANT, studied)
        self._loaded, self._version = times, ""
        self._applied: dict[str, tuple[list[Rule], list[bool]]] = {}
        self.edition = digest(
            [(p.book, p.id, p.automatic) for p in chain(*self.content.passages.values())]
        )
        """Changes when a build produces other passages, or selects them differently."""

    def state(self) -> dict[str, Any]:
        if self._times() != self._loaded:
            with suppress(OSError, UserError):  # A build is replacing them.
                self._load()
        version = self._file.version
        if version != self._version:
            try:
                self._state = self._apply()
            except UserError as error:
                self._state = self.content.decisions() | {"idle": [], "problem": str(error)}
            self._version = version
        return self._state | {"edition": self.edition, "version": version}

    def _apply(self) -> dict[str, Any]:
        curation = Curation(self._file.path, self._documents)
        matched: set[int] = set()
        for document in self._documents:
            if document.path in self.content.passages:
                matched |= self._overrule(document, curation.rules_for(document))
        idle = [{"line": line, "reason": why} for line, why in curation.idle_lines(matched).items()]
        same_copies = {book.path for book in curation.books} == set(self.content.passages)
        lines = _page_lines(curation)
        problem = "" if same_copies else OTHER_COPIES
        return self.content.decisions(lines.values()) | {"idle": idle, "problem": problem}

    def _overrule(self, document: Document, rules: list[Rule]) -> set[int]:
        """Apply a book's rules again only if they changed. New line numbers do not count."""
        rules = sorted(rules, key=lambda rule: rule.number)
        unnumbered = [replace(rule, number=0) for rule in rules]
        before, matches = self._applied.get(document.path, (None, []))
        if before != unnumbered:
            matched = _apply_rules(self.content.passages[document.path], rules, document)
            matches = [rule.number in matched for rule in rules]
            self._applied[document.path] = unnumbered, matches
        return {rule.number for rule, match in zip(rules, matches, strict=True) if match}

    def save(self, lines: Sequence[CurationLine], is_switch: bool) -> None:
        """A switch's `lines` name one book, chapter or passage, or a chapter's passages."""
        curation = Curation(self._file.path, self._documents)
        if is_switch and lines:
            document = next(d for d in self._documents if book_cell(d.path) == lines[0].book)
            own = {line.target for line in lines}
            replaced = {n for n, line in _page_lines(curation).items() if line.target in own}
            others = [rule for rule in curation.rules_for(document) if rule.number not in replaced]
            passages = list(map(copy, self.content.passages.get(document.path, ())))
            _apply_rules(passages, others, document)
            lines = switched(lines, passages)
        self._remember(lines)
        self._file.save(lines, _aliases(curation))

    def _remember(self, lines: Sequence[CurationLine]) -> None:
        """Save the text of the passages that `lines` name, in case the book changes later."""
        named = {(line.book, line.id) for line in lines if line.id}
        if named:
            known = traces.recall(set(), ())
            for path, passages in self.content.passages.items():
                cell = book_cell(path)
                ids = {passage.id for passage in passages if (cell, passage.id) in named}
                traces.add(known, path, traces.traces_of(passages, ids))
            traces.remember(known)
