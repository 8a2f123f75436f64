"""Marking a reply: whether it gives an accepted answer."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

from text_to_num import alpha2digit

from shelftune.text.sentences import UNSPACED, split_sentences

OPENING_SENTENCES = 2
OPENING_WORDS = 60
"""Only the start of a reply is marked, so that reciting the book does not count."""
LEAD_IN_WORDS = 3
LIST_ITEMS = 3
ITEM_WORDS = 2
RIVAL_NUMBERS = 3

_WORD = re.compile(
    rf"(?:(?<![\w)])-)?\d+(?:[.:]\d+)*|[{UNSPACED}]|[^\W\d_{UNSPACED}]+(?:\+\+|#)?",
)
_THOUSANDS = re.compile(r"(?<![\d,.])\d{1,3}(?:,\d{3})+(?!\d)")
_BULLET = re.compile(r"^[ \t]*(?:[-*•]|\d{1,2}[.)])[ \t]+(?=\S)", re.MULTILINE)
_ALTERNATIVE = re.compile(r"\bor (?!(?:more|less|fewer|above|below|higher|lower|so)\b)")
_ITEM_END = re.compile(rf"[,;](?!\d{{3}}\b)|[，、]|\band\b|{_ALTERNATIVE.pattern}")
_SPELLINGS = (
    (re.compile(r"[’ʼ]"), "'"),
    (re.compile(r"−"), "-"),
    (re.compile(r"(?<=[a-z])-(?=[a-z])"), " "),
    (re.compile(r"\bcan't\b|\bcannot\b"), "can not"),
    (re.compile(r"n't\b"), " not"),
    (re.compile(r"'s\b"), ""),
    (re.compile(r"%|\bper cent\b"), " percent "),
    (re.compile(r"\$ ?(\d[\d,]*(?:\.\d+)?)(?! dollars|[\d,.]*\d)"), r"\1 dollars "),
    (re.compile(r"\b([ap])\.m\b"), r"\1m"),
    (re.compile(r"(?<![\w.])\.(?=\d)"), "0."),
)
_ARTICLES = frozenset({"a", "an", "the"})


def words(text: str) -> list[str]:
    """Split text into words, ignoring case, accents, articles, plurals and number spellings."""
    text = unicodedata.normalize("NFKD", text.casefold())
    text = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", text))
    for pattern, spelling in _SPELLINGS:
        text = pattern.sub(spelling, text)
    text = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text)
    found = [_plain(word) for word in _WORD.findall(alpha2digit(text, "en", threshold=0))]
    return [word for word in found if word not in _ARTICLES] or found


def _plain(word: str) -> str:
    if _is_number(word):
        return word.rstrip("0").rstrip(".") if word.count(".") == 1 else word
    return word.removesuffix("s") if len(word) > 3 and not word.endswith("ss") else word


def _is_number(word: str) -> bool:
    return word[-1].isdigit()


def _places(part: Sequence[str], whole: Sequence[str]) -> list[int]:
    starts = range(len(whole) - len(part) + 1) if part else ()
    return [at for at in starts if whole[at] == part[0] and whole[at : at + len(part)] == part]


def mentions(text: str, phrases: Sequence[str]) -> bool:
    """Whether any of the phrases appears anywhere in the text."""
    said = words(text)
    return any(_places(words(phrase), said) for phrase in phrases)


def _sentences(text: str) -> list[str]:
    """A run of bullets or short fragments counts as one sentence."""
    parts = [part for line in _BULLET.sub("", text).split("\n") for part in split_sentences(line)]
    parts = [part for part in parts if words(part) and not part.startswith("```")]
    found: list[str] = []
    for short, run in groupby(parts, lambda p: len(words(p)) <= ITEM_WORDS and p[-1] not in ":!"):
        items = list(run)
        found += [", ".join(items)] if short and len(items) >= LIST_ITEMS else items
    return found


def opening(reply: str, count: int = OPENING_SENTENCES) -> list[str]:
    """The first sentences, with one to spare for a lead-in such as "Sure!"."""
    found = _sentences(reply)
    leads_in = found and (found[0].endswith(":") or len(words(found[0])) <= LEAD_IN_WORDS)
    return found[: count + bool(leads_in)]


def is_right(reply: str, answers: Sequence[str], question: str = "", source: str = "") -> bool:
    """Whether the reply opens with an accepted answer, and commits to it.

    A sentence of the `source` is taken whole, however long it is and whatever it lists.
    """
    asked, known = words(question), words(source)
    for answer in answers:
        wanted = words(answer)
        room = OPENING_WORDS + len(wanted)
        spans = max(len(_sentences(answer)), 1)
        sentences = opening(reply, OPENING_SENTENCES + spans - 1)
        for sentence in [" ".join(sentences)] if spans > 1 else sentences:
            said = words(sentence)
            if places := _places(wanted, said):
                if _places(said, known):
                    return True
                firm = [at for at in places if not _is_hedged(said, at, at + len(wanted), known)]
                guesses = _is_list(sentence, answer, asked) or _has_rivals(said, wanted, asked)
                if firm and firm[0] + len(wanted) <= room and not guesses:
                    return True
            room -= len(said)
    return False


def _is_hedged(said: list[str], start: int, end: int, known: list[str]) -> bool:
    """As in "not 1987" and "1986 or 1987", unless the source says so too."""
    before = start > 0 and said[start - 1] in ("not", "or")
    after = _ALTERNATIVE.match(" ".join(said[end : end + 2]))
    return bool(
        (before and not _places(said[start - 1 : end], known))
        or (after and not _places(said[start : end + 2], known))
    )


def _is_list(sentence: str, answer: str, asked: list[str]) -> bool:
    """Whether the answer is one of several short items in a row.

    Words of the question are no guess, unless it offers the answer among them.
    """
    if len(_ITEM_END.split(answer)) >= LIST_ITEMS:
        return False
    given = set() if _places(words(answer), asked) else set(asked)
    items = [item for item in _ITEM_END.split(sentence) if words(item)]
    longest = max(ITEM_WORDS, len(words(answer)) + 1)
    short = [len(item) <= longest and not given.issuperset(item) for item in map(words, items)]
    # The first item carries the start of the sentence, so "It is A, B or C" has two short ones.
    needed = LIST_ITEMS - bool(len(items) >= LIST_ITEMS and _ALTERNATIVE.search(sentence))
    return any(
        all(short[start : start + needed])
        and mentions(" ".join(items[max(start - 1, 0) : start + needed + 1]), [answer])
        for start in range(len(items) - needed + 1)
    )


def _has_rivals(said: list[str], wanted: list[str], asked: list[str]) -> bool:
    rivals = set(filter(_is_number, said)) - set(wanted) - set(asked)
    return any(map(_is_number, wanted)) and len(rivals) >= RIVAL_NUMBERS
