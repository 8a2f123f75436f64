"""Checking what a teacher wrote in its own words. Each rule looks for a sign of a falsehood.

New wording is what the teacher is asked for, so it is no such sign. judge.py reads for sense.
"""

import re
from functools import cached_property
from itertools import pairwise

from text_to_num import alpha2digit

from shelftune.study.arithmetic import fault_in_numbers, values
from shelftune.study.passages import BULLET, StudyPassage
from shelftune.study.replies import Statement, pattern
from shelftune.study.words import is_content, names, stem, words
from shelftune.text.sentences import UNSPACED, split_sentences

ENGLISH_SHARE = 0.2
"""English prose has at least this share of the common words of words.yaml."""
_CHARACTER = re.compile(f"[{UNSPACED}]")
_CLAUSE_END = re.compile(r"[,;:，；]|\b(?:but|while|whereas|although|because|and)\b")


def _roots(text: str) -> set[str]:
    """The starts of the content words, which match in any language despite their endings."""
    spaced = _CHARACTER.sub(r" \g<0> ", text)
    return {stem(word)[:4] for word in words(spaced) if is_content(word)}


def _claims(sentence: str) -> tuple[set[tuple[str, ...]], set[tuple[str, ...]]]:
    """What is affirmed and what is negated, as content words and as pairs of them."""
    affirmed, negated = set[tuple[str, ...]](), set[tuple[str, ...]]()
    for clause in _CLAUSE_END.split(sentence):
        before, *after = (
            [stem(word) for word in words(part) if is_content(word)]
            for part in pattern("negation").sub("\0", clause).split("\0")
        )
        affirmed |= {*zip(before), *pairwise(before)}
        negated |= {tuple(scope[:size]) for scope in after if scope for size in (1, 2)}
    return affirmed, negated


def _denies(text: str) -> bool:
    return bool(pattern("negation").search(text) or pattern("denial").search(text))


def _contradicts(sentence: str, question: str, original: str, is_english: bool) -> bool:
    if pattern("negation").search(sentence) and not _denies(original):
        return True
    if not is_english:  # Elsewhere a negation need not come just before what it negates.
        return False
    (affirmed, negated), (true, false) = _claims(sentence), _claims(original)
    if (negated - affirmed) & (true - false) and not pattern("denial").search(original):
        return not any(len(claim) == 2 for claim in negated & false)
    return bool(affirmed & (false - true)) and not _denies(f"{question} {sentence}")


class Checker:
    def __init__(self, passage: StudyPassage) -> None:
        self._source = f"{passage.heading}\n{passage.source}"
        self._is_code = passage.is_code

    @cached_property
    def _known_roots(self) -> set[str]:
        spelt_out = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", self._source)
        return _roots(self._source) | _roots(spelt_out)

    @cached_property
    def _known_numbers(self) -> set[float]:
        return values(self._source) | values(alpha2digit(self._source, "en", threshold=0))

    @cached_property
    def _is_english(self) -> bool:
        found = words(self._source)
        return sum(not is_content(word) for word in found) >= ENGLISH_SHARE * len(found)

    @cached_property
    def _sentences(self) -> list[tuple[str, set[str]]]:
        lines = self._source.splitlines()
        return [(text, _roots(text)) for line in lines for text in split_sentences(line)]

    def _leans_on_the_page(self, question: str, text: str) -> bool:
        """A phrase such as "the passage of the bill" is allowed where the source has it too."""
        talk = pattern("page_talk").finditer(f"{question} {text}")
        if any(found[0].casefold() not in self._source.casefold() for found in talk):
            return True
        if self._is_code or not question:
            return False
        rest = pattern("unsaid").sub("", question)
        is_unnamed = rest != question and not (names(f"a {rest.partition(' ')[2]}") or values(rest))
        return is_unnamed or bool(pattern("pointing").search(question))

    def _closest(self, text: str, question: str) -> list[str]:
        said, asked = _roots(text), _roots(question)
        likeness = {s: (len(own & said), len(own & asked)) for s, own in self._sentences}
        best = max(likeness.values())
        return [sentence for sentence in likeness if likeness[sentence] == best]

    def _changes_negation(self, question: str, text: str) -> bool:
        """Each sentence is compared with those of the passage that are most like it.

        It may join two of them, so a negated clause brings its own closest ones.
        """
        if not pattern("negation").search(f"{text} {self._source}"):
            return False
        for sentence in (part for line in text.splitlines() for part in split_sentences(line)):
            negated = filter(pattern("negation").search, _CLAUSE_END.split(sentence))
            closest = (s for part in (sentence, *negated) for s in self._closest(part, question))
            if all(_contradicts(sentence, question, s, self._is_english) for s in closest):
                return True
        return False

    def fault(self, statement: Statement) -> str | None:
        """The reason to reject the statement, if there is one."""
        question = statement.question
        text = "\n".join(BULLET.sub("", line) for line in statement.text.splitlines())
        if len(words(question or text)) < (2 if question else 3) or not words(text):
            return "malformed"
        if self._leans_on_the_page(question, text):
            return "does not stand alone"
        # "Two" mostly counts things that the passage lists.
        counted = (re.sub(r"\b[Tt]wo\b(?! \w+ (at|of|for) \W?\d)", "", t) for t in (question, text))
        if fault := fault_in_numbers(next(counted), next(counted), self._known_numbers):
            return fault
        said, asked = _roots(text), _roots(question)
        chooses = " or " in question or words(text)[0] == "no"
        if question and not (said - asked or values(text) - values(question) or chooses):
            return "does not answer"
        if self._is_code:  # Prose about code has words and negations that the code lacks.
            return None if (said | asked) & self._known_roots else "not supported"
        named = _roots(" ".join(names(question) + names(text)))
        if self._is_english and not named <= self._known_roots:
            return "name not in the passage"
        if len(said - asked) > 2 and not ((said - asked) & self._known_roots or values(text)):
            return "not supported"
        return "changes the fact" if self._changes_negation(question, text) else None
