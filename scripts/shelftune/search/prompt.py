"""The prompt that shows search results to a model. Chat, evaluation and training all use it."""

from collections.abc import Sequence

from shelftune.runtime.files import read_data
from shelftune.search.query import search_words, word_list
from shelftune.search.spans import Span, sentence_spans

SHORT_CHARS = 400


def excerpt(text: str, quote: Span, chars: int) -> str:
    """The quote in up to `chars` of context. If it starts with a pronoun, add the one before."""
    sentences = sentence_spans(text)
    place = low = high = sentences.index(quote)
    for _ in sentences:  # Take a neighbour from either side in turn.
        if low and sentences[high][1] - sentences[low - 1][0] <= chars:
            low -= 1
        if high + 1 < len(sentences) and sentences[high + 1][1] - sentences[low][0] <= chars:
            high += 1
    if place and set(search_words(text[slice(*quote)])[:1]) & word_list("back_references"):
        low = min(low, place - 1)
    return text[sentences[low][0] : sentences[high][1]]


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
