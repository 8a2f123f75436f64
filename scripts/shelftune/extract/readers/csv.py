"""Records in a table, as spreadsheets and people save it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from shelftune.encoding import decode
from shelftune.extract.book import Book
from shelftune.extract.cleaning import unfenced
from shelftune.extract.rows import book_of, field_name, is_record, unknown_fields
from shelftune.extract.source import Source, Unreadable

DELIMITERS = ",;\t|"
MOST_TITLE_ROWS = 20

Row = tuple[int, list[str]]


def read(source: Source) -> Book:
    csv.field_size_limit(2**31 - 1)
    text, template = unfenced(decode(source.path.read_bytes())), source.settings.template
    return book_of(_records(text, template) if re.search(r"\w", text) else [], template)


def _rows(text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    """Each row that is not empty, with the line on which it starts."""
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise Unreadable(
            f"The quotes of the row on line {line} do not match ({error}). "
            'Close each quoted cell, and write a quote inside it as "".'
        ) from error


def _header(text: str, template: str | None) -> tuple[str, Row]:
    """The delimiter and the row that name fields we know. Any rows above are titles."""
    tops = [
        (delimiter, row)
        for delimiter in DELIMITERS
        for row in islice(_rows(text[:100_000], delimiter, strict=False), MOST_TITLE_ROWS)
    ]
    known = [top for top in tops if is_record(dict.fromkeys(top[1][1], "x"), template)]
    if not known:
        _, (line, names) = min(tops, key=lambda top: (top[1][0], -len(top[1][1])))
        raise Unreadable(f"At line {line}: {unknown_fields(names, template)}")
    return min(known, key=lambda top: (top[1][0], -len(top[1][1])))


def _records(text: str, template: str | None) -> Iterator[tuple[int, dict[str, str]]]:
    # Space that pads a row after its last quote is no fault.
    text = re.sub(r'"[ \t]+$', '"', text, flags=re.MULTILINE)
    delimiter, (start, names) = _header(text, template)
    while not names[-1]:
        names.pop()
    labels = [field_name(name) for name in names if name]
    if twice := [label for label in labels if labels.count(label) > 1]:
        raise Unreadable(f"At line {start}: two columns are named `{twice[0]}`. Rename one.")
    for line, cells in _rows(text, delimiter, strict=True):
        if line <= start or cells[: len(names)] == names:  # Joined files repeat the header.
            continue
        if any(cells[len(names) :]):
            raise Unreadable(
                f"At line {line}: the row has {len(cells)} cells, and the header {len(names)}. "
                f"Put double quotes around each cell that holds a {delimiter!r}."
            )
        yield line, dict(zip(names, cells + [""] * len(names), strict=False))
