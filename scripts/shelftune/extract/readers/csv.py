"""Reading records from CSV and TSV."""

import re
from collections.abc import Iterator

from shelftune.extract.book import Book
from shelftune.extract.prose.redaction import excerpt
from shelftune.extract.records.delimited import BadQuotes, Header, possible_headers, rows_under
from shelftune.extract.records.rows import book_of, field_name, is_record, unknown_fields
from shelftune.extract.source import SourceFile, Unreadable
from shelftune.text.encoding import decode

_FENCED = re.compile(r"\A(\s*)```\w*(.*\n)```\s*\Z", re.DOTALL)
"""A table that was copied from a chat keeps its code fence."""


def read(source: SourceFile) -> Book:
    text = _FENCED.sub(r"\1\2", decode(source.path.read_bytes()))
    template = source.settings.template
    try:
        return book_of(_records(text, template) if re.search(r"\w", text) else [], template)
    except BadQuotes as error:
        raise Unreadable(
            f"The quotes of the row on line {error.line} do not match. "
            'Close each quoted cell, and write a quote inside it as "".'
        ) from error


def _header(text: str, template: str | None) -> Header:
    """The row that names fields we know. Any rows above are titles."""
    headers = list(possible_headers(text)) or [Header(",", 1, [])]
    for header in headers:
        if is_record(dict.fromkeys(header.cells, "x"), template):
            return header
    names = [cell.strip() for cell in headers[0].cells]
    raise Unreadable(f"At line {headers[0].line}: {unknown_fields(names, template)}")


def _records(text: str, template: str | None) -> Iterator[tuple[int, dict[str, str]]]:
    # Space that pads a row after its last quote is no fault.
    text = re.sub(r'"[ \t]+$', '"', text, flags=re.MULTILINE)
    header = _header(text, template)
    names = [cell.strip() for cell in header.cells]
    while not names[-1]:
        names.pop()
    labels = [field_name(name) for name in names if name]
    if twice := [excerpt(name) for name in names if labels.count(field_name(name)) > 1]:
        raise Unreadable(f"At line {header.line}: two columns are named `{twice[0]}`. Rename one.")
    for line, row in rows_under(header, text, strict=True):
        cells = [cell.strip() for cell in row]
        if not any(cells) or cells[: len(names)] == names:  # Joined files repeat the header.
            continue
        if _swallowed_rows(cells, header.delimiter, len(names)):
            raise BadQuotes(line)
        if any(cells[len(names) :]):
            raise Unreadable(
                f"At line {line}: the row has {len(cells)} cells, and the header {len(names)}. "
                f"Put double quotes around each cell that holds a {header.delimiter!r}."
            )
        yield line, dict(zip(names, cells + [""] * len(names), strict=False))


def _swallowed_rows(cells: list[str], delimiter: str, width: int) -> bool:
    """Whether a stray quote, closed by another further down, made one cell of whole rows."""
    lines = delimiter.join(cells).split("\n")
    if len(lines) == 1 or width == 1:
        return False
    # In prose, a comma has a space after it or stands in a number.
    border = re.compile(rf"(?<=\S)(?!(?<=\d),\d{{3}}\b){re.escape(delimiter)}(?=\S)")
    return all(len(border.findall(line)) == width - 1 for line in lines)
