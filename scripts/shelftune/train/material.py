"""The dataset and the study rows, tokenized, with a share held out for validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shelftune.errors import UserError
from shelftune.files import digest, read_jsonl
from shelftune.progress import progress, say
from shelftune.train.examples import Encoder
from shelftune.train.spool import Spool


@dataclass(frozen=True)
class Material:
    spool: Spool
    text: Sequence[int]
    chats: Sequence[int]
    """The dataset's own text and conversations, by their numbers in the spool."""
    study: Sequence[dict[str, Any]]
    held_out: Sequence[int] = ()


def read_material(
    dataset: Path, study: Path, encoder: Encoder, spool: Spool, validation: float = 0
) -> Material:
    """A row is held out by its own hash, so a new book moves no other row."""

    def is_held_out(row: dict[str, Any]) -> bool:
        return bool(validation) and int(digest(row), 16) % 10_000 < validation * 10_000

    numbers: dict[str, list[int]] = {"text": [], "conversations": [], "validation": []}
    lessons = []
    with progress("Tokenizing", unit="rows") as task:
        for row in read_jsonl(dataset):
            kind = "conversations" if "messages" in row else "text"
            kind = "validation" if is_held_out(row) else kind
            numbers[kind] += spool.add(encoder.row(kind, row))
            task.advance()
        for row in read_jsonl(study):
            if is_held_out(row):
                numbers["validation"] += spool.add(encoder.row("validation", row))
            else:
                lessons.append(row)
    if not numbers["text"] and not numbers["conversations"] and not lessons:
        remedy = "Lower `train.validation`" if numbers["validation"] else "Add some"
        raise UserError(f"{dataset} leaves no text and no assistant message to learn. {remedy}.")
    if validation and not numbers["validation"]:
        say("There are too few rows for `train.validation` to hold any out.")
    return Material(
        spool, numbers["text"], numbers["conversations"], lessons, numbers["validation"]
    )
