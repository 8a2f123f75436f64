"""The line with which a shop marks a copy as one buyer's. It must never reach a model."""

import re
from collections import Counter
from dataclasses import replace

from shelftune.extract.book import Book
from shelftune.extract.wordlists import wordlist
from shelftune.progress import counted

LONGEST = 250
EMAIL = re.compile(r"\w@[\w-]+\.\w")
WORDING = re.compile(
    rf"^\W*(?:\S+ ){{0,5}}?(?:{'|'.join(wordlist('stamps'))}):? ?(?-i:[^\sa-z]|\S+@)", re.IGNORECASE
)
"""Near the start of a line, and before a name, a number or an address."""


def stamp_key(line: str) -> str:
    """The same for each copy of a stamp, which may count the pages or give the time."""
    return re.sub(r"\d+", "0", line) if len(line) < LONGEST and WORDING.match(line) else line


def stamp_note(count: int) -> list[str]:
    """It does not quote the stamp, as reports are passed on."""
    return [f"A stamp or a buyer's name was removed in {counted(count, 'place')}."] if count else []


def remove_stamps(book: Book) -> None:
    """In any format: such wording on a line of its own that recurs, or gives an e-mail address."""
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
