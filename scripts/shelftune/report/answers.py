"""Each question with every model's reply. Book text is cut to the sentence with the answer."""

from dataclasses import replace

from shelftune.evaluate.results import Results
from shelftune.evaluate.trials import Trial
from shelftune.search.query import terms
from shelftune.search.spans import sentence_spans
from shelftune.text.matching import mentions

TOOL_MEASURES = ("single_call", "choice", "no_call", "after_result")
"""The `source` of these measures lists tools, and holds no book text."""


def _quotation(text: str, trial: Trial) -> str:
    """Of the sentences that hold an answer, the one closest to the question. It may be empty."""
    sentences = (text[start:stop] for start, stop in sentence_spans(text))
    answering = (sentence for sentence in sentences if mentions(sentence, trial.expected))
    asked = set(terms(trial.question))
    return max(answering, key=lambda sentence: len(asked & set(terms(sentence))), default="")


def _shareable(trial: Trial, measure: str) -> Trial:
    source = trial.source if measure in TOOL_MEASURES else _quotation(trial.source, trial)
    retrieved = [_quotation(excerpt, trial) for excerpt in trial.retrieved]
    return replace(trial, source=source, retrieved=retrieved)


def answers(results: Results) -> dict[str, list[dict[str, Trial]]]:
    """For each measure, one entry for each question, which maps a model to its trial."""
    return {
        measure: [
            {who: _shareable(trial, measure) for who, trial in zip(by_model, trials, strict=True)}
            for trials in zip(*by_model.values(), strict=True)
        ]
        for measure, by_model in results.trials.items()
    }
