"""What a book adds to its other copies: new sentences, and other words or numbers.

Copies also differ in ways that add nothing: front and back matter, footnote marks, links,
cross-references, misread words, and the order in which a table's cells were read.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, groupby, pairwise
from typing import Literal, NamedTuple

from rapidfuzz.distance import OSA, Indel

from shelftune.extract.book import Block
from shelftune.extract.matter import find_matter
from shelftune.extract.matter.structure import read_structure
from shelftune.extract.shelf.wording import letters
from shelftune.text.sentences import UNSPACED, split_sentences

ANCHOR = 8
"""This many words in a row place a piece of text in the other copy."""
MOST_PLACES = 20
FEW = 3
"""An edit has this many unchanged words on each side."""
NOISY = 3
"""Copies that differ in the spelling of this many words were typed or scanned separately."""
ALIKE = 0.6
"""Words with this share of their letters in common may be two spellings of one."""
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

Kind = Literal["correction", "doubtful", "layout", "misspelling"]
"""A doubtful edit gives a word or number that looks like the old one, so it may be a slip.

A layout edit changes a word amid text that is laid out another way, so it may be misaligned.
"""
Pair = tuple[str, str]
"""A copy's words, and the book's words in their place."""


class _Sentence(NamedTuple):
    text: str
    role: Literal["matter", "prose", "other"]
    """Headings count as matter. Tables, listings and sentences with a link count as other."""
    words: tuple[str, ...]
    block: str

    @property
    def edges(self) -> list[tuple[str, ...]]:
        return [self.words[: FEW + 1], self.words[-FEW - 1 :]] if len(self.words) > FEW else []


class _Edit(NamedTuple):
    """A place where a book has other words than its copy."""

    kind: Kind
    words: Pair
    block: str
    """The copy's paragraph."""
    sentence: str
    """The book's sentence."""


class BookText:
    """A book's words and sentences, each with its `letters` as its key."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        structure = read_structure(blocks)
        self.words: list[str] = []
        self.owners: list[_Sentence] = []
        """The sentence that each word is in."""
        self.sentences: dict[bytes, None] = {}
        self.body: dict[bytes, _Sentence] = {}
        for block, matter in zip(structure.blocks, find_matter(structure), strict=True):
            lines = block.text.split("\n") if block.kind == "table" else [block.text]
            for printed in chain(*map(split_sentences, lines)):
                text, links = _LINK.subn("", _NOTE_MARK.sub("", printed))
                words, key = tuple(_WORD.findall(text)), letters(text.lstrip("0123456789."))
                sentence = _Sentence(printed, "matter", words, block.text)
                if not matter and block.kind != "heading":
                    is_prose = not links and _SENTENCE_CLOSE.search(text[-8:]) and _are_prose(words)
                    sentence = sentence._replace(role="prose" if is_prose else "other")
                    self.body[key] = sentence
                self.words += words
                self.owners += [sentence] * len(words)
                self.sentences[key] = None
        self.keys = [*map(_word_key, self.words)]

    def share_in(self, other: "BookText") -> float:
        """The share of this book's body that the other book has too."""
        shared = sum(len(key) for key in self.body if key in other.sentences)
        return shared / max(1, sum(map(len, self.body)))


def added_text(book: BookText, others: Sequence[BookText], scanned: bool) -> str | None:
    """A sentence that makes `book` another edition than the others, or None if it is a copy.

    `scanned` says that one of them was read by OCR, which can turn any word into any other.
    """
    if (new := next(_new_text(book, others, scanned), None)) or scanned:
        return new
    found = [edit for edit in _edits(book, others) if edit.kind != "layout"]
    slips = {e.words for e in found if e.kind != "correction" and not _DIGIT.match(e.words[0])}
    if len(slips) >= NOISY:
        found = [edit for edit in found if edit.kind == "correction"]
    return found[0].sentence if found else None


def variants(book: BookText, other: BookText) -> dict[str, str]:
    """The book's sentences that have another word or number, each with the other's paragraph."""
    found = {e.sentence: e.block for e in _edits(book, [other]) if e.kind != "misspelling"}
    # The first words of a footnote that has moved cannot be aligned, so pair sentences too.
    unshared = (sentence for key, sentence in other.body.items() if key not in book.sentences)
    by_edge = {edge: sentence for sentence in unshared for edge in sentence.edges}
    vocabulary = set(other.keys)
    for ours in (sentence for key, sentence in book.body.items() if key not in other.sentences):
        for theirs in filter(None, map(by_edge.get, ours.edges)):
            if _is_reworded(theirs, ours, vocabulary):
                found[ours.text] = theirs.block
    return found


def _is_reworded(old: _Sentence, new: _Sentence, vocabulary: set[bytes]) -> bool:
    """Whether a word or a number was replaced, or a whole sentence gained or lost a few words."""
    if "layout" in _swaps(old.words, new.words, vocabulary).values():
        return True
    gone, come = _only_in(old.words, new.words), _only_in(new.words, old.words)
    # Each format spells out a link in its own way.
    texts = [_NOTE_MARK.sub("", each.text) for each in (old, new)]
    are_plain = all(_SENTENCE_CLOSE.search(text[-8:]) and not _LINK.search(text) for text in texts)
    is_small = max(len(gone), len(come)) <= FEW and all(map(str.isalpha, gone + come))
    kind = _kind(" ".join(gone), " ".join(come), True, vocabulary)
    return are_plain and is_small and old.words[0] == new.words[0] and kind == "correction"


