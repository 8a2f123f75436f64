"""Recognising headings and titles in books whose markup does not name them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from shelftune.extract.book import Block
from shelftune.extract.prose.wrapping import LEADER, SENTENCE_END
from shelftune.extract.wordlists import wordlist

LONGEST_TITLE = 120
LONGEST_HEADING = 90

_DIVISIONS = "|".join(wordlist("divisions"))
_NUMBER = r"\d{1,3}|(?-i:[IVXLC]+|[A-Z])|one|two|three|four|five|six|seven|eight|nine|ten"
DIVISION = re.compile(
    rf"(?:{_DIVISIONS})\s+(?:{_NUMBER})\b\.?|第\s*\w{{1,4}}\s*[章部]", re.IGNORECASE
)
"""A label such as "Chapter 3" or "PART II."."""

CAPTION = re.compile(rf"(?:{'|'.join(wordlist('captions'))})\.? ?\d", re.IGNORECASE)
NO_TITLE = re.compile(r"unknown|untitled|unbekannt|inconnu\S*|desconocido", re.IGNORECASE)

_AFTER_LABEL = re.compile(r"$|[\s:.–—-]+[^\sa-z:.–—-]")
_SECTION_NUMBER = re.compile(r"(?:\d{1,2}|[A-Z])(?:\.\d{1,2})+\.?\s+(?=[^\W\d])")
_NOT_IN_TITLES = re.compile(r"[\n=|@]|://|\s\d+$|[.!?]\s|^\w+: ")
_LABELS = set(wordlist("labels"))
_CAPITAL_WORD = re.compile(r"[^\W\d_]{4}")


def is_shouted(text: str) -> bool:
    """Whether the text is words in capitals, and not a formula or a row of abbreviations."""
    letters = sum(map(str.isupper, text))
    return text.isupper() and letters > 0.55 * len(text) and bool(_CAPITAL_WORD.search(text))


def heading_level(text: str) -> int:
    """The depth of a line that stands alone and is evidently a heading, or else 0."""
    if len(text) > LONGEST_HEADING or "\n" in text or text[-1] in ",;" or LEADER.search(text):
        return 0
    if (label := DIVISION.match(text)) and _AFTER_LABEL.match(text, label.end()):
        return 1
    if (number := _SECTION_NUMBER.match(text)) and not SENTENCE_END.search(text.rstrip("?")):
        return min(6, number[0].strip(". ").count(".") + 1)
    return int(is_shouted(text) and text[0].isalnum())


def looks_like_title(text: str) -> bool:
    """Whether the text is a short phrase. Callers decide from its context if it is a heading."""
    return (
        len(text) < 0.7 * LONGEST_HEADING
        and text[0].isalpha()
        and not text[0].islower()
        and (text[-1].isalnum() or text[-1] == ")")
        and not _NOT_IN_TITLES.search(text)
    )


def with_guessed_headings(blocks: list[Block]) -> list[Block]:
    """Guess the headings of a book that marks at most one. Other books come back unchanged."""
    if sum(block.kind == "heading" for block in blocks) > 1:
        return blocks
    guessed = list(blocks)
    for index, (block, following) in enumerate(pairwise(blocks)):
        if block.kind == "paragraph":
            opens = looks_like_title(block.text) and len(following.text) > 2 * LONGEST_HEADING
            if level := heading_level(block.text) or int(opens):
                guessed[index] = replace(block, kind="heading", level=level, guessed=True)
    return guessed


def without_label_headings(blocks: list[Block]) -> list[Block]:
    """Demote headings such as "Tip", which label a box and do not start a section."""
    # One such heading of high rank may be a chapter's.
    boxes = sum(is_box_label(block.text) for block in blocks if block.level)
    return [
        replace(block, kind="paragraph", level=0, guessed=False)
        if block.level and is_box_label(block.text) and (block.level > 2 or boxes > 1)
        else block
        for block in blocks
    ]


def is_box_label(text: str) -> bool:
    return text.lower().strip(" :!") in _LABELS


def title_from(blocks: Sequence[Block]) -> str:
    """Guess a missing title from the text. The file's name must never reach the dataset."""
    for block in blocks[:40]:
        if block.text.startswith("Title: "):
            return block.text.partition("\n")[0].removeprefix("Title: ")[:LONGEST_TITLE]
    opening = [block for block in blocks[:3] if block.kind == "heading"] or blocks
    return opening[0].text.partition("\n")[0][:LONGEST_TITLE].strip() if opening else ""
