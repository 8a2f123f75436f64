"""Splitting source code at its definitions: Python by its syntax, the rest by their layout."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from shelftune.extract.prose.cleaning import indent

LONGEST = 2400
"""In characters. A longer class is split into its members."""

_KEYWORDS = (
    "class|struct|enum|union|interface|trait|impl|module|defmodule|namespace|object|protocol|record"
    "|extension|type|function|func|fun|fn|def|defp|sub|macro|procedure|table|view"
)
_NAMED = [
    re.compile(r"func\s+\([^)]*\)\s*(?P<name>\w+)"),
    re.compile(
        r"(?:\w+\s+){0,3}(?P<name>[\w.$]+)\s*(?::[^=]{1,80})?(?:=|<-)\s*(?:async\s*)?(?:function\b|\(.*=>|\w+\s*=>)"
    ),
    re.compile(
        rf"(?i:(?:\w+(?:\(\w+\))?\s+){{0,4}}(?:{_KEYWORDS}))(?:<[^>]*>|\*)?\s+(?P<name>[\w$]+(?:(?:\.|::?|-)\w+)*)"
    ),
    re.compile(r"(?:[\w:<>\[\],?]+[\s*&]+){0,6}(?P<name>~?[\w:]+)\s*\((?!.*;\s*$)"),
]
_STATEMENT = re.compile(
    r"(?:if|else|for|foreach|while|switch|return|catch|import|from|use|using|package|require|var|const|new|await|throw)\b\s*[^\w\s]|(?:import|from|use|using|return|else)\s"
)
_COMMENT = re.compile(r"//+!?|/\*+|\*+/|\*(?=\s|$)|#+'?(?=\s|$)|--+(?=\s|$)")
_ATTRIBUTE = re.compile(r"@\w|#\[|\[[A-Z]\w*[\](]|template\s*<")
_CLOSER = re.compile(r"[{})\]]|(?:end|fi|done|esac|where|rescue|ensure)\b")


@dataclass(frozen=True, slots=True)
class CodeDefinition:
    """A function or class with the comments above it: lines `start` to `end`, counted from 0."""

    name: str
    start: int
    end: int
    doc: str = ""


def definitions_of(lines: Sequence[str], language: str) -> list[CodeDefinition]:
    """The file's functions and classes, in order. No two overlap."""
    if language == "python":
        try:
            with warnings.catch_warnings(action="ignore"):
                return list(_by_syntax(ast.parse("\n".join(lines)).body, lines, ""))
        except (SyntaxError, ValueError, RecursionError):
            pass  # Python 2, or newer than this interpreter.
    return list(_by_layout(lines, 0, len(lines), ""))


def _is_long(lines: Sequence[str]) -> bool:
    return sum(map(len, lines)) > LONGEST


def _by_syntax(
    body: Sequence[ast.stmt], lines: Sequence[str], owner: str
) -> Iterator[CodeDefinition]:
    for node in body:
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            continue
        start = min(part.lineno for part in [node, *node.decorator_list]) - 1
        while start and lines[start - 1].startswith(" " * node.col_offset + "#"):
            start -= 1
        end, name = node.end_lineno or node.lineno, owner + node.name
        members = []
        if isinstance(node, ast.ClassDef) and _is_long(lines[start:end]):
            members = list(_by_syntax(node.body, lines, f"{name}."))
        yield CodeDefinition(
            name, start, members[0].start if members else end, ast.get_docstring(node) or ""
        )
        yield from members


def _name_in(line: str) -> str | None:
    text = line.strip()[:300]
    if _STATEMENT.match(text) or _COMMENT.match(text):
        return None
    return next((found["name"] for pattern in _NAMED if (found := pattern.match(text))), None)


def _by_layout(lines: Sequence[str], at: int, stop: int, owner: str) -> Iterator[CodeDefinition]:
    """A definition runs while lines are indented further than its first, or close a bracket."""
    floor = at
    while at < stop:
        name = _name_in(lines[at])
        end = _end_of(lines, at, stop) if name else at + 1
        if name and (end > at + 1 or lines[at].rstrip().endswith("}") or "=>" in lines[at]):
            start = _preamble_start(lines, at, floor)
            members = []
            if _is_long(lines[start:end]) and "(" not in lines[at] and owner.count(".") < 3:
                members = list(_by_layout(lines, at + 1, end - 1, f"{owner}{name}."))
            doc = _comment_text(lines[start:at])
            yield CodeDefinition(owner + name, start, members[0].start if members else end, doc)
            yield from members
            floor = end
        at = end


def _end_of(lines: Sequence[str], start: int, stop: int) -> int:
    depth, end = indent(lines[start]), start + 1
    for at in range(start + 1, stop):
        line = lines[at]
        text = line.strip()
        # A preprocessor line or a label stands at the margin wherever it belongs.
        if not text or (indent(line) <= depth and re.match(r"#[a-z]|\w+:$", text)):
            continue
        if indent(line) < depth or (indent(line) == depth and not _CLOSER.match(text)):
            break
        end = at + 1
    return end


def _preamble_start(lines: Sequence[str], start: int, floor: int) -> int:
    """The first of the comments and attributes that stand directly above line `start`."""
    while start > floor:
        text = lines[start - 1].strip()
        if text.endswith("*/") and "/*" not in text:
            start = next((at for at in range(start - 1, floor, -1) if "/*" in lines[at]), floor)
        elif _COMMENT.match(text) or _ATTRIBUTE.match(text):
            start -= 1
        else:
            break
    return start


def _comment_text(lines: Sequence[str]) -> str:
    said = []
    inside = False
    for line in map(str.strip, lines):
        mark = _COMMENT.match(line)
        if mark or inside:
            said.append(line[mark.end() if mark else 0 :].removesuffix("*/").strip())
        inside = (inside or line.startswith("/*")) and not line.endswith("*/")
    return "\n".join(said).strip()
