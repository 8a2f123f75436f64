"""Undoing hard line wraps, in PDFs and plain text."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from shelftune.extract.prose.cleaning import UNSPACED

BULLET = re.compile(
    r"[•◦▪■□●○‣⁃▶►▸➢✓\uf0a7\uf0b7]\s*|(?:[-–*+·]|\(?(?:\d{1,3}|[a-z]|[ivx]+)[.)])\s+"
)
SENTENCE_END = re.compile(r"[.!?:。！？؟][\"'”’»)\]_]*(?:\[\d+\])?$")
LEADER = re.compile(r"(?:\. ?){4}")

_UNSPACED = re.compile(f"[{UNSPACED}]")
_BROKEN = re.compile(r"(\w+)[-‐\xad]$")
_WORD = re.compile(r"\w+")
_IN_A_PATH = re.compile(r"\w[._]\w|/|[\"”>]")
_FOLDER = re.compile(r"(?:sub)?(?:director(?:y|ies)|folders?|tree)\b(?![./]\w)")
_PUNCTUATION = ".,;:!?()[]\"'“”‘’«»_*"
# As in "pre- and post-war".
_AFTER_HANGING_HYPHEN = {"and", "or", "und", "oder"}


class Unwrapper:
    """Joins lines. The book's own spelling decides whether a hyphen at a line's end is real."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines

    def join(self, lines: Sequence[str]) -> str:
        """Join lines that have no white space at their ends. Empty lines are skipped."""
        lines = [line for line in lines if line]
        parts = lines[:1]
        for line in lines[1:]:
            before = parts[-1]
            end = before[-1]
            if end in "-‐\xad" and (broken := self._broken_word(before, line)):
                if end == "\xad" or self._is_one_word(*broken):
                    parts[-1] = before[:-1]
                elif broken[1] in _AFTER_HANGING_HYPHEN:
                    parts.append(" ")
            elif end in "–—/" and self._runs_on(before, line):
                pass
            elif end.isascii() or not (_UNSPACED.match(end) and _UNSPACED.match(line)):
                parts.append(" ")
            parts.append(line)
        return "".join(parts)

    def is_word(self, text: str) -> bool:
        """Whether the book has this word more than once."""
        return self._words[text.lower().strip(_PUNCTUATION)] > 1

    def _runs_on(self, before: str, after: str) -> bool:
        """Whether a dash or a slash at a line's end has no space after it: 1815–17, /etc/fstab."""
        head, tail = before.rpartition(" ")[2], after.partition(" ")[0]
        if len(head) == 1 or tail in _AFTER_HANGING_HYPHEN:
            return False
        if head[-1] != "/":
            return True
        if not _WORD.match(tail) or tail.startswith(head) or _FOLDER.match(tail):
            return False
        # A path or a link may also end with its slash, and an ordinary word follow.
        return (
            (head.count("/") == 1 and head[0] != "/" and self._words[head.lower()] < 2)
            or head.endswith("://")
            or _IN_A_PATH.search(tail) is not None
            or (head + tail).lower().strip(_PUNCTUATION) in self._words
        )

    @staticmethod
    def _broken_word(before: str, after: str) -> tuple[str, str] | None:
        head, tail = _BROKEN.search(before[-40:]), _WORD.match(after)
        return (head[1], tail[0]) if head and tail else None

    def _is_one_word(self, head: str, tail: str) -> bool:
        whole = self._words[(head + tail).lower()]
        hyphenated = self._words[f"{head}-{tail}".lower()]
        if whole or hyphenated:
            return whole >= hyphenated
        if tail in _AFTER_HANGING_HYPHEN or not (head + tail).isalpha():
            return False
        if tail[0].isupper() and not head.isupper():
            return False
        # The broken word's own tail is counted once.
        if self._words[tail.lower()] > 1 and len(tail) > 3 and head.lower() in self._prefixes:
            return False
        return self._hyphenates

    @cached_property
    def _words(self) -> Counter[str]:
        words: Counter[str] = Counter()
        for word, count in Counter(" ".join(self._lines).lower().split()).items():
            words[word.strip(_PUNCTUATION)] += count
        return words

    @cached_property
    def _prefixes(self) -> set[str]:
        """The first parts of this book's hyphenated words: self-, well-, non-."""
        return {word.partition("-")[0] for word in self._words if "-" in word[:-1]}

    @cached_property
    def _hyphenates(self) -> bool:
        """False for a book that breaks lines only at real hyphens, as typed text does."""
        breaks = split = 0
        for before, after in pairwise(self._lines):
            if before.endswith(("-", "‐")) and (broken := self._broken_word(before, after)):
                head, tail = (part.lower() for part in broken)
                breaks += 1
                split += head + tail in self._words or head not in self._words
        return split >= 0.4 * breaks
