"""Removing the line with which a shop marks a buyer's copy, so that no model learns it."""

import re
from collections import Counter
from dataclasses import replace

from shelftune.extract.book import Book
from shelftune.extract.wordlists import wordlist
from shelftune.runtime.progress import counted

LONGEST = 250
EMAIL = re.compile(r"\w@[\w-]+\.\w")
WORDING = re.compile(
    rf"^\W*(?:\S+ ){{0,5}}?(?:{'|'.join(wordlist('stamps'))}):? ?(?-i:[^\sa-z]|\S+@)", re.IGNORECASE
)
"""Near the start of a line, and before a name, a number or an address."""


def stamp_key(line: str) -> str:
    """A key that all copies of a stamp share, even if they give the page number or the time."""
    return re.sub(r"\d+", "0", line) if len(line) < LONGEST and WORDING.match(line) else line


def stamp_note(count: int) -> list[str]:
    """The note does not quote the stamp, because people pass reports around."""
    return [f"A stamp or a buyer's name was removed in {counted(count, 'place')}."] if count else []


def remove_stamps(book: Book) -> None:
    """Remove each line with a shop's wording that recurs, or that gives an e-mail address."""
    found = [
        line
        for block in book.blocks
        if block.kind != "code" and len(block.text) < 2 * LONGEST
        for line in block.text.split("\n")
        if len(line) < LONGEST and WORDING.match(line)
    ]
    counts = Counter(map(stamp_key, found))
    stamps = {line for line in found if counts[stamp_key(line)] > 2 or EMAIL.search(line)}
    if not stamps:
        return
    # The lines of a postal address recur with it.
    whole = Counter(b.text for b in book.blocks if not stamps.isdisjoint(b.text.split("\n")))
    kept = []
    for block in book.blocks:
        if block.text not in whole:
            kept.append(block)
        elif whole[block.text] == 1:
            rest = "\n".join(line for line in block.text.split("\n") if line not in stamps)
            kept += [replace(block, text=rest)] if rest else []
    book.blocks = kept
    book.notes += stamp_note(whole.total())
