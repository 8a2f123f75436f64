"""The contents of the study rule's output files."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from shelftune.models.chat.rows import Row
from shelftune.runtime.files import digest
from shelftune.study.mix import PassageRows
from shelftune.study.passages import StudyPassage
from shelftune.study.words import words

Studied = Sequence[tuple[StudyPassage, PassageRows]]


def study_rows(studied: Studied) -> list[Row]:
    """A question with two different answers would teach neither, so it is left out."""
    exchanges = {
        (row["kind"], *(entry["content"] for entry in row["messages"][:2]))
        for _, made in studied
        for row in made.rows
        if "messages" in row
    }
    asked = Counter(tuple(words(exchange[1])) for exchange in exchanges)
    return [
        {"id": digest(row), "row": passage.row, **row}
        for passage, made in studied
        for row in made.rows
        if "text" in row or asked[tuple(words(row["messages"][0]["content"]))] == 1
    ]


def _facts(found: Iterable[StudyPassage]) -> Counter[str]:
    """Count facts by dataset row, not by book, so that renaming a book makes nothing stale."""
    return Counter(passage.row for passage in found for _ in passage.facts)


def coverage(found: Sequence[StudyPassage], studied: Studied, rows: list[Row]) -> dict[str, Any]:
    rejected = sum((made.rejected for _, made in studied), Counter[str]())
    taken = _facts(passage for passage, _ in studied)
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
