"""The dataset and the study rows, tokenized, with a share held out for validation."""

import json
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from shelftune.compute.hardware.workload import CHARS_PER_TOKEN
from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.models.chat.rows import Row, read_rows, row_text
from shelftune.runtime.files import digest
from shelftune.runtime.progress import progress, say
from shelftune.train.examples import Encoder, TokenFile
from shelftune.train.reading import ReadingRows, reading_rows

SAMPLE_ROWS = 10_000


class StudyRows(Sequence[Row]):
    """The wanted rows of a file. Only their offsets are held in memory."""

    def __init__(self, path: Path, is_wanted: Callable[[Row], bool]) -> None:
        self._path, self._offsets = path, array("q")
        with path.open("rb") as file:
            offset = 0
            for line in file:
                if is_wanted(json.loads(line)):
                    self._offsets.append(offset)
                offset += len(line)

    def __len__(self) -> int:
        return len(self._offsets)

    def _at(self, offsets: Sequence[int]) -> Iterator[Row]:
        with self._path.open("rb") as file:
            for offset in offsets:
                file.seek(offset)
                yield json.loads(file.readline())

    def __iter__(self) -> Iterator[Row]:
        return self._at(self._offsets)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(self._at(self._offsets[index]))
        (row,) = self._at([self._offsets[index]])
        return row


@dataclass
class Inputs:
    token_file: TokenFile
    text: list[int]
    chats: list[int]
    """The dataset's own text and conversations, by their offsets in the token file."""
    study: Sequence[Row]
    held_out: list[int] = field(default_factory=list)
    reading: ReadingRows | None = None

    def study_sample(self) -> Sequence[Row]:
        """Evenly spread study rows, in a number that does not grow with the shelf."""
        return self.study[:: len(self.study) // SAMPLE_ROWS + 1]

    @cached_property
    def text_tokens(self) -> int:
        return sum(len(self.token_file[offset]) for offset in self.text)

    @cached_property
    def chat_tokens(self) -> int:
        return sum(len(self.token_file[offset]) for offset in self.chats)

    @cached_property
    def study_tokens(self) -> float:
        """Estimated from the characters, as tokenizing every row would take minutes."""
        return sum(len(row_text(row)) for row in self.study) / CHARS_PER_TOKEN


def read_examples(
    dataset: Path, study: Path, encoder: Encoder, token_file: TokenFile, settings: Train
) -> Inputs:
    def is_held_out(row: Row) -> bool:
        """A row is held out by its own hash, so a new book moves no other row."""
        share = settings.validation
        return bool(share) and int(digest(row), 16) % 10_000 < share * 10_000

    found = Inputs(token_file, [], [], [])

    def is_trained(row: Row) -> bool:
        if held_out := is_held_out(row):
            found.held_out += token_file.add(encoder.row("validation", row))
        task.advance()
        return not held_out

    with progress("Reading the rows", unit="rows") as task:
        found.study = StudyRows(study, is_trained)
        for row in filter(is_trained, read_rows(dataset)):
            if "messages" in row:
                found.chats += token_file.add(encoder.row("conversations", row))
            elif settings.text_epochs or not found.study:
                found.text += token_file.add(encoder.row("text", row))
    if not (found.text or found.chats or found.study):
        remedy = "Lower `train.validation`" if found.held_out else "Add some"
        raise UserError(f"{dataset} leaves no text and no assistant message to learn. {remedy}.")
    if settings.validation and not found.held_out:
        say("There are too few rows for `train.validation` to hold any out.")
    if settings.reading_rows:
        with progress("Gathering sentences to read"):
            trained = (row for row in read_rows(dataset) if not is_held_out(row))
            found.reading = reading_rows(trained, found.study_sample(), settings.reading_chars)
    return found
