"""The dataset and the study rows, tokenized, with a share held out for validation."""

from dataclasses import dataclass, field
from pathlib import Path

from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.models.chat.rows import Row, read_rows
from shelftune.runtime.files import digest
from shelftune.runtime.progress import progress, say
from shelftune.train.examples import Encoder, TokenFile
from shelftune.train.reading import ReadingRows, reading_rows


@dataclass
class Inputs:
    token_file: TokenFile
    text: list[int]
    chats: list[int]
    """The dataset's own text and conversations, by their numbers in the token file."""
    study: list[Row]
    held_out: list[int] = field(default_factory=list)
    reading: ReadingRows | None = None


def read_examples(
    dataset: Path, study: Path, encoder: Encoder, token_file: TokenFile, settings: Train
) -> Inputs:
    def is_held_out(row: Row) -> bool:
        """A row is held out by its own hash, so a new book moves no other row."""
        share = settings.validation
        return bool(share) and int(digest(row), 16) % 10_000 < share * 10_000

    found = Inputs(token_file, [], [], [])
    with progress("Tokenizing", unit="rows") as task:
        for row in read_rows(dataset):
            if is_held_out(row):
                found.held_out += token_file.add(encoder.row("validation", row))
            elif "messages" in row:
                found.chats += token_file.add(encoder.row("conversations", row))
            else:
                found.text += token_file.add(encoder.row("text", row))
            task.advance()
        for row in read_rows(study):
            if is_held_out(row):
                found.held_out += token_file.add(encoder.row("validation", row))
            else:
                found.study.append(row)
    if not (found.text or found.chats or found.study):
        remedy = "Lower `train.validation`" if found.held_out else "Add some"
        raise UserError(f"{dataset} leaves no text and no assistant message to learn. {remedy}.")
    if settings.validation and not found.held_out:
        say("There are too few rows for `train.validation` to hold any out.")
    if settings.reading_rows:
        with progress("Gathering sentences to read"):
            trained = (row for row in read_rows(dataset) if not is_held_out(row))
            found.reading = reading_rows(trained, found.study, settings.reading_chars)
    return found
