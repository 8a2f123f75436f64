"""Reading the curation file, however a spreadsheet or an editor saved it."""

import difflib
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final, Literal, cast

from shelftune.errors import UserError
from shelftune.extract.matter.wordlists import plain_words, spellings
from shelftune.extract.prose.cleaning import one_line
from shelftune.extract.records.delimited import BadQuotes, Header, possible_headers, rows_under
from shelftune.runtime.files import read_data
from shelftune.select.curation.follow import Trace
from shelftune.select.passage import Decision, whole_id
from shelftune.select.report import AUTOMATIC, COLUMNS, unguarded
from shelftune.text.encoding import decode

TARGETS = ("id", "book", "chapter", "pages", "line")
CREDITS = ("title", "author")
NO_AUTHOR = "-"
FIRST: Final = "first"
"""The decision that text is studied before the rest. It neither keeps nor drops."""
WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")

_COLUMN_OF = spellings(read_data(__file__, "words.toml")["columns"])
_DECISION_OF = spellings(read_data(__file__, "words.toml")["decisions"])
_RANGE = re.compile(r"(\d+)(?:\.0+)?(?:\s*(-+|[‐-―−]|\.\.+|to)\s*(\d+)?)?")


@dataclass(frozen=True, slots=True)
class Rule:
    """One line of the file. It applies to the passages that fit all that it names."""

    number: int
    decision: Decision | Literal["first"]
    id: str = ""
    book: str = ""
    chapter: str = ""
    pages: tuple[range, ...] = ()
    lines: tuple[range, ...] = ()
    trace: Trace | None = None
    """For a line with an id, what is known of that passage in the book at hand."""

    @property
    def is_for_whole_book(self) -> bool:
        return not (self.id or self.chapter or self.pages or self.lines)


@dataclass(frozen=True, slots=True)
class Credit:
    """A line's title or author for a whole book. An empty cell leaves the book's own."""

    number: int
    book: str
    title: str
    author: str


@dataclass(frozen=True, slots=True)
class Table:
    header: Header
    columns: dict[str, int]
    """The place of each known column."""
    rows: list[tuple[int, list[str]]]
    """Every row under the header, even blank ones and comments, with its line number."""

    @staticmethod
    def is_comment(row: Sequence[str]) -> bool:
        """A book's name may start with "#" too, so a comment is known by the space."""
        return bool(row and re.match(r"#+(\s|$)", row[0]))


def read_table(text: str, path: Path) -> Table:
    header = _find_header(text, path)
    columns = _columns(header.cells, path)
    try:
        rows = [(at, [*map(_cell, row)]) for at, row in rows_under(header, text, strict=False)]
    except BadQuotes as error:
        raise UserError(
            f'{path}, line {error.line}: a quote (") is opened and never closed. '
            "Close or remove it."
        ) from error
    return Table(header, columns, rows)


def is_blank(text: str) -> bool:
    """Whether the file holds nothing but comments."""
    return not any(plain_words(line) and not line.startswith("#") for line in text.split("\n"))


def read_rules(path: Path) -> tuple[list[Rule], list[Credit], dict[int, str]]:
    """The file's rules, its titles and authors, and the problem with each line that gives none."""
    data = path.read_bytes()
    if data.startswith(WORKBOOK_MAGIC):
        raise UserError(f"{path} is a workbook or a document, not CSV. Save it as CSV UTF-8.")
    rules, credits = [], []
    idle: dict[int, str] = {}
    for number, cells in _named_rows(decode(data), path):
        try:
            if credited := is_credit(cells):
                title, author = (one_line(cells[name]) for name in CREDITS)
                credits.append(Credit(number, cells["book"], title, author))
            if not cells["decision"]:
                _check_alignment(cells)
                if not credited:
                    idle[number] = "it has no decision"
            elif rule := _rule(number, cells):
                rules.append(rule)
        except ValueError as error:
            raise UserError(f"{path}, line {number}: {error}.") from error
    return rules, credits, idle


def is_credit(cells: Mapping[str, str]) -> bool:
    """Whether a line sets a title or an author. On a line for part of a book, they are notes."""
    return [name for name in TARGETS if cells.get(name)] == ["book"] and any(
        map(cells.get, CREDITS)
    )


