"""Whether a book adds body text to its other copies: a new sentence, or a corrected one.

Copies also differ in ways that add nothing: front and back matter, footnote marks, links,
cross-references, misread words, and the order in which a table's cells were read.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, groupby, pairwise
from typing import Literal, NamedTuple

from rapidfuzz.distance import OSA, Indel

from shelftune.extract.book import Block
from shelftune.extract.matter import find_matter
from shelftune.extract.matter.structure import read_structure
from shelftune.extract.shelf.wording import letters, sentences
from shelftune.text.sentences import UNSPACED

ANCHOR = 8
"""This many words in a row place a piece of text in the other copy."""
MOST_PLACES = 20
FEW = 3
"""An edit has this many unchanged words on each side."""
NOISY = 3
"""Two copies with this many misspellings between them were typed or scanned separately."""
NEARBY = 100
"""In words: how far a table cell may move when it is read in another order."""
GARBLED_BYTES = 100
"""Where OCR skips a line, it can leave a sentence this long that is in no other copy."""
PIECE = 20
"""Text that is laid out another way is recognised by pieces of this many bytes."""

_NOTE_MARK = re.compile(r"\[\^?\d{1,3}\]|[⁰¹²³⁴-⁹]+")
_LINK = re.compile(r"(?:https?|ftp):\s?//[!-~]*|(?:Chapter|Section|Table|Figure|page)\s\d[\d.]*")
_WORD = re.compile(rf"[{UNSPACED}]|(?:(?<!\w)[-−])?[^\W_{UNSPACED}]+(?:[.,]\d+|['’]t\b)*")
_DIGIT = re.compile(r"\d")
_NEGATION = re.compile(
    r"n['’]t\b|\b(?:not?|never|cannot|nor|neither|none|without|nicht|nie|kein\w*|ne|non"
    r"|jamais|nunca|não|не|нет)\b|[不没非未]",
    re.IGNORECASE,
)
_SENTENCE_CLOSE = re.compile(r"[.!?。！？]\W*$")
_MISREAD_DIGITS = ("38", "09", "06", "08", "56", "68", "17")
_word_key = lru_cache(maxsize=100_000)(letters)

Role = Literal["matter", "prose", "other"]
"""Headings count as matter. Tables, listings and sentences with a link count as other."""


class _Sentence(NamedTuple):
    text: str
    role: Role


class BookText:
    """A book's words and sentences, each with its `letters` as its key."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        structure = read_structure(blocks)
        self.words: list[str] = []
        self.roles: list[Role] = []
        self.sentences: dict[bytes, None] = {}
        self.body: dict[bytes, _Sentence] = {}
        for block, matter in zip(structure.blocks, find_matter(structure), strict=True):
            lines = block.text.split("\n") if block.kind == "table" else [block.text]
            for sentence in chain(*map(sentences, lines)):
                text, links = _LINK.subn("", _NOTE_MARK.sub("", sentence))
                words, key = _WORD.findall(text), letters(text.lstrip("0123456789."))
                role: Role = "matter"
                if not matter and block.kind != "heading":
                    is_prose = not links and _SENTENCE_CLOSE.search(text[-8:]) and _are_prose(words)
                    role = "prose" if is_prose else "other"
                    self.body[key] = _Sentence(text, role)
                self.words += words
                self.roles += [role] * len(words)
                self.sentences[key] = None
        self.keys = [*map(_word_key, self.words)]

    def share_in(self, other: "BookText") -> float:
        """The share of this book's body that the other book has too."""
        shared = sum(len(key) for key in self.body if key in other.sentences)
        return shared / max(1, sum(map(len, self.body)))


class _Edit(NamedTuple):
    """Words of another copy, and the book's words that stand in their place."""

    old: list[str]
    new: list[str]
    in_prose: bool
    quote: str


