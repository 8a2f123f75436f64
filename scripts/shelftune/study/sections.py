"""A book's rows as passages that hold all of its text: prose, tables, formulas and commands."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from shelftune.chat.rows import Row
from shelftune.sentences import pieces
from shelftune.study.passages import (
    CODE_CHARS,
    FACT_CHARS,
    HEADING,
    Fact,
    Passage,
    paragraph_facts,
    passages,
    split_sentences,
)
from shelftune.study.words import stems

PASSAGE_CHARS = 900
BLOCK = re.compile(r"^```.*?(?:^```|\Z)|\S.*?(?=\n\n|\n```|\Z)", re.DOTALL | re.MULTILINE)
RULE = re.compile(r"[\s|:-]+")


@dataclass(frozen=True)
class _Piece:
    """Text that is not cut further, and where it stands."""

    row: str
    headings: tuple[str, ...]
    text: str
    facts: tuple[Fact, ...]
    joint: str = "\n"
    """What stands between it and the piece before."""


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip().strip("|").split("|")]


def _table(block: str, topic: str) -> Iterator[tuple[str, list[Fact]]]:
    """Each row with its columns' names, so that it stands alone."""
    header, *lines = (_cells(line) for line in block.splitlines() if not RULE.fullmatch(line))
    for cells in lines:
        named = zip(header + [""] * len(cells), cells, strict=False)
        text = "; ".join(f"{name}: {cell}" if name else cell for name, cell in named if cell)
        for part in pieces(text, 2 * FACT_CHARS):
            yield part, [Fact(part, topic)]


def _commands(block: str, topic: str) -> Iterator[tuple[str, list[Fact]]]:
    opening, _, code = block.removesuffix("```").rstrip().partition("\n")
    lines = code.splitlines()
    size = max(1, len(lines) * CODE_CHARS // 2 // max(len(code), 1))
    for first in range(0, len(lines), size):
        part = "\n".join([opening, *lines[first : first + size], "```"])
        yield part, [Fact(part, topic)]


def _is_table(block: str) -> bool:
    lines = [line for line in block.splitlines() if not RULE.fullmatch(line)]
    return len(lines) > 1 and all("|" in line for line in lines)


def _prose(block: str, heading: str, lead_in: str) -> Iterator[tuple[str, list[Fact]]]:
    facts = {fact.text: fact for fact in paragraph_facts(block, heading)}
    for sentence in filter(None, split_sentences(block)):
        is_formula = sentence not in facts and bool(re.search("[=≈≠≤≥]", sentence))
        fact = Fact(sentence, lead_in) if is_formula else facts.get(sentence)
        yield sentence, [fact] if fact else []


def _pieces(rows: Iterable[Row]) -> Iterator[_Piece]:
    levels: dict[int, str] = {}
    lead_in, before = "", set[str]()
    for row in rows:
        own = set()
        for block in BLOCK.findall(row["text"]):
            if title := HEADING.fullmatch(block.strip()):
                depth = len(block) - len(block.lstrip("#"))
                levels = {d: t for d, t in levels.items() if d < depth} | {depth: title[1]}
                lead_in = title[1]
                continue
            headings = tuple(levels.values())
            joint = "\n"
            if block.startswith("```"):
                found = list(_commands(block, lead_in))
            elif _is_table(block):
                found = list(_table(block, lead_in))
            else:
                found, joint = list(_prose(block, (headings or ("",))[-1], lead_in)), " "
                lead_in = found[-1][0] if found else lead_in
            for place, (text, facts) in enumerate(found):
                own.add(text)
                if text not in before:  # Rows overlap.
                    kept = tuple(fact for fact in facts if stems(fact.text))
                    yield _Piece(row["id"], headings, text, kept, joint if place else "\n")
        before = own


def _even_runs(found: list[_Piece]) -> Iterator[list[_Piece]]:
    """Of about one length, ending with a paragraph where one ends near enough."""
    run: list[_Piece] = []
    size = 0
    for piece in found:
        most = PASSAGE_CHARS * (0.7 if piece.joint == "\n" else 1.1)
        if size + len(piece.text) > most and size > PASSAGE_CHARS / 4:
            yield run
            run, size = [], 0
        run.append(piece)
        size += len(piece.text)
    yield run


def book_passages(rows: Iterable[Row]) -> list[Passage]:
    """In the book's order. Source code is studied a definition at a time."""
    rows = list(rows)
    found = list(passages(row for row in rows if "text" not in row))
    prose = _pieces(row for row in rows if "text" in row)
    for (row, headings), section in groupby(prose, lambda piece: (piece.row, piece.headings)):
        for run in _even_runs(list(section)):
            text = "".join(piece.joint + piece.text for piece in run).strip()
            facts = tuple(dict.fromkeys(fact for piece in run for fact in piece.facts))
            heading = ": ".join(dict.fromkeys(headings[:1] + headings[-1:]))
            found.append(Passage(row, heading, text, facts, headings=headings))
    first = {row["id"] for row in rows if row.get("first")}
    return [replace(passage, first=passage.row in first) for passage in found]
