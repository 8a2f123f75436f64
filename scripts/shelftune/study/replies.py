"""Reading the free-form reply of a teacher that writes its own answers."""

import re
from functools import cache
from typing import NamedTuple

from shelftune.study.passages import BULLET
from shelftune.study.teachers.prompt import CutOff
from shelftune.study.words import listed
from shelftune.text.sentences import split_sentences

PATTERNS = "written_patterns.yaml"
_MARK = r"[ \t*#>-]*(?:\d+[.)])?[ \t*]*"
_COLON = r"[ \d*]*[:：][ \t*]*"
_BOLD = re.compile(r"(?<![\w*])\*\*(?=\S)([^*\n]+)\*\*(?!\w)")
# Thai and Lao end a sentence with no mark.
_OPEN_END = re.compile(r"[^\W\u0e00-\u0eff]$|[,:，\u0900-\u0963]$")


class Statement(NamedTuple):
    """An answer with its question, or a piece of text."""

    text: str
    question: str = ""


@cache
def pattern(name: str) -> re.Pattern[str]:
    return re.compile(listed(name, PATTERNS), re.IGNORECASE | re.VERBOSE)


@cache
def _labels() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Where a question starts, and where its answer does. A question may lack its label."""
    question, answer = (
        f"(?:{listed(name, PATTERNS).replace(' ', '')}){_COLON}"
        for name in ("question_label", "answer_label")
    )
    unlabelled = rf"(?!{_MARK}{answer})(?=.*[?？؟]\**\s+{_MARK}{answer})"
    return (
        re.compile(rf"^{_MARK}(?:{question}|{unlabelled})", re.MULTILINE),
        re.compile(rf"(?:\n{_MARK}|(?<=[?？؟.。])[ \t*]*){answer}"),
    )


def _without_asides(text: str) -> str:
    plain = pattern("aside").sub("", text).strip()
    return plain[:1].upper() + plain[1:] if plain[:8] != text.strip()[:8] else plain


def _exchanges(reply: str) -> list[Statement]:
    """A question with no answer gives a statement with no text."""
    question_start, answer_start = _labels()
    found = []
    for block in question_start.split(reply)[1:]:
        question, answer, *_ = *answer_start.split(block, maxsplit=1), ""
        found.append(Statement(_without_asides(answer), _without_asides(question.strip("* \n"))))
    return found if any(statement.text for statement in found) else []


def _pieces(reply: str, kind: str) -> list[str]:
    """A rewrite's sentences, or a list's items. Lead-ins and headings state nothing."""
    lines = [line for line in reply.splitlines() if not line.startswith(("#", "```"))]
    if kind != "rewrite" and any(map(BULLET.match, lines)):
        lines = list(filter(BULLET.match, lines))
    items = [BULLET.sub("", line).strip() for line in lines]
    if kind == "rewrite":
        return [sentence for item in items for sentence in split_sentences(item)]
    return [item for item in items if item and not item.endswith((":", "："))]


def _stops_short(found: list[Statement]) -> bool:
    """A server may not say that it cut a reply off. Then only the last sentence lacks its end."""
    *others, last = (statement.text.rpartition("\n")[2] for statement in found)
    if BULLET.match(last) or not _OPEN_END.search(last):
        return False
    return not any(map(_OPEN_END.search, others)) and (bool(others) or len(last.split()) > 2)


def read_reply(reply: str, kind: str) -> tuple[list[Statement], list[Statement]]:
    """The whole statements, and the last one apart if it was cut off.

    Questions with answers are read as such, whichever `kind` of row was asked for.
    """
    lines = _BOLD.sub(r"\1", reply).splitlines()
    text = "\n".join(line.rstrip() for line in lines if not pattern("chatter").search(line)).strip()
    if text.startswith("```"):
        text = text.partition("\n")[2].removesuffix("```")
    found = _exchanges(text)
    if not found and kind != "question":
        found = [Statement(_without_asides(piece)) for piece in _pieces(text, kind)]
    if found and (isinstance(reply, CutOff) or not found[-1].text or _stops_short(found)):
        return found[:-1], found[-1:]
    return found, []
