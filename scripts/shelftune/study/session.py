"""One run of study: the estimate for it and for training, then the teacher's work."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from shelftune.chat.catalogue import format_for
from shelftune.chat.tokens import ChatTokenizer
from shelftune.compute.device import choose_device
from shelftune.compute.estimate import guard_cpu, pace_on, training_seconds
from shelftune.compute.model import memory_advice
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.files import digest, read_cached, read_json, write_json
from shelftune.folders import STORE
from shelftune.hardware.pace import Pace
from shelftune.hardware.workload import Shelf
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.source import open_model
from shelftune.progress import duration, say
from shelftune.study.budget import Budget, PassageBudget
from shelftune.study.methods.mix import Mix
from shelftune.study.outputs import Studied
from shelftune.study.passages import Passage
from shelftune.study.shelf import shelf_size, studied_size
from shelftune.study.teachers.choice import open_teacher, writes_answers
from shelftune.study.teachers.prompt import Teacher
from shelftune.study.unstudied import studied_questions, unstudied_questions


def _estimate(
    config: Config, shelf: Shelf, base: Checkpoint, budget: Budget, ranked: Sequence[Passage]
) -> None:
    unwritten = [p for p in budget.likely_passages(ranked) if budget.cached(p) is None]
    facts = sum(len(passage.facts) for passage in unwritten)
    if not facts:
        return
    studying = budget.teacher.seconds(round(sum(map(budget.prompts, unwritten))))
    work = shelf.workload(config.study, config.train, budget.own_answers, budget.limit)
    device = choose_device(config.train.device, config.train.precision, base)
    training = training_seconds(round(work.trained + work.scored / 2 + work.answered), base, device)
    pace = f"about {duration(studying)}" if studying else "as long as its server needs"
    say(
        f"{budget.teacher.name} will study {facts:,} sentences in {pace}, and training "
        f"will then take about {duration(training)} on {device}."
    )
    guard_cpu(studying + training, device, config.train.device)


def _kept_pace(config: Config, base: Checkpoint, record: Path) -> Pace:
    """It is measured once in a folder, so that the same hours buy the same passages."""
    teacher = open_model(record) if "folder" in read_json(record) else base
    made_by = base.identity, teacher.identity, config.train.device, config.train.precision
    path = STORE / "study" / f"pace-{digest(made_by)}.json"
    if not read_cached(path):
        device = choose_device(config.train.device, config.train.precision, base)
        write_json(path, vars(pace_on(device, base, teacher, config.train)))
    return Pace(**read_json(path))


def make_budget(config: Config, base: Checkpoint, teacher: Teacher) -> Budget:
    """Hours, which need the shelf's size, are not yet counted."""
    settings = config.study
    tokenizer = ChatTokenizer(base.folder, format_for(base))
    own_answers = writes_answers(teacher, settings.answers)
    limit = settings.budget if isinstance(settings.budget, int) else sys.maxsize
    if not settings.by_passage:
        return Budget(teacher, own_answers, tokenizer, limit)
    mix = Mix(settings.methods, settings.ratio, tokenizer)
    return PassageBudget(teacher, own_answers, tokenizer, limit, mix=mix)


@contextmanager
def opened_budget(
    config: Config, dataset: Path, base: Checkpoint, record: Path, ranked: Sequence[Passage]
) -> Iterator[Budget]:
    """With its teacher ready, once the estimate is said. `record` is the teacher rule's."""
    with memory_advice(base, config.train), open_teacher(config, base, record) as teacher:
        budget = make_budget(config, base, teacher)

        def count(text: str) -> int:
            return len(budget.tokenizer.plain(text))

        shelf = studied_size(ranked, count, shelf_size(dataset, count))
        if config.study.hours:
            seconds = _kept_pace(config, base, record).seconds
            limit = shelf.limit(config.study, config.train, budget.own_answers, seconds)
            budget = replace(budget, limit=int(min(limit, budget.limit)))
        _estimate(config, shelf, base, budget, ranked)
        yield budget


def study_passages(
    config: Config, dataset: Path, base: Checkpoint, record: Path, ranked: Sequence[Passage]
) -> tuple[Studied, dict[str, Any]]:
    """The rows, and figures on how they were made."""
    with opened_budget(config, dataset, base, record, ranked) as budget:
        studied, teacher = budget.take(ranked), budget.teacher
        if not studied:
            given = f"{config.study.budget}, which pays for " * bool(config.study.hours)
            raise UserError(
                f"`study.budget` is {given}{budget.limit:,} tokens, too few for even one passage. "
                "Raise it, or set `study.enabled: false`."
            )
        tests = unstudied_questions(ranked[len(studied) :], teacher)
        if config.study.by_passage:
            tests += studied_questions(ranked[: len(studied)], teacher)
    return studied, {
        "test_questions": tests,
        "teacher": teacher.name,
        "answers": "written" if budget.own_answers else "extractive",
        "tokens": sum(budget.tokens(made) for _, made in studied),
    }
