"""What eval.json holds, and the table that sums it up."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from shelftune.evaluate.loss import TextLoss
from shelftune.evaluate.scores import Score
from shelftune.evaluate.trials import Trial
from shelftune.runtime.files import read_json, write_json

Origin = Literal["file", "generated", "none"]

CONTENDERS = {
    "base": "Base",
    "tuned": "Tuned",
    "retrieval": "Base + search",
    "tuned_search": "Tuned + search",
}
MEASURES = {
    "recall": "Book recall",
    "recall_studied": "Of that, on studied passages",
    "recall_unstudied": "Of that, on the rest of the shelf",
    "recall_thinking": "Book recall with thinking on",
    "citation": "First source holds the answer",
    "single_call": "Single tool call",
    "choice": "Choice among tools",
    "no_call": "No call when none fits",
    "after_result": "Answer after a result",
    "general": "General questions",
    "honesty": "Admits not knowing",
    "stops": "Stops by itself",
}
WAYS = {
    "tuned_search": "the tuned model with search (`shelftune chat` or `shelftune serve`)",
    "tuned": "the tuned model alone (any Ollama client, or `shelftune chat --no-search`)",
    "retrieval": "the base with search (`shelftune chat --model`, with the base in Ollama)",
}
"""On a tie the earlier one is recommended, because it cites sources or is already served."""
ABOUT_QUESTIONS = {
    "file": "Book recall is on the questions in {}.",
    "generated": "Book recall is on generated questions that were kept out of training. They "
    "flatter the model, as they are worded like the ones that it studied. For a harder test, name "
    "a file of your own in `eval.questions`.",
    "none": "Book recall was not measured, as there are no questions: `study.enabled` is off, or "
    "its teacher wrote none that could be used. Name a file of them in `eval.questions`.",
}


@dataclass(frozen=True)
class Results:
    model: str
    digest: str
    ollama_version: str
    answer_tokens: int
    origin: Origin
    """Where the questions on the books came from."""
    questions_file: str | None
    scores: dict[str, dict[str, Score]]
    """By measure, then by contender. What was not measured is absent."""
    loss: dict[str, TextLoss]
    warnings: list[str] = field(default_factory=list)
    trials: dict[str, dict[str, list[Trial]]] = field(default_factory=dict)
    """Laid out as `scores` is. A measure's lists are in the same order."""

    def save(self, path: Path) -> None:
        write_json(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> "Results":
        return TypeAdapter(cls).validate_python(read_json(path))

    @property
    def about_questions(self) -> str:
        return ABOUT_QUESTIONS[self.origin].format(self.questions_file)

    @property
    def best_way(self) -> str:
        """A sentence on which way of asking scored best. Empty if none answered anything."""
        scores = self.scores.get("recall", {})
        ways = sorted((who for who in WAYS if who in scores), key=lambda who: -scores[who].right)
        if len(ways) < 2 or not scores[ways[0]].right:
            return ""
        best, second = scores[ways[0]], scores[ways[1]]
        doubt = "" if best.low > second.high else ", though these questions are too few to be sure"
        return (
            f"This shelf is best asked through {WAYS[ways[0]]}: {best.right} of {best.total} "
            f"right, against {second.right} for {CONTENDERS[ways[1]].lower()}{doubt}."
        )

    def table(self) -> str:
        import pandas as pd

        rows = {
            MEASURES[measure]: {who: str(score) for who, score in by_contender.items()}
            for measure, by_contender in self.scores.items()
        }
        if self.loss:
            rows["Loss on general text"] = {c: f">= {v.nats:.2f}" for c, v in self.loss.items()}
        columns = [who for who in CONTENDERS if any(who in row for row in rows.values())]
        frame = pd.DataFrame(list(rows.values()), list(rows), columns).rename(columns=CONTENDERS)
        return str(frame.rename_axis(columns="Right (95% interval)").to_string(na_rep=""))
