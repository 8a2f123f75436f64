"""Whether a reply in words gives an accepted answer."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

from text_to_num import alpha2digit

from shelftune.select.sentences import SENTENCE_END

OPENING_SENTENCES = 2
OPENING_WORDS = 60
"""Only the start of a reply is marked, so reciting the book earns next to nothing."""
LEAD_IN_WORDS = 3
LIST_ITEMS = 3
ITEM_WORDS = 3
RIVAL_NUMBERS = 3

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
"""Scripts without spaces, in which each character counts as a word."""
_WORD = re.compile(
    rf"(?:(?<![\w)])-)?\d+(?:[.:]\d+)*|[{UNSPACED}]|[^\W\d_{UNSPACED}]+(?:\+\+|#)?",
)
_THOUSANDS = re.compile(r"(?<![\d,.])\d{1,3}(?:,\d{3})+(?!\d)")
_BREAK = re.compile(rf"\n+|{SENTENCE_END.pattern}")
_BULLET = re.compile(r"^[ \t]*(?:[-*•]|\d{1,2}[.)])[ \t]+(?=\S)", re.MULTILINE)
_ITEM_END = re.compile(r"[,;](?!\d{3}\b)|[，、]|\b(?:and|or)\b")
_SPELLINGS = (
    (re.compile(r"[’ʼ]"), "'"),
    (re.compile(r"−"), "-"),
    (re.compile(r"n't\b"), " not"),
    (re.compile(r"'s\b"), ""),
    (re.compile(r"%|\bper cent\b"), " percent "),
    (re.compile(r"\$ ?(\d[\d,]*(?:\.\d+)?)(?! dollars|[\d,.]*\d)"), r"\1 dollars "),
    (re.compile(r"\b([ap])\.m\b"), r"\1m"),
    (re.compile(r"(?<![\w.])\.(?=\d)"), "0."),
)
_ARTICLES = frozenset({"a", "an", "the"})
_BOUNDS = frozenset({"more", "less", "fewer", "above", "below", "higher", "lower", "so"})


def words(text: str) -> list[str]:
    """Text without what does not change an answer: case, accents, plurals, number spellings."""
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
    """Whether any of the phrases stands anywhere in the text."""
    said = words(text)
    return any(_places(words(phrase), said) for phrase in phrases)


def opening(reply: str, sentences: int = OPENING_SENTENCES) -> list[str]:
    """The first sentences, not counting a lead-in such as "Sure!" or a code fence."""
    found: list[str] = []
    for sentence in _BREAK.split(reply):
        if sentences and sentence.strip() and not sentence.startswith("```"):
            is_lead_in = sentence.rstrip().endswith(":") or len(words(sentence)) <= LEAD_IN_WORDS
            sentences -= bool(found) or not is_lead_in
            found.append(sentence)
    return found


def is_right(reply: str, answers: Sequence[str], question: str = "", source: str = "") -> bool:
    """Whether the reply opens with an accepted answer, and commits to it.

    A sentence of the `source` is taken whole, however long it is and whatever it lists.
    """
    asked, known = words(question), words(source)
    reply = _one_line_lists(reply)
    for answer in answers:
        wanted = words(answer)
        room = OPENING_WORDS + len(wanted)
        spans = len(opening(answer, len(answer)))
        sentences = opening(reply, OPENING_SENTENCES + spans - 1)
        for sentence in [" ".join(sentences)] if spans > 1 else sentences:
            said = words(sentence)
            if places := _places(wanted, said):
                if _places(said, known):
                    return True
                firm = [at for at in places if not _is_hedged(said, at, wanted, known)]
                guesses = _is_list(sentence, answer) or _has_rivals(said, wanted, asked)
                if firm and firm[0] + len(wanted) <= room and not guesses:
                    return True
            room -= len(said)
    return False


def _one_line_lists(reply: str) -> str:
    """Short lines or bullets in a row are one list, and not a sentence each."""
    lines = [line.strip() for line in _BULLET.sub("", reply).splitlines() if line.strip()]
    joined = []
    for short, run in groupby(lines, lambda line: 0 < len(words(line)) <= ITEM_WORDS):
        items = list(run)
        is_list = short and len(items) >= LIST_ITEMS
        joined += [", ".join(item.rstrip(".") for item in items)] if is_list else items
    return "\n".join(joined)


def _is_hedged(said: list[str], at: int, wanted: list[str], known: list[str]) -> bool:
    """As in "not 1987" and "1986 or 1987", but not "45 or fewer"."""
    end = at + len(wanted)
    if at and said[at - 1] in ("not", "or") and not _places(said[at - 1 : end], known):
        return True
    after = said[end : end + 2]
    return (
        len(after) == 2
        and after[0] == "or"
        and after[1] not in _BOUNDS
        and not _places(said[at : end + 2], known)
    )


def _is_list(sentence: str, answer: str) -> bool:
    """Whether the answer is one of several short items in a row."""
    if len(_ITEM_END.split(answer)) >= LIST_ITEMS:
        return False
    items = [item for item in _ITEM_END.split(sentence) if words(item)]
    longest = max(ITEM_WORDS, len(words(answer)))
    short = [len(words(item)) <= longest for item in items]
    # The first item of a list carries the start of the sentence, so it is seldom short.
    needed = LIST_ITEMS - 1 if re.search(r"\bor\b", sentence) else LIST_ITEMS
    return any(
        all(short[start : start + needed])
        and mentions(" ".join(items[max(start - 1, 0) : start + needed + 1]), [answer])
        for start in range(len(items) - needed + 1)
    )


def _has_rivals(said: list[str], wanted: list[str], asked: list[str]) -> bool:
    rivals = set(filter(_is_number, said)) - set(wanted) - set(asked)
    return any(map(_is_number, wanted)) and len(rivals) >= RIVAL_NUMBERS
