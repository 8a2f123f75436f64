"""The dataset and the study rows, tokenized, with a share held out for validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shelftune.errors import UserError
from shelftune.models.chat.rows import Row, read_rows
from shelftune.runtime.files import digest
from shelftune.runtime.progress import progress, say
from shelftune.train.examples import Encoder
from shelftune.train.reading import ReadingRows
from shelftune.train.token_file import TokenFile


@dataclass(frozen=True)
class Examples:
    token_file: TokenFile
    text: Sequence[int]
    chats: Sequence[int]
    """The dataset's own text and conversations, by their numbers in the token file."""
    study: Sequence[Row]
    held_out: Sequence[int] = ()
    reading: ReadingRows | None = None


def read_examples(
    dataset: Path,
    study: Path,
    encoder: Encoder,
    token_file: TokenFile,
    validation: float = 0,
    reading_chars: int | None = None,
) -> Examples:
    """A row is held out by its own hash, so a new book moves no other row.

    Reading rows are prepared only if `reading_chars`, the length of their excerpts, is given.
    """

    def is_held_out(row: Row) -> bool:
        return bool(validation) and int(digest(row), 16) % 10_000 < validation * 10_000

    numbers: dict[str, list[int]] = {"text": [], "conversations": [], "validation": []}
    study_rows = []
    with progress("Tokenizing", unit="rows") as task:
        for row in read_rows(dataset):
            kind = "conversations" if "messages" in row else "text"
            kind = "validation" if is_held_out(row) else kind
            numbers[kind] += token_file.add(encoder.row(kind, row))
            task.advance()
        for row in read_rows(study):
            if is_held_out(row):
                numbers["validation"] += token_file.add(encoder.row("validation", row))
            else:
                study_rows.append(row)
    if not numbers["text"] and not numbers["conversations"] and not study_rows:
        remedy = "Lower `train.validation`" if numbers["validation"] else "Add some"
        raise UserError(f"{dataset} leaves no text and no assistant message to learn. {remedy}.")
    if validation and not numbers["validation"]:
        say("There are too few rows for `train.validation` to hold any out.")
    reading = None
    if reading_chars is not None:
        with progress("Gathering sentences to read"):
            trained = (row for row in read_rows(dataset) if not is_held_out(row))
            reading = ReadingRows(trained, study_rows, reading_chars)
    return Examples(
        token_file,
        numbers["text"],
        numbers["conversations"],
        study_rows,
        numbers["validation"],
        reading,
    )
