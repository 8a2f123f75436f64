"""Reading what a message asks for: a task such as a summary, and which chapters of which books."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from text_to_num import alpha2digit

from shelftune.extract.matter.titles import division
from shelftune.extract.matter.wordlists import word_lists
from shelftune.runtime.files import read_data
from shelftune.search.chapters import LAST, Place, as_digits
from shelftune.search.follow_ups import is_pleasantry
from shelftune.search.index import SearchIndex
from shelftune.search.naming import named_books
from shelftune.search.query import any_listed, search_words, shortened, terms, word_list

LONGEST_REQUEST = 300
"""A longer message brings its own text to work on, as a client's request for a title does."""
EARLIER_TURNS = 12
MOST_CHAPTERS = 100
STEPS = {"next": 1, "following": 1, "previous": -1, "this": 0, "that": 0, "same": 0}


@dataclass(frozen=True)
class Intent:
    question: str = ""
    """The message without its references to chapters."""
    task: str = ""
    """A key of `tasks` in intents.yaml. Empty for an ordinary question."""
    places: tuple[Place, ...] = ()
    groups: tuple[frozenset[str], ...] = ()
    """For each name in the message, the paths of its books."""
    earlier_paths: frozenset[str] = frozenset()
    """The books that were named last."""
    subject: str = ""
    """The words that are left, which may be a subject, or a title that was not recognised."""
    claims_book: bool = False
    """Whether `subject` stands where a book's name would, as in "chapter 2 of X"."""
    points_at: str = ""
    """'book' or 'chapter', where the message says "that book" or "this chapter"."""

    @property
    def paths(self) -> frozenset[str]:
        return frozenset().union(*self.groups)


def _listed(name: str) -> Any:
    return read_data(__file__, "intents.yaml")[name]


