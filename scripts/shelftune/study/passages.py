"""A book's rows as passages that hold all of its text: prose, tables, formulas and commands."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from shelftune.models.chat.rows import Row
from shelftune.runtime.files import digest
from shelftune.study.words import MARKS, is_content, stems, word_set, words
from shelftune.text.sentences import pieces, split_sentences

PASSAGE_CHARS = 900
FACT_CHARS = 400
CODE_CHARS = 1200
HEADING = re.compile(r"#{1,6} +(?:(?:Chapter|Section|Part) +\w+[.:]? +|[\d.]+ +)?(.*)", re.I)
BLOCK = re.compile(r"^```.*?(?:^```|\Z)|\S.*?(?=\n\n|\n```|\Z)", re.DOTALL | re.MULTILINE)
RULE = re.compile(r"[\s|:-]+")
BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")


@dataclass(frozen=True)
class Fact:
    """A sentence, or a piece of code, that questions are asked about."""

    text: str
    topic: str
    """The heading, or for a sentence that refers back, the sentence that it refers to."""
    refers_back: bool = False

    @property
    def answer(self) -> str:
        """Alone, "He called it a heresy" does not say who did."""
        return f"{self.topic} {self.text}" if self.refers_back else self.text


@dataclass(frozen=True)
class StudyPassage:
    row: str
    heading: str
    text: str
    facts: tuple[Fact, ...]
    is_code: bool = False
    headings: tuple[str, ...] = ()
    """The headings above the passage, outermost first."""
    first: bool = False
    """Whether curation marks the passage to be studied first."""

    @property
    def id(self) -> str:
        return digest(self.text, [(fact.text, fact.topic) for fact in self.facts])

    @property
    def source(self) -> str:
        """All the text that an answer may draw on."""
        return "\n".join(dict.fromkeys([*(fact.topic for fact in self.facts), self.text]))

    @property
    def shown(self) -> str:
        """What a teacher reads: the text, after any earlier sentence that it refers back to."""
        before = (f.topic for f in self.facts if f.topic not in self.heading + self.text)
        return "\n".join([*dict.fromkeys(before), self.text])


@dataclass(frozen=True)
class _Piece:
    """A sentence, table row or listing that is not cut further."""

    row: str
    headings: tuple[str, ...]
    text: str
    facts: tuple[Fact, ...]
    joint: str = "\n"
    """The whitespace between this piece and the one before."""


def bears_fact(sentence: str) -> bool:
    """Whether this is a statement in words, and not a question, a lead-in or bare symbols."""
    found = words(sentence)
    letters = sum(character.isalpha() or character in MARKS for character in sentence)
    stated = not sentence.endswith(("?", "？", "؟", ":"))
    return (
        stated
        and len(found) >= 4
        and sum(map(is_content, found)) >= 2
        and letters >= len(sentence) / 2
    )


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip().strip("|").split("|")]


def _table_rows(lines: list[str]) -> Iterator[str]:
    """Each row is written with its column names, so that it stands alone."""
    header, *rows = map(_cells, lines)
    for cells in rows:
        named = zip(header + [""] * len(cells), cells, strict=False)
        text = "; ".join(f"{name}: {cell}" if name else cell for name, cell in named if cell)
        yield from pieces(text, 2 * FACT_CHARS)


def _listings(block: str) -> Iterator[str]:
    opening, _, code = block.removesuffix("```").rstrip().partition("\n")
    lines = code.splitlines()
    size = max(1, len(lines) * CODE_CHARS // 2 // max(len(code), 1))
    for first in range(0, len(lines), size):
        yield "\n".join([opening, *lines[first : first + size], "```"])


def _prose(block: str, heading: str, lead_in: str) -> Iterator[tuple[str, list[Fact]]]:
    sentences = [
        piece
        for line in block.splitlines()
        for sentence in split_sentences(BULLET.sub("", line))
        for piece in pieces(sentence, FACT_CHARS)
    ]
    facts, antecedent = {}, ""
    for sentence in sentences:
        refers_back = bool(set(words(sentence)[:1]) & word_set("pointers"))
        if bears_fact(sentence):
            topic = antecedent if refers_back else ""
            facts[sentence] = [Fact(sentence, topic or heading, refers_back=bool(topic))]
        elif re.search("[=≈≠≤≥]", sentence):
            facts[sentence] = [Fact(sentence, lead_in)]
        antecedent = antecedent if refers_back else sentence
    return ((sentence, facts.get(sentence, [])) for sentence in sentences)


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
            headings, joint = tuple(levels.values()), "\n"
            lines = [line for line in block.splitlines() if not RULE.fullmatch(line)]
            if block.startswith("```"):
                found = [(text, [Fact(text, lead_in)]) for text in _listings(block)]
            elif len(lines) > 1 and all("|" in line for line in lines):
                found = [(text, [Fact(text, lead_in)]) for text in _table_rows(lines)]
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
    """Group pieces into runs of similar length, which end with a paragraph where possible."""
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


def _code_passages(rows: Iterable[Row]) -> Iterator[StudyPassage]:
    for row in rows:
        if "text" not in row and row.get("kind") == "code":
            asked, code = (entry["content"] for entry in row["messages"][-2:])
            if len(code) <= CODE_CHARS:
                yield StudyPassage(row["id"], "", code, (Fact(code, asked),), is_code=True)


def book_passages(rows: Iterable[Row]) -> list[StudyPassage]:
    """The user's own conversations give no passages, because they are trained as they are."""
    rows = list(rows)
    found = list(_code_passages(rows))
    prose = _pieces(row for row in rows if "text" in row)
    for (row, headings), section in groupby(prose, lambda piece: (piece.row, piece.headings)):
        for run in _even_runs(list(section)):
            text = "".join(piece.joint + piece.text for piece in run).strip()
            facts = tuple(dict.fromkeys(fact for piece in run for fact in piece.facts))
            heading = ": ".join(dict.fromkeys(headings[:1] + headings[-1:]))
            found.append(StudyPassage(row, heading, text, facts, headings=headings))
    first = {row["id"] for row in rows if row.get("first")}
    return [replace(passage, first=passage.row in first) for passage in found]
