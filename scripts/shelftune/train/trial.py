"""The trial_train rule: a little study and a few steps, where the real ones will run."""

import gc
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import asdict
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import torch

from shelftune.compute.estimate import TRIAL_RATES
from shelftune.config.schema import Config
from shelftune.folders import STORE
from shelftune.models.chat.rows import read_rows
from shelftune.ollama.address import without_password
from shelftune.runtime.files import (
    read_cached,
    read_json,
    replacing,
    scratch_beside,
    write_json,
    write_jsonl,
)
from shelftune.runtime.stage import peak_bytes, run_stage
from shelftune.study.__main__ import study
from shelftune.study.session import TIMING
from shelftune.train.__main__ import train
from shelftune.train.held_out_calls import TAUGHT_IN_TRIAL, held_out_calls
from shelftune.train.reference import TRIAL_MEASURES

DATASET_ROWS = 6
STUDY_TOKENS = 20_000
REHEARSED_ROWS = 8


def reduced(config: Config) -> Config:
    """A short run, with the real run's model, optimizer, learning rate and batch size."""
    rehearsal = ("tool_rows", "general_rows", "reading_rows")
    train = {key: min(getattr(config.train, key), REHEARSED_ROWS) for key in rehearsal}
    train |= {"epochs": 1, "grad_accum": 1, "gpus": 1, "validation": 0, "max_steps": None}
    budget = config.study.budget
    study = {"budget": min(budget, STUDY_TOKENS) if isinstance(budget, int) else STUDY_TOKENS}
    return config.model_copy(
        update={
            "study": config.study.model_copy(update=study),
            "train": config.train.model_copy(update=train),
        }
    )


@contextmanager
def _measured(figures: dict[str, Any]) -> Iterator[None]:
    """Record the time taken, and the peak memory of the GPU or else of this process."""
    started = time.monotonic()
    yield
    figures["stage_seconds"] = round(time.monotonic() - started, 1)
    gc.collect()
    on_gpu = torch.cuda.is_initialized()
    figures["peak_bytes"] = torch.cuda.max_memory_reserved() if on_gpu else peak_bytes()
    if on_gpu:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def _with_rate(tokens: int, seconds: float) -> dict[str, Any]:
    rate = round(tokens / seconds, 1) if tokens and seconds else None
    return {"tokens": tokens, "seconds": seconds, "tokens_per_second": rate}


def _try(config: Config, shelf: Path, base: Path, teacher: Path, adapter: Path) -> None:
    """Half of the steps' rows are tool calls, and up to a third are study rows."""
    dataset, rows, questions, stats = map(Path, ("dataset", "rows", "questions", "stats"))
    whole = list(read_rows(shelf))
    sample = whole[:: max(1, len(whole) // DATASET_ROWS)][:DATASET_ROWS]
    write_jsonl(dataset, sample)
    studying: dict[str, Any] = {"teacher": without_password(config.study.teacher)}
    with _measured(studying):
        study(config, dataset, base, teacher, rows, questions, stats)
    timing = read_cached(TIMING) or {"seconds": 0}
    studying |= _with_rate(read_json(stats)["tokens"], timing["seconds"])

    count = config.trial.steps * config.train.batch_size
    taught = islice(cycle(held_out_calls()[:TAUGHT_IN_TRIAL]), count // 2)
    calls = [{"id": f"trial-{number}", **asdict(chat)} for number, chat in enumerate(taught)]
    write_jsonl(dataset, [*sample, *calls])
    write_jsonl(rows, list(read_rows(rows))[: count // 3])
    training: dict[str, Any] = {}
    with _measured(training):
        train(config, dataset, rows, base, adapter)
    summary = read_json(adapter / "training_summary.json")
    training |= _with_rate(sum(summary["tokens"].values()), summary["seconds"])
    device = torch.cuda.get_device_name() if torch.cuda.is_initialized() else summary["device"]
    figures = {"base": summary["base"], "device": device, "study": studying, "train": training}
    write_json(adapter / TRIAL_MEASURES, figures)


def try_study_and_training(
    config: Config, dataset: Path, base: Path, teacher: Path, adapter: Path
) -> None:
    """The stages keep their caches and checkpoints in the working folder, so they get their own."""
    with scratch_beside(STORE / "trial") as scratch, replacing(adapter) as made:
        paths = [path.absolute() for path in (dataset, base, teacher, made)]
        scratch.mkdir()
        with chdir(scratch):
            _try(reduced(config), *paths)
    write_json(TRIAL_RATES, read_json(adapter / TRIAL_MEASURES))


if __name__ == "__main__":
    run_stage(try_study_and_training)
