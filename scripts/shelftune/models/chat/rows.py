"""A line of dataset.jsonl or study.jsonl. Its fields are the stored keys."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict, cast

from shelftune.models.chat.messages import Message, Tool
from shelftune.runtime.files import read_jsonl


class Row(TypedDict, total=False):
    """A row has either `text`, or `messages` and perhaps `tools`, in OpenAI's shape."""

    id: str
    """A digest of the content alone."""
    kind: str
    row: str
    """In a study row, the id of the dataset row that it was generated from."""
    text: str
    messages: list[Message]
    tools: list[Tool]
    first: bool
    """Present in a dataset row only if curation asks to study that row before the rest."""


def read_rows(path: Path) -> Iterator[Row]:
    return cast(Iterator[Row], read_jsonl(path))


def row_paragraphs(row: Row) -> list[str]:
    """A row's content for people to read: its text, or a paragraph for each message."""
    if "messages" not in row:
        return [row["text"]]
    paragraphs = []
    for entry in row["messages"]:
        calls = [json.dumps(call, ensure_ascii=False) for call in entry.get("tool_calls") or []]
        said = " ".join([entry.get("content") or "", *calls]).strip()
        paragraphs.append(f"{entry['role']}: {said}")
    return paragraphs


def row_text(row: Row) -> str:
    return "\n".join(row_paragraphs(row))
