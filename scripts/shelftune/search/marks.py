"""The marks in a reply, such as [1], which name the source of a claim."""

import re
from dataclasses import dataclass

_BRACKET = r"\[\d{1,3}(?: ?[,–-] ?\d{1,3})*]"
_RUN = re.compile(rf"(?<! )( *)({_BRACKET}(?:,? ?{_BRACKET})*)")
_UNFINISHED = re.compile(r"(?<! )(?: *\[[\d\[\], –-]*| +)\Z")
_INDENTED_CODE = re.compile(r"(?:\t| {4})\s*(?![-*+] |\d+[.)] )\S")
# A name, a call or a subscript that touches the bracket, or an operator before it.
_CODE_BEFORE = re.compile(r"(?:\w|\w\([^()]*\)|\w\(|[\[\]]|= ?)\Z")
_NAME_OR_NUMBER_BEFORE = re.compile(r"(?<![\w.])(?:[A-Z][a-z]{3,}|\d+)\Z")
_WORD_BEFORE = re.compile(r"(?<![\w.])[a-z]{4,}\Z")
_DATA_BEFORE = re.compile(r"(?::|\b(?:is|are|be|in|on|of|to|list|array|interval|range)) \Z")


@dataclass(frozen=True)
class Piece:
    text: str
    is_mark: bool = False


class Marks:
    """Reads a reply as it is streamed, and removes each mark that names none of `count` sources.

    Brackets in code stay. So do those that the reply copies from `quoted`, such as a footnote's.
    """

    def __init__(self, count: int, quoted: str = "") -> None:
        self._valid, self._quoted = range(1, count + 1), " ".join(quoted.split())
        self._read = self._held = ""

    def feed(self, text: str, last: bool = False) -> list[Piece]:
        """What may be the start of a mark is held back until the next call, unless `last`."""
        text = self._held + text
        unfinished = None if last else _UNFINISHED.search(text)
        stop = unfinished.start() if unfinished else len(text)
        text, self._held = text[:stop], text[stop:]
        pieces, done = [], 0
        for run in _RUN.finditer(text):
            if self._is_mark(self._read + text[: run.start(2)], run[2]):
                kept = self._kept(run[2])
                pieces += [Piece(text[done : run.start(2 if kept else 1)]), Piece(kept, True)]
                done = run.end()
        self._read += text
        return [piece for piece in [*pieces, Piece(text[done:])] if piece.text]

    def _kept(self, run: str) -> str:
        numbers = [int(number) for number in re.findall(r"\d+", run)]
        valid = [number for number in numbers if number in self._valid]
        return run if valid == numbers else "".join(f"[{number}]" for number in valid)

    def _is_mark(self, before: str, run: str) -> bool:
        line = before.rpartition("\n")[2]
        if before.count("```") % 2 or line.count("`") % 2 or _INDENTED_CODE.match(line):
            return False
        first = run[: run.index("]") + 1]
        last_words = re.sub(r"\s+", " ", line)[-12:].lstrip("\"“'‘>* ")
        if last_words and last_words + first in self._quoted:
            return False
        if not first[1:-1].isdigit():  # Several numbers may be a list or an interval.
            is_data = first.startswith("[0") or first in self._quoted or _DATA_BEFORE.search(line)
            if is_data or not self._valid:
                return False
        if _WORD_BEFORE.search(line):  # This may be a variable, so nothing is removed after it.
            return self._kept(run) == run
        return bool(_NAME_OR_NUMBER_BEFORE.search(line)) or not _CODE_BEFORE.search(line)


def without_marks(reply: str, count: int) -> str:
    """The reply's words alone, where its marks named up to `count` sources."""
    pieces = Marks(count).feed(reply, last=True)
    text = ""
    for piece in pieces:
        text = text.rstrip(" ") if piece.is_mark else text + piece.text
    return text