def added_text(book: BookText, others: Sequence[BookText], scanned: bool) -> str | None:
    """Some body text that `book` has and the others lack, or None if there is none.

    `scanned` says that one of the copies was read by OCR.
    """
    if new := next(_new_text(book, others, scanned), None):
        return new
    common = set(book.keys) & {key for other in others for key in other.keys}
    found = defaultdict(list)
    for edit in _edits(book, others):
        found[_kind(edit, common)].append(edit.quote)
    if scanned or len(found["slip"]) >= NOISY:
        # Where slips are common, misread digits and a few other changed words are slips too.
        corrections = found["fact"] + found["word"][len(found["slip"]) // NOISY :]
    else:
        corrections = found["fact"] + found["word"] + found["digit"] + found["slip"]
    return next(iter(corrections), None)


def _new_text(book: BookText, others: Sequence[BookText], scanned: bool) -> Iterator[str]:
    """The new sentences, and the new lines of slides, verse or tables."""
    known = {key: None for other in others for key in other.sentences}
    whole = b"".join(known)
    unshared = b"".join(key for key in known if key not in book.sentences)

    for key, (text, role) in book.body.items():
        if key in known or (scanned and (role != "prose" or len(key) < GARBLED_BYTES)):
            continue
        if role == "prose" and len(key) > 2 * PIECE:
            if _is_new(key, unshared) and key not in whole:
                yield text
            continue
        # A table that is read in another order has the same words as some unshared text.
        words = {*map(_word_key, _WORD.findall(text))}
        missing = [word for word in words if word not in unshared]
        if len(missing) > max(1, len(words) / 2) and any(word not in whole for word in missing):
            yield text


def _kind(edit: _Edit, common: set[bytes]) -> str | None:
    """Sort an edit into fact, word, digit or slip. None for a difference of layout."""
    old, new = " ".join(edit.old), " ".join(edit.new)
    one_for_one = len(edit.old) == len(edit.new) == 1
    if one_for_one and _DIGIT.search(old) and _DIGIT.search(new):
        return "digit" if _may_be_misread(old, new) else "fact"
    bare_old, bare_new = (re.sub(r"[\W\d]", "", text).encode() for text in (old, new))
    if bare_old == bare_new or max(len(bare_old), len(bare_new)) < 2:
        return None  # A footnote's number, or a bullet that is a letter.
    # Two letters turn "increase" into "decrease". If both books use both words, neither is a slip.
    most_wrong = 1 if {letters(old), letters(new)} <= common else 2
    misspelt = bool(old and new) and _distance(old, new) <= most_wrong
    negated = len(_NEGATION.findall(old)) != len(_NEGATION.findall(new))
    is_short = max(len(edit.old), len(edit.new)) <= FEW
    # "No" may be misread as "ho", but "can" is not misread as "can't".
    if negated and is_short and not (misspelt and len(old) == len(new)):
        return "fact"
    if not (edit.in_prose or (one_for_one and (old + new).isalpha())):
        return None
    return "slip" if misspelt else "word"


def _distance(old: str, new: str) -> int:
    return min(OSA.distance(old, new), OSA.distance(letters(old), letters(new)))


def _may_be_misread(old: str, new: str) -> bool:
    """Whether one digit was lost, or was taken for one that looks like it."""
    if OSA.distance(old, new) > 1:
        return False
    pairs = ("".join(sorted(pair)) for pair in zip(old, new, strict=False))
    return len(old) != len(new) or any(pair in _MISREAD_DIGITS for pair in pairs)


def _are_prose(words: Sequence[str]) -> bool:
    plain = sum(word.isalpha() and word == word.lower() for word in words)
    return plain > max(1, len(words) / 2)


def _is_new(key: bytes, text: bytes) -> bool:
    pieces = [key[at : at + PIECE] for at in range(0, max(1, len(key) - PIECE + 1), 3)]
    return 5 * sum(piece in text for piece in pieces) < len(pieces)


def _anchors(keys: list[bytes]) -> Iterator[int]:
    return map(hash, zip(*(keys[at:] for at in range(ANCHOR)), strict=False))


def _edits(book: BookText, others: Sequence[BookText]) -> Iterator[_Edit]:
    """The places where the book's body has other words than its copies, amid the same words."""
    words = [word for other in others for word in other.words]
    keys = [key for other in others for key in other.keys]
    roles = [role for other in others for role in other.roles]
    theirs, ours = b"".join(keys), b"".join(book.keys)
    for old, new in _differences(book.keys, keys):
        around = slice(new.start - FEW, new.stop + FEW)
        if "matter" in (*roles[old], *book.roles[new.start : max(new.stop, new.start + 1)]):
            continue
        if b"".join(book.keys[around]) in theirs:
            continue  # The words are only divided another way.
        if keys[old] and b"".join(keys[old.start - FEW : old.stop + FEW]) in ours:
            continue  # The book has both wordings, so neither replaces the other.
        context = {*book.roles[new.start - 1 : new.stop + 1], *roles[old.start - 1 : old.stop + 1]}
        in_prose = context == {"prose"}
        quote = " ".join(book.words[around])
        if _are_parallel(words[old], book.words[new]):
            for before, after in zip(words[old], book.words[new], strict=True):
                if _word_key(before) != _word_key(after):
                    yield _Edit([before], [after], in_prose, quote)
        elif not (
            _has_moved(book.words[new], keys, theirs, old.start, in_prose)
            or _has_moved(words[old], book.keys, ours, new.start, in_prose)
        ):
            yield _Edit(words[old], book.words[new], in_prose, quote)


def _are_parallel(old: list[str], new: list[str]) -> bool:
    """Whether numbers have changed and stayed in their places, as in a revised price list."""
    if len(old) != len(new):
        return False
    pairs = list(zip(old, new, strict=True))
    has_numbers = any(all(map(_DIGIT.search, pair)) for pair in pairs)
    return has_numbers and (len(pairs) <= FEW or 3 * sum(a == b for a, b in pairs) >= len(pairs))


def _has_moved(phrase: list[str], keys: list[bytes], whole: bytes, at: int, in_prose: bool) -> bool:
    """Whether the other copy has this phrase in another place, as it may a footnote or a cell."""
    key = letters(" ".join(phrase))
    if len(phrase) > FEW:
        return not in_prose or not _is_new(key, whole)
    if not phrase or (len(phrase) == 1 and in_prose):
        return False
    return key in b"".join(keys[max(at - NEARBY, 0) : at + NEARBY])


def _differences(ours: list[bytes], theirs: list[bytes]) -> Iterator[tuple[slice, slice]]:
    """Each run of their words and of ours that differ, with the same few words on both sides."""
    places: dict[int, tuple[int, ...]] = {}
    for at, anchor in enumerate(_anchors(theirs)):
        places[anchor] = (*places.get(anchor, ())[:MOST_PLACES], at)
    found = [places.get(anchor, ()) for anchor in _anchors(ours)] + [()]
    end = 0
    for is_placed, group in groupby(found[:-1], bool):
        start, end = end, end + len(list(group))
        # Align the gap, with the anchor on each side, where one of these is in their words.
        low = max(start - 1, 0)
        gap = ours[low : end + ANCHOR]
        size = len(gap) + ANCHOR
        starts = [*found[low], *(max(at + ANCHOR - size, 0) for at in found[end])]
        if is_placed or not starts:
            continue
        _, at = min((Indel.distance(theirs[at : at + size], gap), at) for at in starts)
        same = Indel.opcodes(theirs[at : at + size], gap).as_matching_blocks()
        for left, right in pairwise(run for run in same if run.size >= FEW):
            yield (
                slice(at + left.a + left.size, at + right.a),
                slice(low + left.b + left.size, low + right.b),
            )
