"""The prompts that show search results to a model. Chat, evaluation and training all use them."""

import re
from collections.abc import Sequence

from shelftune.runtime.files import read_data
from shelftune.search.follow_ups import subject_terms
from shelftune.search.query import search_words, terms_in, word_list
from shelftune.search.source import Source
from shelftune.search.spans import Span, sentence_spans

SHORT_CHARS = 400
# Ollama reads these as the chat format's own tokens, even inside a message.
_SPECIAL_TOKEN = re.compile(
    r"<(?=[|｜][^\s<>]+>|/?(?:s|think|tool_call|tool_response|(?:start|end)_of_turn)>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_CALLS)])"
)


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


def short_excerpt(text: str, quote: Span, question: str = "") -> str:
    """For a small model: the sentence, and the next of its paragraph if that is short.

    If the sentence has the question's whole subject, or starts with a word of it, the next must
    refer back to it. Otherwise the model may answer "What is theta?" with the sentence on vega.
    """
    found = excerpt(text, quote, 0)
    stop = next((stop for start, stop in sentence_spans(text) if start >= quote[1]), quote[1])
    following = text[quote[1] : stop]
    fits = len(found) + len(following) <= SHORT_CHARS and "\n\n" not in following
    asked = set(subject_terms(question))
    is_complete = asked and (terms_in(found, asked) == asked or asked & {*search_words(found)[:1]})
    refers_back = word_list("back_references").intersection(search_words(following)[:1])
    return found + following if fits and (refers_back or not is_complete) else found


def reading_prompt(question: str, excerpts: Sequence[str]) -> str:
    """The prompt for a small model. `excerpts` are best first."""
    wording = read_data(__file__, "prompt.yaml")
    shown = (wording["excerpt"].format(number=n, text=text) for n, text in enumerate(excerpts, 1))
    return str(wording["prompt"]).format(excerpts="\n".join(shown), question=question)


def plain(text: str) -> str:
    """Break up special tokens, so that a book cannot end the user's turn."""
    return _SPECIAL_TOKEN.sub(r"\g<0> ", text)


def fence(text: str) -> str:
    """A run of quotation marks that the text does not hold, and so cannot close."""
    return '"' * max([3, *(len(run) + 1 for run in re.findall('"+', text))])


def place(source: Source) -> str:
    """The citation without the file's name."""
    return source.citation.removesuffix(f" ({' '.join(source.path.split())})")


def numbered(sources: Sequence[Source]) -> str:
    """Each source's text under its number, author, title and place."""
    layout = read_data(__file__, "passages.yaml")["passage"]
    shown = (
        layout.format(number=number, place=place(each), fence=fence(text), text=text)
        for number, each in enumerate(sources, 1)
        for text in [each.labelled_text]
    )
    return plain("\n\n".join(shown))


def passages_prompt(question: str, sources: Sequence[Source]) -> str:
    """The prompt for a capable model, which marks each claim with its source's number."""
    prompt = str(read_data(__file__, "passages.yaml")["prompt"])
    return prompt.format(passages=numbered(sources), question=question)