def _new_text(book: BookText, others: Sequence[BookText], scanned: bool) -> Iterator[str]:
    """The new sentences, and the new lines of slides, verse or tables."""
    known = {key: None for other in others for key in other.sentences}
    whole = b"".join(known)
    unshared = b"".join(key for key in known if key not in book.sentences)

    for key, (text, role, words, _) in book.body.items():
        if key in known or (scanned and (role != "prose" or len(key) < GARBLED_BYTES)):
            continue
        if role == "prose" and len(key) > 2 * PIECE:
            if _is_new(key, unshared) and key not in whole:
                yield text
            continue
        # A table that is read in another order has the same words as some unshared text.
        keys = {*map(_word_key, words)}
        missing = [word for word in keys if word not in unshared]
        if len(missing) > max(1, len(keys) / 2) and any(word not in whole for word in missing):
            yield text


def _kind(old: str, new: str, in_prose: bool, vocabulary: set[bytes]) -> Kind | None:
    """None for a difference of layout. `vocabulary` has every word of the copy that says `old`."""
    one_for_one = bool(old and new) and " " not in old + new
    if letters(old) == letters(new):
        return None
    if one_for_one and _DIGIT.search(old) and _DIGIT.search(new):
        return "doubtful" if _may_be_misread(old, new) else "correction"
    bare_old, bare_new = (re.sub(r"[\W\d]", "", text).encode() for text in (old, new))
    if bare_old == bare_new or max(len(bare_old), len(bare_new)) < 2:
        return None  # A footnote's number, or a bullet that is a letter.
    distance = min(OSA.distance(old, new), OSA.distance(letters(old), letters(new)))
    negated = len(_NEGATION.findall(old)) != len(_NEGATION.findall(new))
    is_short = max(len(old.split()), len(new.split())) <= FEW
    # "No" may be misread as "ho", but "can" is not misread as "can't".
    if negated and is_short and not (distance == 1 and len(old) == len(new)):
        return "correction"
    if not (in_prose or (one_for_one and (old + new).isalpha())):
        return None
    if not (old and new) or (distance > 2 and Indel.normalized_similarity(old, new) < ALIKE):
        return "correction"
    # In Chinese, one character is a word.
    is_word = all(len(word) == 1 or _word_key(word) in vocabulary for word in new.split())
    return "doubtful" if is_word or distance > 1 else "misspelling"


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
    owners = [owner for other in others for owner in other.owners]
    theirs, ours, vocabulary = b"".join(keys), b"".join(book.keys), set(keys)
    for old, new in _differences(book.keys, keys):
        changed = book.owners[new] or [book.owners[new.start]]
        if any(sentence.role == "matter" for sentence in owners[old] + changed):
            continue
        if b"".join(book.keys[_widened(new, FEW)]) in theirs:
            continue  # The words are only divided another way.
        if keys[old] and b"".join(keys[_widened(old, FEW)]) in ours:
            continue  # The book has both wordings, so neither replaces the other.
        context = owners[_widened(old, 1)] + book.owners[_widened(new, 1)]
        in_prose = all(sentence.role == "prose" for sentence in context)
        before, after = words[old], book.words[new]
        pairs = [(" ".join(before), " ".join(after))]
        if _are_parallel(before, after):
            pairs = list(zip(before, after, strict=True))
        elif _has_moved(after, keys, theirs, old.start, in_prose) or _has_moved(
            before, book.keys, ours, new.start, in_prose
        ):
            pairs = []
        kinds = {pair: kind for pair in pairs if (kind := _kind(*pair, in_prose, vocabulary))}
        if not (kinds or before) and _is_added(changed[0], after, theirs):
            kinds = {("", " ".join(after)): "layout"}
        # Words that are added at the end of a section belong to the paragraph before the heading.
        block = owners[old.start - (owners[old.start].role == "matter")].block
        for pair, kind in (kinds or _swaps(before, after, vocabulary)).items():
            yield from (_Edit(kind, pair, block, each.text) for each in dict.fromkeys(changed))


def _is_added(sentence: _Sentence, words: Sequence[str], text: bytes) -> bool:
    """Whether the words are one whole sentence, which is nowhere in the other copy's text."""
    is_whole = sentence.words == tuple(words) and _SENTENCE_CLOSE.search(sentence.text)
    return bool(is_whole) and b"".join(map(_word_key, words)) not in text


def _swaps(old: Sequence[str], new: Sequence[str], vocabulary: set[bytes]) -> dict[Pair, Kind]:
    """The one word, and the one number, that gave way to another and did not just move."""
    found: dict[Pair, Kind] = {}
    for is_sort in (str.isalpha, _DIGIT.match):
        gone, come = ([*filter(is_sort, _only_in(*sides))] for sides in ((old, new), (new, old)))
        if len(gone) == len(come) == 1 and (kind := _kind(gone[0], come[0], False, vocabulary)):
            found[gone[0], come[0]] = kind if kind == "misspelling" else "layout"
    return found


def _only_in(words: Sequence[str], others: Sequence[str]) -> list[str]:
    spelling = {_word_key(word): word for word in words}
    extra = Counter(map(_word_key, words)) - Counter(map(_word_key, others))
    return [spelling[key] for key in extra.elements()]


def _widened(run: slice, words: int) -> slice:
    return slice(run.start - words, run.stop + words)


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
