"""The years and version numbers in a question, which a source must share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from shelftune.search.query import word_list

_YEAR = r"(?<![\w$£€.,])(?:1[0-9]|20)\d\d(?![\w%]|[.,]\d)"
_VERSION = rf"(?!{_YEAR})\d+(?:\.\d+)*(?![\w%]|[.,]\d)"
_ASKED = re.compile(
    rf"(?P<year>{_YEAR})(?= (?P<next>[a-z]+)|)|(?P<name>[^\W\d_]+) v?(?P<version>{_VERSION})"
)


@dataclass(frozen=True)
class Number:
    value: str
    name: str = ""
    """What it is a version of. Empty for a year."""

    def agrees(self, *texts: str) -> int:
        """1 if the first text with such a number has this one, -1 if only others, and else 0."""
        bare = rf"(?<![\d.]){re.escape(self.value)}(?!\d)"
        own, any_ = bare, _YEAR
        if self.name:
            own = rf"\b(?:{self.name} (?:\S+ )?v?|version ){bare}"
            any_ = rf"\b{self.name} (?:\S+ )?v?{_VERSION}"
        for text in texts:
            if re.search(own, text, re.IGNORECASE):
                return 1
            if re.search(any_, text, re.IGNORECASE):
                return -1
        return int(any(re.search(bare, text) for text in texts))


def numbers_in(question: str) -> list[Number]:
    found, common = [], word_list("common")
    for match in _ASKED.finditer(question):
        name, version, following = match["name"], match["version"], match["next"] or ""
        # "2000 shares" is no year, and "at 2.5" is no version.
        if not version and (following in common or not following.endswith("s")):
            found.append(Number(match["year"]))
        elif version and name.lower() not in common and ("." in version or not name.islower()):
            found.append(Number(version, name))
    return found


def renumbered(earlier: Sequence[str], follow_up: str) -> str:
    """The earlier questions, joined, with the follow-up's year or version, as in "And in 2.1?"."""
    text = f"{renumbered(earlier[:-1], earlier[-1])} {earlier[-1]}".strip() if earlier else ""
    for number in numbers_in(text):
        # A whole number before a word is a count, as in "Give me 3 examples".
        if own := re.search(rf"\b(?!\d+ \w){_VERSION}" if number.name else _YEAR, follow_up):
            text = re.sub(rf"(?<![\d.]){re.escape(number.value)}(?!\d)", own[0], text)
    return text
