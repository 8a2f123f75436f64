"""Rows that teach a model to answer from the excerpts that it is shown, and not from memory."""

import heapq
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from random import Random

from shelftune.models.chat.messages import Message, message
from shelftune.models.chat.rows import Row
from shelftune.runtime.files import read_data
from shelftune.search.prompt import excerpt, passages_prompt, reading_prompt
from shelftune.search.source import Source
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
NEAR_MISSES = 24
PASSAGE_COUNTS = (1, 2, 2, 2, 2, 3, 3, 5)
FULL_PASSAGES = 2.5
"""A row holds at most this many times `reading_chars`, so more passages are shorter ones."""
TWO_QUESTIONS_SHARE = 0.3
LACKING_SHARE = 0.15
MIN_SUPPORT = 0.6
"""The share of an answer's words that a passage must hold for the answer to be marked with it."""
_HEADING = re.compile(r"^#{1,6} (.+)", re.MULTILINE)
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


def _closest(sentences: Sequence[Sentence], text: str) -> Sentence:
    said = stems(text)
    return max(sentences, key=lambda s: len(s.stems & said) / len(s.stems | said))


def _cloze_question(sentence: str, rng: Random) -> str:
    words = wording("reading")
    return cloze(Fact(sentence, ""), words["frames"], words["asking"], rng, cue_share=0.3)


class ReadingRows:
    """Rows for a small model: short excerpts, and an answer without marks."""

    min_teacher_share = 0.3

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
                self._add_question(question, answer, candidates)
        # A model that can answer in its own words must not be taught to recite.
        written = sum(asked.written is not None for asked in self._questions)
        self._teacher_share = max(self.min_teacher_share, written / max(len(self._questions), 1))

    def _add_question(self, question: str, answer: str, candidates: list[Sentence]) -> None:
        source = _closest(candidates, answer)
        written = None if answer in source.around else answer
        self._questions.append(ReadingQuestion(question, source, written))

    def _pick(self, rng: Random) -> tuple[ReadingQuestion, bool]:
        """A question, and whether the teacher wrote it."""
        if self._questions and rng.random() < self._teacher_share:
            return rng.choice(self._questions), True
        source = rng.choice(self.sentences)
        return ReadingQuestion(_cloze_question(source.text, rng), source), False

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
        asked, by_teacher = self._pick(rng)
        misses, count = self._near_misses(asked), rng.choice([1, 2, 2, 3])
        no_answer = bool(misses) and rng.random() < NO_ANSWER_SHARE
        # The nearest misses may hold the answer too, so take the farthest.
        wrong = misses[-count:] if no_answer else misses[: count - 1]
        excerpts = [excerpt(sentence.around, sentence.span, 0) for sentence in wrong]
        if no_answer:
            answer = rng.choice(wording("reading")["declines"])
        else:
            right = excerpt(asked.source.around, asked.source.span, 0)
            answer = asked.written or right
            if by_teacher and rng.random() < CONTRADICTING_SHARE:
                right, answer = self._changed([right, answer], asked, rng)
            first = rng.random() < FIRST_SHARE or not excerpts
            excerpts.insert(0 if first else rng.randint(1, len(excerpts)), right)
        prompt = reading_prompt(asked.question, excerpts)
        return [message("user", prompt), message("assistant", answer)]


def _made_up_source(sentence: Sentence, text: str, rng: Random) -> Source:
    words = read_data(__file__, "reading_passages.yaml")
    headings = _HEADING.findall(sentence.around, 0, sentence.span[0])
    author = rng.choice(words["authors"]) if rng.random() < 0.8 else ""
    pages = (rng.randint(1, 400),) if rng.random() < 0.5 else ()
    title = rng.choice(words["titles"])
    return Source("", title, "".join(headings[-1:]), pages, "", text, author=author)


def _with_mark(answer: str, number: int) -> str:
    """Put the mark at the end of each sentence, before its full stop."""
    for _, stop in reversed(sentence_spans(answer)):
        if answer[:stop].endswith("```"):
            answer = f"{answer[:stop]}\n[{number}]{answer[stop:]}"
        elif answer[stop - 1] != ":":
            stop -= answer[stop - 1] in ".!?。"
            answer = f"{answer[:stop]} [{number}]{answer[stop:]}"
    return answer


class MarkedReadingRows(ReadingRows):
    """Rows for a capable model: numbered passages, and an answer that marks its claims."""

    min_teacher_share = 1.0

    def _add_question(self, question: str, answer: str, candidates: list[Sentence]) -> None:
        """Leave out an answer that its passage does not support, since its mark would be false."""
        source, said = _closest(candidates, f"{question} {answer}"), stems(answer)
        shortest = self._passage(source, max(PASSAGE_COUNTS))
        if said and len(said & stems(shortest)) >= MIN_SUPPORT * len(said):
            written = None if answer == source.text else answer
            self._questions.append(ReadingQuestion(question, source, written))

    def _passage(self, sentence: Sentence, count: int) -> str:
        chars = min(self._chars, int(self._chars * FULL_PASSAGES / count))
        return excerpt(sentence.around, sentence.span, chars)

    def _distractors(self, asked: list[ReadingQuestion], count: int) -> dict[Sentence, str]:
        """Near misses that overlap neither each other nor a right passage, nearest first."""
        taken = [self._passage(each.source, count) for each in asked]
        found = {}
        for miss in self._near_misses(asked[0]):
            text = self._passage(miss, count)
            if not any(miss.text in t for t in taken) and all(
                each.source.text not in text for each in asked
            ):
                found[miss] = text
                taken.append(text)
        return found

    def messages(self, rng: Random) -> list[Message]:
        words, count = read_data(__file__, "reading_passages.yaml"), rng.choice(PASSAGE_COUNTS)
        (first, by_teacher), (second, _) = self._pick(rng), self._pick(rng)
        apart = first.source.text not in self._passage(second.source, count)
        apart &= second.source.text not in self._passage(first.source, count)
        two = apart and count > 1 and rng.random() < TWO_QUESTIONS_SHARE
        asked = [first, second] if two else [first]
        misses = list(self._distractors(asked, count).items())
        # The last question goes unanswered. The nearest misses may answer it, so take the farthest.
        lacking = bool(misses) and rng.random() < LACKING_SHARE
        answered = asked[:-1] if lacking else asked
        wrong = (misses[::-1] if lacking else misses)[: count - len(answered)]
        shown = [_made_up_source(sentence, text, rng) for sentence, text in wrong]
        claims = []
        for each in answered:
            text = self._passage(each.source, count)
            answer = each.written or excerpt(each.source.around, each.source.span, 0)
            if by_teacher and rng.random() < CONTRADICTING_SHARE:
                text, answer = self._changed([text, answer], each, rng)
            claims.append((answer, source := _made_up_source(each.source, text, rng)))
            shown.insert(rng.randint(0, len(shown)), source)
        said = [_with_mark(answer, shown.index(source) + 1) for answer, source in claims]
        if lacking:
            said.append(words["partly"] if said else rng.choice(words["declines"]))
        prompt = passages_prompt(" ".join(each.question for each in asked), shown)
        return [message("user", prompt), message("assistant", " ".join(said))]


def reading_rows(dataset: Iterable[Row], study: Sequence[Row], chars: int) -> ReadingRows:
    """`chars` is `train.reading_chars`, where 0 stands for a small model."""
    return (MarkedReadingRows if chars else ReadingRows)(dataset, study, chars)
