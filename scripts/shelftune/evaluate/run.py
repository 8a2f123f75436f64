"""The evaluate stage: from the published model and base.gguf to eval.json."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.evaluate import knowledge, loss, suite
from shelftune.evaluate.results import MEASURES, Results
from shelftune.evaluate.retrieval import Index
from shelftune.evaluate.scores import Score
from shelftune.evaluate.trials import Trial
from shelftune.models.chat.format import ChatFormat
from shelftune.models.chat.messages import message
from shelftune.models.chat.rows import read_rows
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.record import read_serving
from shelftune.ollama.placement import ollama_host
from shelftune.ollama.server import connect
from shelftune.publish.asking import ANSWER_TOKENS, Respondent, ask_each, served, served_base
from shelftune.publish.cases import tool_cases
from shelftune.publish.definition import Definition
from shelftune.publish.release import tag_of, upload_gguf
from shelftune.runtime.files import read_json
from shelftune.runtime.progress import say
from shelftune.search.ranking import Library
from shelftune.search.request import ServedModel, chat_request

TOOL_KINDS = ("single_call", "choice", "no_call", "after_result")
IN_WORDS = ("recall", "general", "honesty")
""""Stops by itself" is counted over the replies to these measures."""
SEARCHED = "searched"
THINKING_QUESTIONS = 20
"""A thought is many times as long as an answer, so only the tuned model is asked, on this many."""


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
    index: Path,
    *,
    upload_base: Callable[..., str] | None = None,
) -> None:
    """Measure the published model and its base."""
    origin, questions = suite.choose_questions(config.eval.questions, held_out)
    rows = Index(read_rows(dataset) if questions else ())
    questions = [rows.with_source(question) for question in questions]
    warnings = suite.warnings(questions, read_rows(study) if questions else ())
    chat = ChatFormat.load(adapter)
    definition = Definition.of(config, chat, read_serving(record).inherited)
    positions = loss.positions(ChatTokenizer(adapter, chat))
    digest = read_json(marker)["digest"]
    parts: dict[str, tuple[Callable[..., Trial], Sequence[Any]]] = {
        "recall": (knowledge.recall, questions),
        **{kind: (knowledge.tool_use, tool_cases(kind)) for kind in TOOL_KINDS},
        "general": (knowledge.recall, knowledge.general_questions(config.eval.general)),
        "honesty": (knowledge.honesty, knowledge.UNANSWERABLE["questions"]),
    }
    trials: dict[str, dict[str, list[Trial]]] = defaultdict(dict)
    prose = {}

    def examine(model: Respondent, who: str) -> None:
        for measure, (ask, cases) in parts.items():
            if cases:
                title = f"{MEASURES.get(measure, 'Book recall with search')}, {who} model"
                trials[measure][who] = ask_each(title, partial(ask, model), cases)
        prose[who] = ask_each(f"Loss, {who} model", partial(loss.token_loss, model), positions)

    with connect(ollama_host(config)) as ollama:
        if not (tag := tag_of(ollama, config.name, digest)):
            raise UserError(
                f"Ollama at {ollama.url} no longer has the {config.name} that this build "
                "published. Run the build again to publish it."
            )
        library, reader = Library(config.search, index), ServedModel.of(ollama.show(tag) or {})
        chats = [[message("user", case.question)] for case in questions]
        requests = ask_each("Looking up", partial(chat_request, library, reader), chats)
        parts[SEARCHED] = knowledge.recall_with_search, list(zip(questions, requests, strict=True))
        upload = partial(upload_base, config, record) if upload_base else upload_gguf
        with served_base(ollama, definition, base, tag, upload) as model:
            examine(model, "base")
        with served(ollama, tag) as model:
            if model.thinks:
                spread = questions[:: max(1, len(questions) // THINKING_QUESTIONS)]
                parts["recall_thinking"] = (
                    knowledge.recall_after_thinking,
                    spread[:THINKING_QUESTIONS],
                )
            examine(model, "tuned")
        version = ollama.version()
    if searched := trials.pop(SEARCHED, None):
        trials["recall"] |= {"retrieval": searched["base"], "tuned_search": searched["tuned"]}
    unstudied = suite.unstudied_questions(held_out) if origin == "generated" else set()
    results = Results(
        model=config.name,
        digest=digest,
        ollama_version=version,
        answer_tokens=ANSWER_TOKENS,
        origin=origin,
        questions_file=Path(config.eval.questions).name if config.eval.questions else None,
        scores=_scores(trials, unstudied),
        loss=loss.losses(prose),
        warnings=warnings,
        trials=dict(trials),
    )
    results.save(output)
    say(f"\n{results.table()}\n\n{results.about_questions} {results.best_way}".rstrip())
    for warning in warnings:
        say(f"Warning: {warning}")
