"""Checks on a reader's output, which warn when text may be lost or misread."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from shelftune.extract.book import WARNING, Book
from shelftune.runtime.progress import counted

LOST = "[?]"
"""Stands for characters that could not be decoded. Without it, 1?94 would read 194."""
LEAST_SHARE = 0.7
LEAST_LOSS = 200
"""A loss of fewer characters, such as a running header, gives no warning."""

_UNDECODED = re.compile("[\ue000-\uf8ff\ufffd\U000f0000-\U0010ffff]+")
_ICON_AS_BULLET = re.compile("^[\ue000-\uf8ff](?= )", re.MULTILINE)
_NOT_TEXT = re.compile(
    r"<!--.*?-->|<(script|style|title|math|svg|rt|nav|noscript|template|select)\b[^<>]*(?<!/)>"
    r""".*?</\1\s*>|<[/!?]?[a-z](?:=\s*"[^"]*"|[^<>])*>|&#?\w+;""",
    re.DOTALL | re.IGNORECASE,
)
_NOT_INK = bytes(byte for byte in range(128) if not chr(byte).isalnum()) + bytes(range(128, 192))


@dataclass(frozen=True, slots=True)
class Tally:
    """The letters and digits of one page or file, counted in the source and in the text read."""

    place: str
    went_in: int
    came_out: int


def ink(text: str) -> int:
    """How many letters and digits there are. Any character outside ASCII counts as one."""
    return len(text.encode("utf-8", "ignore").translate(None, _NOT_INK))


def ink_in_markup(text: str) -> int:
    """Count with a regex that strips the tags, so the count is independent of the parser."""
    return ink(_NOT_TEXT.sub("", text))


def listed(places: Sequence[object], most: int = 8) -> str:
    more = f" and {len(places) - most:,} more" if len(places) > most else ""
    return ", ".join(map(str, places[:most])) + more


def shortfall(tallies: Iterable[Tally]) -> list[str]:
    """Warn of the places from which much less text was read than they hold."""
    short = [
        tally
        for tally in tallies
        if tally.came_out < min(LEAST_SHARE * tally.went_in, tally.went_in - LEAST_LOSS)
    ]
    if not short:
        return []
    went_in = sum(tally.went_in for tally in short)
    share = sum(tally.came_out for tally in short) / went_in
    return [
        f"{WARNING}Only {share:.0%} of the {went_in:,} letters and digits in "
        f"{listed([tally.place for tally in short])} came out. "
        "Compare the text with the book, or use a copy in another format."
    ]


def mark_undecoded(book: Book) -> None:
    """Replace characters that could not be decoded with `LOST`, and warn of them."""
    count = 0
    pages: dict[int, None] = {}
    for index, block in enumerate(book.blocks):
        if not _UNDECODED.search(block.text):
            continue
        text = _ICON_AS_BULLET.sub("-", block.text)
        for run in _UNDECODED.finditer(text):
            count += len(run[0])
            if page := block.page_at(run.start()):
                pages[page] = None
        book.blocks[index] = replace(block, text=_UNDECODED.sub(LOST, text))
    if count:
        where = f" on {'pages' if len(pages) > 1 else 'page'} {listed([*pages])}" if pages else ""
        book.notes.append(
            f"{WARNING}{counted(count, 'character')}{where} could not be decoded. {LOST} marks "
            "each place. If they matter, use another copy."
        )
    if lines := [record.line for record in book.records if "\ufffd" in str(record.row)]:
        book.notes.append(
            f"{WARNING}Characters could not be decoded in {counted(len(lines), 'record')}, "
            f"from line {lines[0]}. Correct them, and save the file as UTF-8."
        )


def mixed_encodings(data: bytes) -> list[str]:
    """Warn of UTF-8 with a few bytes in another encoding, some of which will be misread."""
    text = data.decode("utf-8", "replace")
    stray = text.count("\ufffd") - data.count("\ufffd".encode())
    if not stray or len(text) - len(text.encode("ascii", "ignore")) < 3 * stray:
        return []
    line = text.count("\n", 0, text.index("\ufffd")) + 1
    return [
        f"{WARNING}It is UTF-8 but for {counted(stray, 'byte')}, from line {line}, so its accents "
        "and quotes may be misread. Correct that line, and save the file as UTF-8."
    ]