def _named_rows(text: str, path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows under the header, by column name."""
    if is_blank(text):
        return
    table = read_table(text, path)
    for number, row in table.rows:
        cells = {name: row[at] if at < len(row) else "" for name, at in table.columns.items()}
        if any(row) and row != table.header.cells and not Table.is_comment(row):
            yield number, dict.fromkeys(_COLUMN_OF.values(), "") | cells


def _find_header(text: str, path: Path) -> Header:
    """The first row that names the columns."""
    for header in possible_headers(text):
        found = {_COLUMN_OF.get(plain_words(cell)) for cell in header.cells}
        credits = "book" in found and found.intersection(CREDITS)
        if credits or ("decision" in found and found.intersection(TARGETS)):
            return replace(header, cells=[_cell(cell) for cell in header.cells])
    raise UserError(
        f"{path} has no header row with a `decision` column and one of `id`, `book` or `chapter`. "
        "Start it with the line: book,chapter,pages,id,decision"
    )


def _columns(header: list[str], path: Path) -> dict[str, int]:
    titles = [plain_words(cell) for cell in header]
    columns: dict[str, int] = {}
    for at, title in enumerate(titles):
        if name := _COLUMN_OF.get(title):
            if name in columns:
                first = header[columns[name]]
                raise UserError(
                    f"{path}: the columns `{first}` and `{header[at]}` both mean `{name}`. "
                    "Delete or rename one."
                )
            columns[name] = at
    # With its `pages` column ignored, a line would drop the whole book.
    missing = [name for name in (*TARGETS, "decision") if name not in columns]
    for cell, title in zip(header, titles, strict=True):
        for word in title.split() if title not in (*_COLUMN_OF, *COLUMNS) else ():
            if near := difflib.get_close_matches(word, missing, 1, 0.75):
                raise UserError(
                    f"{path}: the column `{cell}` is not known. Did you mean `{near[0]}`? "
                    "If it holds your own notes, call it `note`."
                )
    return columns


def _cell(text: str) -> str:
    return unguarded(text.strip().strip("\u200b\ufeff"))


def meaning(cell: str) -> Decision | Literal["first"] | None:
    return cast(Decision | Literal["first"] | None, _DECISION_OF.get(plain_words(cell)))


def _check_alignment(cells: dict[str, str]) -> None:
    for name in (*TARGETS, *CREDITS):
        if cells[name].casefold() in ("keep", "drop"):
            raise ValueError(
                f"`{cells[name]}` stands in the `{name}` column. "
                "Give the line one cell for each column of the header, empty ones too"
            )


def _rule(number: int, cells: dict[str, str]) -> Rule | None:
    decision = meaning(cells["decision"])
    if decision is None:
        raise ValueError(
            f"the decision is `{cells['decision'][:40]}`. Write keep, drop or study first, "
            "and put quotes around any cell that holds the separator"
        )
    if cells["id"]:
        # In a copy of the report, only the rows that the user changed are the user's.
        if AUTOMATIC.get(decision) == cells["automatic"].casefold():
            return None
        passage = plain_words(cells["id"])
        if decision == "drop" and whole_id(passage) != passage:
            return None  # Repeats and debris are dropped already.
        return Rule(number, decision, whole_id(passage), cells["book"], trace=_excerpt(cells))
    if not cells["book"] and (cells["pages"] or cells["line"] or not cells["chapter"]):
        raise ValueError("it names no book. Fill in `book`, or `id` for one passage")
    pages, lines = _ranges(cells["pages"], "pages"), _ranges(cells["line"], "line")
    return Rule(number, decision, "", cells["book"], cells["chapter"], pages, lines)


def _excerpt(cells: dict[str, str]) -> Trace | None:
    """A row of the report says how its passage starts, and how long it is."""
    chars, page = (
        int(cell) if cell.isdecimal() else 0 for cell in (cells["chars"], cells["pages"])
    )
    return Trace(cells["excerpt"], chars, page or None) if cells["excerpt"] and chars else None


def _ranges(cell: str, column: str) -> tuple[range, ...]:
    text = re.sub(r"\b(pages?|pp?|lines?)\.?\s*(?=\d)", "", cell.casefold().lstrip("'"))
    if re.fullmatch(r"\d{1,3},\d{3}", text):
        raise ValueError(
            f"`{column}` is `{cell}`, which can be one number or two. "
            f"Write {text.replace(',', '')} or {text.replace(',', ' and ')}"
        )
    found = []
    for part in filter(None, map(str.strip, re.split(r"[,;]|\band\b", text))):
        match = _RANGE.fullmatch(part)
        first = int(match[1]) if match else 0
        last = int(match[3] or sys.maxsize - 1) if match and match[2] else first
        if not 0 < first <= last:
            raise ValueError(
                f"`{column}` is `{cell}`. Write numbers from 1, such as 12, 12-15 or 3, 7-9. "
                "If a spreadsheet made a date of your range, write it as 3 to 5"
            )
        found.append(range(first, last + 1))
    return tuple(found)
