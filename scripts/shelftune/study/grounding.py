"""Checking what a teacher wrote against its passage. Each check returns a reason to reject."""

import re

from shelftune.sentences import UNSPACED
from shelftune.study.passages import Fact, Passage
from shelftune.study.words import listed, names, numbers, stems, word_set, words

PRONOUNS = {"he", "she", "him", "his", "her", "it", "its", "they", "their", "them", "this", "these"}
ASKING = {"what", "which", "who", "whom", "whose", "when", "where", "why", "how"}
DANGLING = {"a", "an", "the", "and", "or", "but", "that", "its", "their"}


def _invented(text: str, source: str) -> str | None:
    if not numbers(text) <= numbers(source):
        return "number not in the passage"
    if not stems(" ".join(names(text))) <= stems(source):
        return "name not in the passage"
    return None


def _talks_of_the_page(text: str, fact: Fact) -> bool:
    """'The author of Kim' is fine where the fact itself speaks so."""
    found = re.search(listed("page_talk"), text, re.IGNORECASE)
    return found is not None and found[0].casefold() not in fact.text.casefold()


def _fits_another(text: str, fact: Fact, passage: Passage) -> bool:
    """Whether a neighbouring sentence has more of the text's words than its own has."""
    said = stems(text) - stems(fact.topic)
    return any(len(said & stems(f.text)) > len(said & stems(fact.text)) for f in passage.facts)


def fault_in_question(question: str, fact: Fact, passage: Passage) -> str | None:
    if not question.endswith(("?", "？")) or not 3 <= len(words(question)) <= 40:
        return "malformed"
    about = f"{fact.topic}\n{fact.text}"
    vague = set(words(question)[:5]) & PRONOUNS and not names(question)
    if vague or _talks_of_the_page(question, fact):
        return "does not stand alone"
    # What the topic alone supplies would fit every sentence of the passage.
    if not stems(question) & ((stems(fact.text) - stems(fact.topic)) or stems(fact.text)):
        return "not about its sentence"
    if len(stems(question) & stems(about)) < len(stems(question)) / 2:
        return "not about its sentence"
    if _fits_another(question, fact, passage):
        return "not about its sentence"
    return _invented(question, about)


def fault_in_statement(statement: str, fact: Fact, source: str) -> str | None:
    """For an answer or a restatement in the teacher's own words."""
    if len(words(statement)) < 2 or not statement.rstrip("\"'”)`").endswith((".", "。", "!")):
        return "malformed"
    if _talks_of_the_page(statement, fact):
        return "does not stand alone"
    # A neighbouring sentence's number or name is the likeliest wrong answer.
    if invented := _invented(statement, f"{fact.topic}\n{fact.text}"):
        return invented
    if len(stems(statement) & stems(source)) < 0.7 * len(stems(statement)):
        return "not supported by the passage"
    return None


def _is_negated(text: str) -> bool:
    return bool(set(words(text)) & word_set("negations"))


def fault_in_restatement(restatement: str, fact: Fact, passage: Passage) -> str | None:
    if words(restatement) == words(fact.text):
        return "repeated"
    if fault := fault_in_statement(restatement, fact, passage.source):
        return fault
    kept = numbers(fact.text) <= numbers(restatement)
    kept &= not _fits_another(restatement, fact, passage)
    kept &= stems(" ".join(names(fact.text))) <= stems(restatement)
    kept &= len(stems(fact.text) & stems(restatement)) >= 0.7 * len(stems(fact.text))
    return (
        None if kept and _is_negated(restatement) == _is_negated(fact.text) else "changes the fact"
    )


def fault_in_answer(answer: str, question: str, fact: Fact, source: str) -> str | None:
    if fault := fault_in_statement(answer, fact, source):
        return fault
    if not (stems(answer) - stems(question)) & stems(fact.text):
        return "does not answer"
    return "changes the fact" if _is_negated(answer) != _is_negated(fact.text) else None


def fault_in_exchange(kind: str, question: str, answer: str, passage: Passage) -> str | None:
    """For what was written on a whole passage. A worked example may bring numbers of its own."""
    source = f"{passage.heading}\n{passage.source}"
    whole = Fact(source, "")
    if not question.endswith(("?", "？")) or not 2 <= len(words(question)) <= 50:
        return "malformed"
    if not words(answer) or not answer.rstrip("\"'”)*").endswith((".", "。", "!", "`")):
        return "malformed"
    vague = kind != "follow-up" and set(words(question)[:5]) & PRONOUNS and not names(question)
    if vague or _talks_of_the_page(f"{question} {answer}", whole):
        return "does not stand alone"
    known = f"{source} {question} {' '.join(numbers(answer))}" if kind == "example" else source
    if invented := _invented(question, known) or _invented(answer, known):
        return invented
    new = stems(answer) - stems(question)
    if not new:
        return "does not answer"
    return "not supported by the passage" if len(new & stems(known)) < 0.6 * len(new) else None


def fault_in_test(question: str, answer: str) -> str | None:
    """A question to train on may be clumsy. One that a model is marked on must be whole."""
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
