"""Telling a follow-up, which needs the questions before it, from a new question."""

import re
from collections.abc import Sequence

from shelftune.search.query import search_words, terms, terms_in, word_list
from shelftune.search.source import Source

EARLIER_TURNS = 3
SOURCES_CHECKED = 3
# As in "Is it safe to sail?" and "Is it true that ...".
_EMPTY_IT = re.compile(r"\bit(?=(?: \w+){1,2} (?:to|that) \w)", re.IGNORECASE)
_BE = "(?:is|are|was|were|be|been)"
_EMPTY_THERE = re.compile(rf"\b{_BE} there\b|\bthere(?=['’]s|(?: \w+)? {_BE}\b)", re.IGNORECASE)
_DEFINITION = re.compile(r"what(?: is|['’]s)(?: an?)? \w+\W*", re.IGNORECASE)
# "What are the risks?" does not say whose.
_ASPECT = re.compile(r"(?i:what|who)(?: is| are| was| were|['’]s) the [a-z]+(?: [a-z]+)?\W*")
# "Give 3 examples" and "Explain like I'm five" say how to answer, not what about.
_MANNER = re.compile(
    r"(?<= )\d (?=[a-z])"
    r"|(?i:\b(?:like|as if) I(?:['’]?m| am| was| were)(?: an?)? [\w-]+(?: years? old)?\W*$)"
)
_CLAUSE = re.compile(r"[,;.?!]|\b(?:and|but|when|if|because|how|why|whether)\b", re.IGNORECASE)


def subject_terms(question: str) -> list[str]:
    """The terms without those that could be asked of any subject, such as "example" or "year"."""
    general = word_list("any_subject") | word_list("pleasantries") | word_list("reporting")
    return [term for term in terms(_MANNER.sub("", question)) if term not in general]


def points_back(question: str) -> bool:
    """Whether a pronoun comes before anything in the question that it could stand for."""
    for clause in _CLAUSE.split(_EMPTY_IT.sub("", _EMPTY_THERE.sub("", question))):
        words = search_words(clause)
        for place, word in enumerate(words):
            is_relative = word == "that" and subject_terms(" ".join(words[place - 1 : place]))
            if word in word_list("pointers") - set(terms(clause)) and not is_relative:
                return True
        if subject_terms(clause):
            break
    return False


def _is_follow_up(question: str) -> bool:
    if is_pleasantry(question):
        return False
    if not subject_terms(question):
        return not (terms(question) and _DEFINITION.fullmatch(question))
    said = f"{' '.join(search_words(question))} "
    has_opener = any(said.startswith(f"{opener} ") for opener in word_list("openers"))
    return has_opener or points_back(question) or bool(_ASPECT.fullmatch(question))


def context_of(question: str, earlier: Sequence[str]) -> list[str]:
    """The earlier questions that this one may continue, oldest first. Thanks are passed over."""
    asked = [text for text in earlier if not is_pleasantry(text)][-EARLIER_TURNS:]
    context: list[str] = []
    while asked and _is_follow_up([*context, question][0]):
        context.insert(0, asked.pop())
    return context


def continues(question: str, earlier: str, found: Sequence[Source]) -> bool:
    """Whether what was found for the joined questions is also about the last one.

    "And who wrote Hamlet?" only looks like a follow-up. After a pronoun, one more of its words may
    be missing, as in "Is it risky?". "What is the gold standard?" may be a new subject, so the
    first source must have all the terms of both questions.
    """
    own = subject_terms(question)
    if own and _ASPECT.fullmatch(question):
        both = {*own, *subject_terms(earlier)}
        return terms_in(f"{found[0].heading} {found[0].text}", both) == both
    text = " ".join(f"{source.heading} {source.text}" for source in found[:SOURCES_CHECKED])
    missing = len(own) - len(terms_in(text, own))
    return missing <= max(len(own) - 1, 0) // 2 + points_back(question)


def is_pleasantry(message: str) -> bool:
    return not terms(message) and bool(word_list("pleasantries") & set(search_words(message)))
