"""The prompt that shows search results to a model. Chat, evaluation and training all use it."""

from collections.abc import Sequence

from shelftune.runtime.files import read_data
from shelftune.search.query import search_words, word_list
from shelftune.search.spans import Span, sentence_spans, widened

SHORT_CHARS = 400


def excerpt(text: str, quote: Span, chars: int) -> str:
    """The quote in up to `chars` of context. If it starts with a pronoun, add the one before."""
    sentences = sentence_spans(text)
    start, stop = widened(sentences, quote, chars)
    place = sentences.index(quote)
    if place and set(search_words(text[slice(*quote)])[:1]) & word_list("back_references"):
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
    wording = read_data(__file__, "prompt.yaml")
    shown = (wording["excerpt"].format(number=n, text=text) for n, text in enumerate(excerpts, 1))
    return str(wording["prompt"]).format(excerpts="\n".join(shown), question=question)
