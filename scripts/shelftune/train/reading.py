"""Rows that teach a model to answer from the excerpts that it is shown, and not from memory."""

import heapq
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from random import Random

from shelftune.models.chat.messages import Message, message
from shelftune.models.chat.rows import Row
from shelftune.search.prompt import excerpt, reading_prompt
from shelftune.search.spans import Span, sentence_spans
from shelftune.study.methods.cues import cloze
from shelftune.study.passages import Fact, bears_fact
from shelftune.study.words import names, stems
from shelftune.train.rehearsal.wording import wording

POOL_ROWS = 300
"""Dataset rows to draw sentences from, so that the cost does not grow with the shelf."""
# Search mostly puts the right excerpt first, and a model should know that.
FIRST_SHARE = 0.8
NO_ANSWER_SHARE = 0.1
CONTRADICTING_SHARE = 0.6
"""The share of the teacher's questions whose excerpt contradicts the answer that was studied."""
MIN_TEACHER_SHARE = 0.3
NEAR_MISSES = 24
_NUMBER = re.compile(r"\b\d+(?:[.,]\d+)*\b")


@dataclass(frozen=True, eq=False)
class Sentence:
    around: str
    span: Span
    stems: set[str]

    @property
    def text(self) -> str:
        return self.around[slice(*self.span)]


@dataclass(frozen=True)
class ReadingQuestion:
    question: str
    source: Sentence
    written: str | None = None
    """The teacher's answer, where that is not the sentence itself."""


def _sentences(text: str) -> list[Sentence]:
    spans = [span for span in sentence_spans(text) if bears_fact(text[slice(*span)])]
    found = [Sentence(text, span, stems(text[slice(*span)])) for span in spans]
    return [sentence for sentence in found if not sentence.text.startswith("```")]


def _cloze_question(sentence: str, rng: Random) -> str:
    words = wording("reading")
    return cloze(Fact(sentence, ""), words["frames"], words["asking"], rng, cue_share=0.3)


class ReadingRows:
    def __init__(self, dataset: Iterable[Row], study: Sequence[Row], excerpt_chars: int) -> None:
        self._chars = excerpt_chars
        questions = [row for row in study if row.get("kind") in ("question", "reverse")]
        studied = {row.get("row") for row in questions}
        pool = heapq.nsmallest(
            POOL_ROWS,
            (row for row in dataset if "text" in row),
            key=lambda row: (row.get("id") not in studied, row.get("id", "")),
        )
        by_row = [(row.get("id"), _sentences(row["text"])) for row in pool]
        # Rows overlap, so a sentence may come twice.
        self.sentences = list({s.text: s for _, found in by_row for s in found}.values())
        self._names = sorted({name for s in self.sentences for name in names(s.text)})
        self._questions: list[ReadingQuestion] = []
        sentences_of = dict(by_row)
        for row in questions:
            if candidates := sentences_of.get(row.get("row")):
                question, answer = (entry["content"] for entry in row["messages"][:2])
                said = stems(answer)
                source = max(candidates, key=lambda s: len(s.stems & said) / len(s.stems | said))
                self._questions.append(
                    ReadingQuestion(question, source, None if answer in source.around else answer)
                )
        # A model that can answer in its own words must not be taught to recite.
        written = sum(asked.written is not None for asked in self._questions)
        self._teacher_share = max(MIN_TEACHER_SHARE, written / max(len(self._questions), 1))

    def _near_misses(self, asked: ReadingQuestion) -> list[Sentence]:
        """What a search would find beside the right sentence, nearest first."""
        wanted, right = stems(asked.question), asked.source.text
        nearest = heapq.nlargest(NEAR_MISSES, self.sentences, lambda s: len(s.stems & wanted))
        return [s for s in nearest if right not in excerpt(s.around, s.span, self._chars)]

    def _changed(self, texts: list[str], asked: ReadingQuestion, rng: Random) -> list[str]:
        """Replace a number or name in the texts, so that the answer cannot come from memory."""
        sentence = asked.source.text
        spans = [*_NUMBER.findall(sentence), *names(sentence)]
        spans = [span for span in spans if span not in asked.question and span in texts[-1]]
        if not spans:
            return texts
        old = rng.choice(spans)
        new = re.sub(r"\d", lambda _: str(rng.randint(1, 9)), old)
        new = new if old[0].isdigit() else rng.choice(self._names)
        return [re.sub(rf"\b{re.escape(old)}\b", lambda _: new, text) for text in texts]

    def messages(self, rng: Random) -> list[Message]:
        """Generate one question with its excerpts and answer. `sentences` must not be empty."""
        if by_teacher := bool(self._questions) and rng.random() < self._teacher_share:
            asked = rng.choice(self._questions)
        else:
            source = rng.choice(self.sentences)
            asked = ReadingQuestion(_cloze_question(source.text, rng), source)
        misses, count = self._near_misses(asked), rng.choice([1, 2, 2, 3])
        no_answer = bool(misses) and rng.random() < NO_ANSWER_SHARE
        # The nearest misses may hold the answer too, so take the farthest.
        wrong = misses[-count:] if no_answer else misses[: count - 1]
        excerpts = [excerpt(sentence.around, sentence.span, self._chars) for sentence in wrong]
        if no_answer:
            answer = rng.choice(wording("reading")["declines"])
        else:
            right, said = (
                excerpt(asked.source.around, asked.source.span, n) for n in (self._chars, 0)
            )
            answer = asked.written or said
            if by_teacher and rng.random() < CONTRADICTING_SHARE:
                right, answer = self._changed([right, answer], asked, rng)
            first = rng.random() < FIRST_SHARE or not excerpts
            excerpts.insert(0 if first else rng.randint(1, len(excerpts)), right)
        prompt = reading_prompt(asked.question, excerpts)
        return [message("user", prompt), message("assistant", answer)]
