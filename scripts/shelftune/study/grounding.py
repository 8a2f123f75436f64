"""Checking a question that a fact answers. Each check returns a reason to reject it."""

import re

from shelftune.study.passages import Fact, StudyPassage
from shelftune.study.words import listed, names, numbers, stems, words
from shelftune.text.sentences import UNSPACED

PRONOUNS = {"he", "she", "him", "his", "her", "it", "its", "they", "their", "them", "this", "these"}
ASKING = {"what", "which", "who", "whom", "whose", "when", "where", "why", "how"}
DANGLING = {"a", "an", "the", "and", "or", "but", "that", "its", "their"}


def _invented(text: str, source: str) -> str | None:
    if not numbers(text) <= numbers(source):
        return "number not in the passage"
    if not stems(" ".join(names(text))) <= stems(source):
        return "name not in the passage"
    return None


def _talks_of_the_page(text: str, source: str) -> bool:
    """A phrase such as "the author of Kim" is allowed where the source has it too."""
    found = re.search(listed("page_talk"), text, re.IGNORECASE)
    return found is not None and found[0].casefold() not in source.casefold()


def _has_vague_subject(question: str) -> bool:
    return bool(set(words(question)[:5]) & PRONOUNS) and not names(question)


def _fits_another(text: str, fact: Fact, passage: StudyPassage) -> bool:
    """Whether a neighbouring sentence has more of the text's words than its own has."""
    said = stems(text) - stems(fact.topic)
    return any(len(said & stems(f.text)) > len(said & stems(fact.text)) for f in passage.facts)


def fault_in_question(question: str, fact: Fact, passage: StudyPassage) -> str | None:
    """Check a question that was generated for one fact."""
    if not question.endswith(("?", "？", "؟")) or not 3 <= len(words(question)) <= 40:
        return "malformed"
    about = f"{fact.topic}\n{fact.text}"
    if _has_vague_subject(question) or _talks_of_the_page(question, fact.text):
        return "does not stand alone"
    # A question made only of the topic's words would fit every sentence of the passage.
    if not stems(question) & ((stems(fact.text) - stems(fact.topic)) or stems(fact.text)):
        return "not about its sentence"
    if len(stems(question) & stems(about)) < len(stems(question)) / 2:
        return "not about its sentence"
    if _fits_another(question, fact, passage):
        return "not about its sentence"
    return _invented(question, about)


def fault_in_test(question: str, answer: str) -> str | None:
    """A training question may be clumsy, but a test question must be well formed."""
    said = words(question)
    if not set(said) & ASKING and not re.search(f"[{UNSPACED}]", question):
        return "asks for nothing"
    unpaired = question.count("(") != question.count(")") or question.count('"') % 2
    if unpaired or said[-1] in DANGLING or len(stems(question)) < 2:
        return "malformed"
    if not stems(answer) or stems(answer) & stems(question):
        return "holds its answer"
    wants_number = re.search(r"\bhow (many|much)\b|\b(what|which) year\b", question, re.IGNORECASE)
    wants_name = said[0] in ("who", "whom", "where")
    if (wants_number and not numbers(answer)) or (wants_name and answer[0].isdigit()):
        return "asks for something else"
    return None
