"""Writing decisions into the curation file's text, and leaving every other line as it is."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from shelftune.extract.matter.wordlists import plain_words
from shelftune.select.curation.table import FIRST, Table, is_blank, is_credit, meaning, read_table
from shelftune.select.passage import whole_id
from shelftune.select.report import COLUMNS, STUDY_FIRST, text_cell, unguarded

FRESH = "id,book,chapter,pages,decision\n"
WORDS = {"keep": "keep", "drop": "drop", FIRST: STUDY_FIRST}


class Target(NamedTuple):
    """A book, a chapter of it or a passage, in cells that no spreadsheet runs as a formula."""

    book: str
    chapter: str = ""
    id: str = ""
    first: bool = False
    """Whether the line says `study first`, which can stand beside a line that keeps."""


@dataclass(frozen=True)
class CurationLine:
    book: str
    decision: Literal["keep", "drop", "first", "not first", "automatic"]
    """"not first" and "automatic" remove a line."""
    chapter: str = ""
    id: str = ""

    @property
    def target(self) -> Target:
        cells = (text_cell(unguarded(cell)) for cell in (self.book, self.chapter, self.id))
        book, chapter, passage = cells
        return Target(book, chapter, whole_id(passage), self.decision.endswith(FIRST))


def _target_of(
    row: Sequence[str], columns: Mapping[str, int], aliases: Mapping[str, str]
) -> Target | None:
    """None for a comment, and for a line that the page could not have written."""
    cells = {name: row[at] for name, at in columns.items() if at < len(row)}
    decision = meaning(cells.get("decision", ""))
    if not decision or Table.is_comment(row):
        return None
    book, chapter = (text_cell(cells.get(name, "")) for name in ("book", "chapter"))
    book = aliases.get(book, book)
    if passage := plain_words(cells.get("id", "")):
        return Target(book, "", whole_id(passage), decision == FIRST)
    if cells.get("pages") or cells.get("line"):
        return None
    return Target(book, chapter, "", decision == FIRST)


def _widened(table: Table, names: Sequence[str]) -> tuple[list[str], dict[str, int]]:
    """The header and its columns, with `names` added to the right of all cells."""
    header, columns = list(table.header.cells), dict(table.columns)
    if missing := [name for name in names if name not in columns]:
        widths = [len(row) for _, row in table.rows if not Table.is_comment(row)]
        header += [""] * (max(widths, default=0) - len(header))
        columns |= {name: at for at, name in enumerate(missing, len(header))}
        header += missing
    return header, columns


def edited(text: str, path: Path, lines: Sequence[CurationLine], aliases: Mapping[str, str]) -> str:
    """The text with these lines applied. A changed line moves to the end, since later lines win.

    `aliases` maps the file's other names for a book, such as a former one, to that in `lines`.
    """
    if is_blank(text):
        text = f"{text.rstrip()}\n{FRESH}".lstrip("\n")
    table = read_table(text, path)
    # To drop the repeats or debris of a passage, take out the line that keeps it whole.
    undone = {line for line in lines if line.decision == "drop" and whole_id(line.id) != line.id}
    wanted = {line.target: "automatic" for line in undone}
    wanted |= {line.target: line.decision for line in lines if line not in undone}
    named = [name for name in ("id", "book", "chapter") if any(getattr(t, name) for t in wanted)]
    header, columns = _widened(table, [*named, "decision"])

    def written(row: Sequence[str]) -> str:
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=table.header.delimiter).writerow(map(text_cell, row))
        return buffer.getvalue().rstrip("\r\n")

    kept = dict(enumerate(text.rstrip("\n").split("\n"), 1))
    if header != table.header.cells:
        kept[table.header.line] = written(header)
    notes = [at for at, title in enumerate(header) if plain_words(title) not in COLUMNS]
    notes = [at for at in notes if at not in columns.values()]
    earlier: dict[Target, list[str]] = {}
    ends = [number for number, _ in table.rows[1:]] + [len(kept) + 1]
    for (number, row), end in zip(table.rows, ends, strict=False):
        if row == table.header.cells:  # Files that were joined repeat it.
            kept[number] = kept[table.header.line]
        elif (target := _target_of(row, table.columns, aliases)) in wanted:
            row = row + [""] * (len(header) - len(row))
            for spanned in range(number, end):
                kept.pop(spanned, None)
            moves = wanted[target] in WORDS and target not in earlier
            if moves:
                earlier[target] = row
            elif is_credit({name: row[at] for name, at in columns.items()}):
                row[columns["decision"]] = ""  # The book keeps its title and author.
                kept[number] = written(row)
            elif any(row[at] for at in notes) or any(row[len(header) :]):
                kept[number] = f"# {written(row)}".replace('"', "'")
    added = []
    for target, decision in wanted.items():
        if decision in WORDS:
            row = earlier.get(target, [""] * len(header))
            # A row that agrees with its `automatic` cell would be ignored.
            cells = {"decision": WORDS[decision], "automatic": ""}
            cells |= {name: cell for name in named if (cell := getattr(target, name))}
            for name in cells.keys() & columns:
                row[columns[name]] = cells[name]
            added.append(written(row))
    return "\n".join([*(line for _, line in sorted(kept.items())), *added, ""])
