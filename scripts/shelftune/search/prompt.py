"""The prompt that shows a model what was looked up, in chat, evaluation and training alike."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import yaml

from shelftune.search.query import word_list, words
from shelftune.search.spans import Span, sentence_spans, widened

SHORT_CHARS = 400


@cache
def _wording() -> dict[str, str]:
    return dict(yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text("utf-8")))


def excerpt(text: str, quote: Span, chars: int) -> str:
    """A sentence of a passage with up to `chars` of text in all, and the sentence it leans on."""
    sentences = sentence_spans(text)
    start, stop = widened(sentences, quote, chars)
    place = sentences.index(quote)
    if place and set(words(text[slice(*quote)])[:1]) & word_list("leaning"):
        start = min(start, sentences[place - 1][0])
    return text[start:stop]


def short_excerpt(text: str, quote: Span) -> str:
    """For a small model: the sentence, and the next of its paragraph if that is short."""
    found = excerpt(text, quote, 0)
    stop = next((stop for start, stop in sentence_spans(text) if start >= quote[1]), quote[1])
    following = text[quote[1] : stop]
    fits = len(found) + len(following) <= SHORT_CHARS and "\n\n" not in following
    return found + following if fits else found


def reading_prompt(question: str, excerpts: Sequence[str]) -> str:
    """`excerpts` are best first."""
    shown = (
        _wording()["excerpt"].format(number=number, text=text)
        for number, text in enumerate(excerpts, 1)
    )
    return _wording()["prompt"].format(excerpts="\n".join(shown), question=question)
