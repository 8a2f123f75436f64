"""Dataset rows as short passages of facts, ranked by how much they are worth studying."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from shelftune.chat.rows import Row
from shelftune.files import digest
from shelftune.sentences import SENTENCE_END, pieces
from shelftune.study.words import WORD, is_content, listed, names, numbers, word_set, words

FACTS_PER_PASSAGE = 6
FACT_CHARS = 400
CODE_CHARS = 1200
HEADING = re.compile(r"#{1,6} +(?:(?:Chapter|Section|Part) +\w+[.:]? +|[\d.]+ +)?(.*)", re.I)
FENCED = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Fact:
    """A sentence, or a piece of code, that questions are asked about."""

    text: str
    topic: str
    """What the text is about where it does not say: its heading, or the sentence it leans on."""
    leans: bool = False

    @property
    def answer(self) -> str:
        """Alone, "He called it a heresy" does not say who did."""
        return f"{self.topic} {self.text}" if self.leans else self.text


@dataclass(frozen=True)
class Passage:
    row: str
    heading: str
    text: str
    facts: tuple[Fact, ...]
    is_code: bool = False
    headings: tuple[str, ...] = ()
    """Those that it stands under, outermost first."""
    first: bool = False

    @property
    def id(self) -> str:
        return digest(self.text, [(fact.text, fact.topic) for fact in self.facts])

    @property
    def source(self) -> str:
        """All that an answer may draw on."""
        return "\n".join(dict.fromkeys([*(fact.topic for fact in self.facts), self.text]))


def split_sentences(paragraph: str) -> Iterator[str]:
    for line in paragraph.splitlines():
        line = re.sub(r"^\s*(?:[-*•]|\d+[.)])\s+", "", line)
        ends = [found.end() for found in SENTENCE_END.finditer(line)]
        for start, stop in zip([0, *ends], [*ends, len(line)], strict=True):
            yield from pieces(line[start:stop].strip(), FACT_CHARS)


def bears_fact(sentence: str) -> bool:
    """A statement in words: no question, no lead-in, and no row of bare symbols."""
    found = words(sentence)
    letters = sum(character.isalpha() for character in sentence)
    stated = not sentence.endswith(("?", "？", ":"))
    return (
        stated
        and len(found) >= 4
        and sum(map(is_content, found)) >= 2
        and letters >= len(sentence) / 2
    )


def paragraph_facts(paragraph: str, heading: str) -> Iterator[Fact]:
    anchor = ""
    for sentence in split_sentences(paragraph):
        leans = bool(set(words(sentence)[:1]) & word_set("pointers"))
        if bears_fact(sentence):
            yield (
                Fact(sentence, anchor, leans=True) if leans and anchor else Fact(sentence, heading)
            )
        anchor = anchor if leans else sentence


def _prose(row: Row, seen: set[str]) -> Iterator[Passage]:
    heading = ""
    for paragraph in FENCED.sub("", row["text"]).split("\n\n"):
        if title := HEADING.fullmatch(paragraph.strip()):
            heading = title[1]
            continue
        # Rows overlap, so a sentence may come twice.
        facts = [fact for fact in paragraph_facts(paragraph, heading) if fact.text not in seen]
        seen.update(fact.text for fact in facts)
        for first in range(0, len(facts), FACTS_PER_PASSAGE):
            some = tuple(facts[first : first + FACTS_PER_PASSAGE])
            yield Passage(row["id"], heading, " ".join(fact.text for fact in some), some)


def passages(rows: Iterable[Row]) -> Iterator[Passage]:
    """The user's own conversations are already in the form that a model learns from."""
    seen: set[str] = set()
    for row in rows:
        if "text" in row:
            yield from _prose(row, seen)
        elif row.get("kind") == "code":
            asked, code = (entry["content"] for entry in row["messages"][-2:])
            if len(code) <= CODE_CHARS:
                yield Passage(row["id"], "", code, (Fact(code, asked),), is_code=True)


def _information(fact: Fact) -> float:
    """Definitions, names and a few numbers count for; symbols and great length against."""
    marks = min(2, len(names(fact.text))) + min(2, len(numbers(fact.text)))
    defines = bool(re.search(listed("definitions"), fact.text))
    wordy = sum(len(word) for word in WORD.findall(fact.text) if len(word) > 1) / len(fact.text)
    whole = fact.text.endswith((".", "。"))
    return (1 + marks / 2 + 1.5 * defines) * wordy**2 * (1 + whole) / max(1, len(fact.text) / 160)


def ranked(found: Iterable[Passage]) -> list[Passage]:
    """Best first. A passage's rank depends on itself alone, so a new book reorders no other."""

    def worth(passage: Passage) -> tuple[float, str]:
        return -sum(map(_information, passage.facts)) / (len(passage.facts) + 0.5), passage.id

    return sorted(found, key=worth)
