"""The evaluate stage: from the published model and base.gguf to eval.json."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from shelftune.chat.format import ChatFormat
from shelftune.chat.rows import read_rows
from shelftune.chat.tokens import ChatTokenizer
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.evaluate import loss, suite
from shelftune.evaluate.knowledge import general_questions, honesty, recall
from shelftune.evaluate.questions import Question
from shelftune.evaluate.results import Results
from shelftune.evaluate.retrieval import Index
from shelftune.evaluate.scores import Score
from shelftune.evaluate.served import Model, served, served_base
from shelftune.evaluate.tool_use import KINDS, tool_use
from shelftune.evaluate.trials import Trial, cases
from shelftune.files import read_json
from shelftune.models.record import read_serving
from shelftune.ollama.server import connect
from shelftune.progress import progress, say
from shelftune.publish.definition import Definition

T = TypeVar("T")

IN_WORDS = ("recall", "general", "honesty")
"""The measures whose replies count towards the share that stops by itself."""


def _collect(title: str, total: int, unit: str, items: Iterable[T]) -> list[T]:
    found = []
    with progress(title, total, unit) as task:
        for item in items:
            found.append(item)
            task.advance()
    return found


def _examine(model: Model, who: str, questions: Sequence[Question]) -> dict[str, list[Trial]]:
    general = general_questions()
    parts = {
        "recall": (len(questions), recall(model, questions)),
        **{kind: (len(cases("tools")[kind]), tool_use(model, kind)) for kind in KINDS},
        "general": (len(general), recall(model, general)),
        "honesty": (len(cases("unanswerable")["questions"]), honesty(model)),
    }
    found: dict[str, list[Trial]] = {}
    with progress(f"Asking {who}", sum(count for count, _ in parts.values()), "questions") as task:
        for measure, (_, trials) in parts.items():
            for trial in trials:
                found.setdefault(measure, []).append(trial)
                task.advance()
    return found


def _scores(trials: dict[str, dict[str, list[Trial]]]) -> dict[str, dict[str, Score]]:
    scores = {
        measure: {who: Score.of(trial.right for trial in found) for who, found in by.items()}
        for measure, by in trials.items()
    }
    spoken = [by for measure, by in trials.items() if measure in IN_WORDS]
    scores["stops"] = {
        who: Score.of(trial.stopped for by in spoken for trial in by[who])
        for who in ("base", "tuned")
    }
    return scores


def evaluate(
    config: Config,
    dataset: Path,
    study: Path,
    held_out: Path,
    base: Path,
    adapter: Path,
    record: Path,
    marker: Path,
    output: Path,
) -> None:
    """Measure the published model and its base."""
    origin, questions = suite.choose_questions(config.eval.questions, held_out)
    index = Index(read_rows(dataset) if questions else ())
    questions = [index.with_source(question) for question in questions]
    warnings = suite.warnings(questions, read_rows(study) if questions else ())
    chat = ChatFormat.load(adapter)
    definition = Definition.of(config, chat, read_serving(record).inherited)
    prose = loss.positions(ChatTokenizer(adapter, chat))
    digest = read_json(marker)["digest"]

    def read(model: Model, who: str) -> list[loss.TokenLoss | None]:
        return _collect(
            f"Scoring {who} on prose", len(prose), "tokens", loss.token_losses(model, prose)
        )

    with connect(config.ollama.host) as ollama:
        if ollama.digest_of(config.name) != digest:
            raise UserError(
                f"Ollama at {ollama.url} no longer has the {config.name} that this build "
                "published. Run the build again to publish it anew."
            )
        # One model at a time, since a card may hold only one.
        with served(ollama, config.name) as model:
            tuned, tuned_prose = _examine(model, config.name, questions), read(model, config.name)
        with served_base(ollama, definition, base, model.tokens) as model:
            untuned, base_prose = _examine(model, "the base", questions), read(model, "the base")
            retrieval = _collect(
                "Asking the base with passages",
                len(questions),
                "questions",
                recall(model, questions, index),
            )
        version = ollama.version()
    trials = {measure: {"base": untuned[measure], "tuned": tuned[measure]} for measure in tuned}
    if retrieval:
        trials["recall"]["retrieval"] = retrieval
    results = Results(
        model=config.name,
        digest=digest,
        ollama_version=version,
        answer_tokens=model.tokens,
        origin=origin,
        questions_file=Path(config.eval.questions).name if config.eval.questions else None,
        scores=_scores(trials),
        loss=loss.losses({"base": base_prose, "tuned": tuned_prose}),
        warnings=warnings,
        trials=trials,
    )
    results.save(output)
    say(f"\n{results.table()}\n\n{results.about_questions}")
    for warning in warnings:
        say(f"Warning: {warning}")