def _any_of(patterns: Sequence[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{'|'.join(patterns)})(?:(?!\w)|(?<=\s))", re.IGNORECASE)


def _has(name: str, text: str) -> bool:
    return bool(_any_of(_listed(name)).search(text))


@cache
def _place_patterns() -> list[re.Pattern[str]]:
    divisions = word_lists("divisions")
    chapter = "|".join([*divisions["chapter"], *_listed("chapter_words"), "sections?"])
    any_kind = "|".join([chapter, *divisions["part"], *divisions["appendix"], "§"])
    # "The chapter I read" has no number.
    roman = r"i(?! [a-z]{4}| a[ms]\b)|i(?= from| say)|[vx]|[ivxlc]{2,}"
    number = rf"(?:\d{{1,3}}(?:\.\d+)*|{roman}|(?-i:[A-H]))(?!\w)"
    numbers = rf"{number}(?:(?:,? and |, | ?[-–&] ?| to | through ){number})*"
    titled = rf"(?:{'|'.join(_listed('titled'))}) |(?=[\"“]|(?-i:[A-Z]\w))"
    ends = rf"(?= (?:{any_listed('reporting')}|about)\b|[,?.;”\"]|$)"
    words = rf"(?!{'|'.join(STEPS)}|whole|entire)(?:(?!the )[\w'’-]+ ){{0,4}}[\w-]+"
    patterns = (
        rf"(?<!\w)(?P<word>{any_kind})(?:\.? ?(?=\d)|\.? )(?:no\.? |#)?(?P<numbers>{numbers})",
        rf"\b(?:the )?(?P<numbers>\d+(?:st|nd|rd|th)|last|final|opening) (?P<word>{chapter})\b",
        r"第\s*(?P<numbers>\d+)\s*(?P<word>章)",
        rf"\b(?:the )?(?P<word>{chapter}) (?:{titled})[\"“]?(?P<title>\w.*?){ends}[”\"]?",
        rf"\bthe [\"“]?(?P<title>{words})[”\"]? (?P<word>chapter|section)\b",
    )
    return [re.compile(pattern, re.IGNORECASE) for pattern in patterns]


def _numbers(text: str) -> tuple[str, ...]:
    """'2, 4-6' gives 2, 4, 5 and 6."""
    found: list[str] = []
    spelt = text.lower().replace("final", LAST).replace("opening", "1")
    for span, word in re.findall(r"(-|–|\bto|\bthrough)? ?(?!and|to|through)\b(\w[\w.]*)", spelt):
        number = as_digits(word)
        if span and number.isdigit() and found[-1].isdigit():
            found += map(str, range(int(found[-1]) + 1, int(number))[:MOST_CHAPTERS])
        found.append(number)
    return tuple(dict.fromkeys(found))


def _places(text: str) -> tuple[tuple[Place, ...], str]:
    """The places that the text refers to, outermost first, and the text without them."""
    by_kind: dict[str, Place] = {}
    for pattern in _place_patterns():
        for found in pattern.finditer(text):
            word, fields = found["word"].lower(), found.groupdict()
            kind = "section" if word[:3] in ("sec", "§") else division(f"{word} 1") or "chapter"
            before = by_kind.get(kind, Place(kind))
            numbers = before.numbers + _numbers(fields.get("numbers") or "")
            by_kind[kind] = Place(kind, numbers, "" if numbers else fields.get("title") or "")
        text = pattern.sub("\0", text)
    order = ("part", "appendix", "chapter", "section")
    return tuple(by_kind[kind] for kind in order if kind in by_kind), text


def _digits(text: str) -> str:
    return str(alpha2digit(shortened(text), "en", threshold=0))


def _task(message: str) -> str:
    tasks = _listed("tasks").items()
    return next((task for task, patterns in tasks if _any_of(patterns).search(message)), "")


def _is_special(message: str) -> bool:
    """Whether the message has a task or a chapter, which most have not."""
    return len(message) <= LONGEST_REQUEST and bool(
        _task(message) or _places(_digits(message))[0] or "chapter" in message.lower()
    )


def _subject(text: str) -> str:
    """The words that belong to no task, reference or manner of writing."""
    tasks = [pattern for patterns in _listed("tasks").values() for pattern in patterns]
    for patterns in (tasks, _listed("manner"), _listed("summary_of_a_chapter"), _listed("more")):
        text = _any_of(patterns).sub(" ", text)
    empty = {"chapter", *STEPS, *_listed("filler").split()}
    empty |= word_list("kinds_of_book") | word_list("reporting") | word_list("pleasantries")
    return " ".join(word for word in terms(text) if word not in empty)


def _stepped(places: Sequence[Place], step: int) -> tuple[Place, ...]:
    """The same places, with the chapter before or after."""
    return tuple(
        replace(place, numbers=(str(int(place.numbers[-1]) + step),))
        if step and place.kind == "chapter" and "".join(place.numbers).isdigit()
        else place
        for place in places
    )


def _intent(message: str, before: Intent, index: SearchIndex) -> Intent:
    earlier_paths = before.paths or before.earlier_paths
    if len(message) > LONGEST_REQUEST:
        return Intent(message, earlier_paths=earlier_paths)
    if is_pleasantry(message):
        return before
    task, is_short = _task(message), not re.search(r"(?i)\b(who|what|where)\b(?! about)", message)
    named = named_books(message, index, _is_special(message) or bool(before.task and is_short))
    places, rest = _places(_digits(named.rest))
    pointer = re.search(rf"(?i)\b({'|'.join(STEPS)}) (book|chapter)\b", rest)
    points_at = pointer[2].lower() if pointer else ""
    if pointer and points_at == "chapter" and not places:
        places = _stepped(before.places, STEPS[pointer[1].lower()])
    # "I have an exam tomorrow", in a sentence of its own, is no subject.
    request = [part for part in re.split(r"(?<=[.!?]) ", rest) if _task(part) or "\0" in part]
    subject = _subject(" ".join(request) if task and request else rest)
    says_book = bool(word_list("kinds_of_book") & {*search_words(rest)})
    owner = re.search(r"\0 (?:of|from) ([^,.?]+)|(\w+)['’]s \0", rest)
    claims_book = not named.groups and bool(_subject(owner[0]) if owner else says_book and subject)
    if claims_book and owner:
        subject = _subject(owner[0])
    has_subject = any(_subject(part) for part in _any_of(_listed("subject")).split(rest)[1:])

    if before.task == "quiz" and _has("quiz_answer", message):
        return replace(before, question=message)
    if before.task and not (task or subject or _has("summary_of_a_chapter", message)):
        # "And chapter 3?", or the book that was asked for
        if places or (named.groups and is_short):
            task, places = before.task, places or before.places
        elif _has("more", message) and not named.groups:
            return replace(before, question=message)
    elif task and not (places or named.groups or subject or says_book):  # "Now quiz me on it"
        if task not in ("books", "chapters"):
            places = before.places
        if before.question and not before.task and not places and not points_at:
            task = "" if re.search(r"(?i)\b(it|that|this|above)\b", message) else task
    if (
        places
        and not task
        and (not subject or (claims_book and _has("summary_of_a_chapter", rest)))
    ):
        task = "summary"
    # "Which books are by X?" is a list, and "Which books mention X?" a search.
    has_topic = subject or (named.groups and "by" not in search_words(message))
    if (places and has_subject and not claims_book) or (task == "books" and has_topic):
        task = ""
    as_place = rf"(?i)\b(in|from|of|to) \0|\0 {any_listed('reporting')}\b"
    if not (task or named.groups or re.search(as_place, rest)):  # "Chapter 11 bankruptcy"
        places = ()
    question = re.sub(r"(?i)(?:\b(?:in|from|of) )?\0(?: of\b)?", " ", _places(_digits(message))[1])
    question = " ".join(question.split()).lstrip(", ")
    # In "Darwin's Origin of Species", the author's other books are not meant.
    groups = tuple(a for a in named.groups if not any(b < a for b in named.groups))
    return Intent(question, task, places, groups, earlier_paths, subject, claims_book, points_at)


def intent_of(question: str, earlier: Sequence[str], index: SearchIndex) -> Intent:
    """What the question asks for, with what it leaves unsaid taken from the earlier messages."""
    turns, intent = [*earlier[-EARLIER_TURNS:], question], Intent()
    if any(map(_is_special, turns)) and not is_pleasantry(question):
        for message in turns:
            intent = _intent(message, intent, index)
    return intent
