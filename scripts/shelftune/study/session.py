"""One run of study: the estimate for it and for training, then the teacher's work."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shelftune.chat.catalogue import format_for
from shelftune.chat.rows import read_rows
from shelftune.chat.tokens import ChatTokenizer
from shelftune.compute.device import choose_device
from shelftune.compute.estimate import guard_cpu, rough_training_tokens, training_seconds
from shelftune.compute.model import memory_advice
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.models.checkpoint import Checkpoint
from shelftune.progress import duration, say
from shelftune.study.budget import Budget
from shelftune.study.methods.table import method_for
from shelftune.study.outputs import Studied
from shelftune.study.passages import Passage
from shelftune.study.teachers.choice import open_teacher, writes_answers
from shelftune.study.unstudied import unstudied_questions


def _dataset_tokens(dataset: Path, tokenizer: ChatTokenizer) -> tuple[int, int]:
    """Of raw text and of conversations."""
    text = chat = 0
    for row in read_rows(dataset):
        text += len(tokenizer.plain(row.get("text", "")))
        chat += sum(len(tokenizer.plain(m.get("content") or "")) for m in row.get("messages", []))
    return text, chat


def _estimate(
    config: Config, dataset: Path, base: Checkpoint, budget: Budget, ranked: Sequence[Passage]
) -> None:
    likely = list(budget.likely_passages(ranked))
    unwritten = [passage for passage in likely if budget.cached(passage) is None]
    facts = sum(len(passage.facts) for passage in unwritten)
    if not facts:
        return
    prompts = sum(len(p.facts) * method_for(p).prompts_per_fact for p in unwritten)
    studying = budget.teacher.seconds(prompts * (1 + 2 * budget.own_answers))
    study_tokens = min(budget.limit, sum(map(budget.likely_tokens, likely)))
    tokens = rough_training_tokens(
        *_dataset_tokens(dataset, budget.tokenizer), study_tokens, config.train
    )
    device = choose_device(config.train.device, config.train.precision, base)
    training = training_seconds(tokens, base, device)
    pace = f"about {duration(studying)}" if studying else "as long as its server needs"
    say(
        f"{budget.teacher.name} will study {facts:,} sentences in {pace}, and training "
        f"will then take about {duration(training)} on {device}."
    )
    guard_cpu(studying + training, device, config.train.device)


def study_passages(
    config: Config, dataset: Path, base: Checkpoint, record: Path, ranked: Sequence[Passage]
) -> tuple[Studied, dict[str, Any]]:
    """The rows, and figures on how they were made. `record` is the teacher rule's."""
    with memory_advice(base, config.train), open_teacher(config, base, record) as teacher:
        own_answers = writes_answers(teacher, config.study.answers)
        tokenizer = ChatTokenizer(base.folder, format_for(base))
        budget = Budget(teacher, own_answers, tokenizer, config.study.budget)
        _estimate(config, dataset, base, budget, ranked)
        studied = budget.take(ranked)
        others = unstudied_questions(ranked[len(studied) :] if studied else (), teacher)
    if not studied:
        raise UserError(
            f"`study.budget` is {budget.limit:,} tokens, too few for even one passage. "
            "Raise it, or set `study.enabled: false`."
        )
    return studied, {
        "unstudied_questions": others,
        "teacher": teacher.name,
        "answers": "written" if own_answers else "extractive",
        "tokens": sum(budget.tokens(made) for _, made in studied),
    }
