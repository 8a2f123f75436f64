"""The evaluate stage: from the published model and base.gguf to eval.json."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from shelftune.chat.format import ChatFormat
from shelftune.chat.messages import message
from shelftune.chat.rows import read_rows
from shelftune.chat.tokens import ChatTokenizer
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.evaluate import loss, suite
from shelftune.evaluate.knowledge import (
    general_questions,
    honesty,
    recall,
    recall_with_search,
    tool_use,
)
from shelftune.evaluate.questions import Question
from shelftune.evaluate.results import MEASURES, Results
from shelftune.evaluate.retrieval import Index
from shelftune.evaluate.scores import Score
from shelftune.evaluate.trials import Trial, cases
from shelftune.files import read_json
from shelftune.models.record import read_serving
from shelftune.ollama.client import Reply
from shelftune.ollama.placement import ollama_host
from shelftune.ollama.server import connect
from shelftune.progress import progress, say
from shelftune.publish.asking import Respondent, collect, served, served_base
from shelftune.publish.definition import Definition
from shelftune.publish.release import tag_of, upload_gguf
from shelftune.publish.tool_use import tool_cases
from shelftune.search.index import INDEX, NoIndex
from shelftune.search.ranking import Library
from shelftune.search.request import ChatRequest, ServedModel, chat_request

TOOL_KINDS = ("single_call", "choice", "no_call", "after_result")
IN_WORDS = ("recall", "general", "honesty")
"""The measures whose replies count towards the share that stops by itself."""


def _examine(
    model: Respondent, who: str, questions: Sequence[Question], general: Sequence[Question]
) -> dict[str, list[Trial]]:
    parts = {
        "recall": (len(questions), recall(model, questions)),
        **{kind: (len(tool_cases(kind)), tool_use(model, tool_cases(kind))) for kind in TOOL_KINDS},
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


def _looked_up(
    library: Library, shown: Reply | None, questions: Sequence[Question]
) -> list[ChatRequest]:
    model = ServedModel.of(shown or {})
    requests = (chat_request(library, model, [message("user", c.question)]) for c in questions)
    try:
        return collect("Looking up", len(questions), "questions", requests)
    except NoIndex as absent:
        say(f"{absent}\nThe models are measured without search.")
        return []


def _scores(
    trials: dict[str, dict[str, list[Trial]]], unstudied: set[str]
) -> dict[str, dict[str, Score]]:
    scores = {
        measure: {who: Score.of(trial.right for trial in found) for who, found in by.items()}
        for measure, by in trials.items()
    }
    on_books = trials.get("recall", {})
    for measure, wanted in (("recall_studied", False), ("recall_unstudied", True)):
        group = {
            who: Score.of(t.right for t in found if (t.question in unstudied) == wanted)
            for who, found in on_books.items()
        }
        if unstudied and any(score.total for score in group.values()):
            scores[measure] = group
    if searched := on_books.get("tuned_search"):
        cited = Score.of(bool(trial.cited) for trial in searched)
        scores["citation"] = {"retrieval": cited, "tuned_search": cited}
    spoken = [by for measure, by in trials.items() if measure in IN_WORDS]
    scores["stops"] = {
        who: Score.of(trial.stopped for by in spoken for trial in by[who])
        for who in ("base", "tuned")
    }
    return {measure: scores[measure] for measure in MEASURES if measure in scores}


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
    index: Path = INDEX,
    *,
    upload_base: Callable[..., str] | None = None,
) -> None:
    """Measure the published model and its base."""
    origin, questions = suite.choose_questions(config.eval.questions, held_out)
    rows = Index(read_rows(dataset) if questions else ())
    questions = [rows.with_source(question) for question in questions]
    warnings = suite.warnings(questions, read_rows(study) if questions else ())
    general = general_questions(config.eval.general)
    chat = ChatFormat.load(adapter)
    definition = Definition.of(config, chat, read_serving(record).inherited)
    prose = loss.positions(ChatTokenizer(adapter, chat))
    digest = read_json(marker)["digest"]

    def read(model: Respondent, who: str) -> list[loss.TokenLoss | None]:
        return collect(
            f"Scoring {who} on prose", len(prose), "tokens", loss.token_losses(model, prose)
        )

    def search(model: Respondent, who: str) -> list[Trial]:
        trials = recall_with_search(model, questions[: len(requests)], requests)
        return collect(f"Asking {who} with search", len(requests), "questions", trials)

    with connect(ollama_host(config)) as ollama:
        if not (tag := tag_of(ollama, config.name, digest)):
            raise UserError(
                f"Ollama at {ollama.url} no longer has the {config.name} that this build "
                "published. Run the build again to publish it anew."
            )
        requests = _looked_up(Library(config.search, index), ollama.show(tag), questions)
        # One model at a time, since a card may hold only one.
        with served(ollama, tag) as model:
            tuned = _examine(model, tag, questions, general)
            tuned_prose = read(model, tag)
            searching = {"tuned_search": search(model, tag)}
        upload = partial(upload_base, config, record) if upload_base else upload_gguf
        with served_base(ollama, definition, base, model.tokens, upload) as model:
            untuned = _examine(model, "the base", questions, general)
            base_prose = read(model, "the base")
            searching = {"retrieval": search(model, "the base")} | searching
        version = ollama.version()
    trials = {measure: {"base": untuned[measure], "tuned": tuned[measure]} for measure in tuned}
    if requests:
        trials["recall"] |= searching
    unstudied = suite.unstudied_questions(held_out) if origin == "generated" else set()
    results = Results(
        model=config.name,
        digest=digest,
        ollama_version=version,
        answer_tokens=model.tokens,
        origin=origin,
        questions_file=Path(config.eval.questions).name if config.eval.questions else None,
        scores=_scores(trials, unstudied),
        loss=loss.losses({"base": base_prose, "tuned": tuned_prose}),
        warnings=warnings,
        trials=trials,
    )
    results.save(output)
    say(f"\n{results.table()}\n\n{results.about_questions} {results.best_way}".rstrip())
    for warning in warnings:
        say(f"Warning: {warning}")
