"""Parsing CSV as spreadsheets and people save it: any usual delimiter, and title rows."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass

DELIMITERS = ",;\t|"
MOST_TITLE_LINES = 50


@dataclass(frozen=True, slots=True)
class Header:
    delimiter: str
    line: int
    cells: list[str]


class BadQuotes(Exception):
    def __init__(self, line: int) -> None:
        self.line = line


def possible_headers(text: str) -> Iterator[Header]:
    """Split each opening line by each delimiter. Earlier lines come first, then wider splits."""
    for number, line in enumerate(text.split("\n", MOST_TITLE_LINES)[:MOST_TITLE_LINES], 1):
        found = [
            Header(delimiter, number, cells)
            for delimiter in DELIMITERS
            for cells in csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True)
            if any(cell.strip() for cell in cells)
        ]
        yield from sorted(found, key=lambda header: -len(header.cells))


def rows_under(header: Header, text: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with its first line number. `strict` forbids text after a closing quote."""
    csv.field_size_limit(2**31 - 1)
    # An open quote swallows the blank line that is added here, which gives it away.
    body = "".join(text.split("\n", header.line)[header.line :]) + "\n\n"
    lines = io.StringIO(body)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=strict)
    number = header.line + 1
    try:
        for row in reader:
            if row and row[-1].endswith("\n\n") and lines.tell() == len(body):
                raise BadQuotes(number)
            yield number, row
            number = header.line + reader.line_num + 1
    except csv.Error as error:
        raise BadQuotes(number) from error
