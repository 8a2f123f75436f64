"""The study rule's files."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from shelftune.chat.rows import Row
from shelftune.files import digest
from shelftune.study.passages import Passage
from shelftune.study.rows import PassageRows
from shelftune.study.words import words

Studied = Sequence[tuple[Passage, PassageRows]]


def study_rows(studied: Studied) -> list[Row]:
    """A question that was written for two facts could teach neither, and is left out."""
    asked = Counter(
        tuple(words(row["messages"][0]["content"]))
        for _, made in studied
        for row in made.rows
        if "messages" in row
    )
    return [
        {"id": digest(row), "row": passage.row, **row}
        for passage, made in studied
        for row in made.rows
        if "text" in row or asked[tuple(words(row["messages"][0]["content"]))] == 1
    ]


def held_out_questions(studied: Studied) -> list[dict[str, Any]]:
    """Those whose wording is in no row, of this passage or another."""
    rows = [row for _, made in studied for row in made.rows if "messages" in row]
    trained = {tuple(words(row["messages"][0]["content"])) for row in rows}
    return [
        {**question, "row": passage.row}
        for passage, made in studied
        for question in made.held_out
        if tuple(words(question["question"])) not in trained
    ]


def _facts(found: Iterable[Passage]) -> Counter[str]:
    """By dataset row. Study knows no book's name, so that renaming one makes nothing stale."""
    return Counter(passage.row for passage in found for _ in passage.facts)


def coverage(found: Sequence[Passage], studied: Studied) -> dict[str, Any]:
    rejected: Counter[str] = Counter()
    for _, made in studied:
        rejected.update(made.rejected)
    taken = _facts(passage for passage, _ in studied)
    rows = study_rows(studied)
    if ambiguous := sum(len(made.rows) for _, made in studied) - len(rows):
        rejected["fits several sentences"] = ambiguous
    return {
        "passages": len(found),
        "passages_studied": len(studied),
        "sentences": sum(len(passage.facts) for passage in found),
        "sentences_studied": sum(len(passage.facts) for passage, _ in studied),
        "sentences_covered": sum(made.covered for _, made in studied),
        "sentences_by_row": {row: [taken[row], count] for row, count in _facts(found).items()},
        "rows": dict(Counter(row["kind"] for row in rows)),
        "rejected": dict(rejected.most_common()),
    }
