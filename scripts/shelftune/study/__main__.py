"""The study rule."""

from pathlib import Path
from typing import Any

from shelftune.config.schema import Config
from shelftune.models.source import open_model
from shelftune.runtime.files import write_json, write_jsonl
from shelftune.runtime.progress import say, share
from shelftune.runtime.stage import run_stage
from shelftune.study.outputs import studied_beside
from shelftune.study.shelf import shelf_passages


def _summarize(figures: dict[str, Any], config: Config) -> None:
    say(
        f"Studied {figures['sentences_studied']:,} of {figures['sentences']:,} sentences "
        f"({share(figures['sentences_studied'], figures['sentences'])}): "
        f"{sum(figures['rows'].values()):,} rows, {figures['tokens']:,} tokens."
    )
    if config.study.hours:
        say(f"`study.budget: {config.study.budget}` gave a ratio of {figures['ratio']:g}.")
    if figures["rejected"]:
        reasons = ", ".join(f"{reason} {count}" for reason, count in figures["rejected"].items())
        say(f"Rejected: {reasons}.")
    if figures["passages_studied"] < figures["passages"]:
        raw = "is trained as raw text alone, which teaches little"
        rest = raw if config.train.text_epochs else "can be looked up, and is not trained"
        say(f"The rest {rest}. Raise `study.budget`.")
    asks = "questions" in figures["methods"]
    if asks and figures["sentences_covered"] < figures["sentences_studied"] / 2:
        say("The teacher wrote no usable question for most sentences. Try another `study.teacher`.")


def study(
    config: Config,
    dataset: Path,
    base: Path,
    teacher: Path,
    rows: Path,
    questions: Path,
    stats: Path,
    books: Path = Path(),
) -> None:
    found = shelf_passages(dataset, books) if config.study.enabled else []
    tests: list[dict[str, Any]] = []
    made: dict[str, Any] = {"teacher": None}
    with studied_beside(rows) as studied:
        if found:
            from shelftune.study.session import study_passages

            tests, made = study_passages(config, dataset, open_model(base), teacher, found, studied)
        write_jsonl(rows, studied.rows())
    figures = made | studied.coverage(found)
    write_jsonl(questions, tests)
    write_json(stats, {"enabled": config.study.enabled, "budget": config.study.budget} | figures)
    if found:
        _summarize(figures, config)
    else:
        reason = "The dataset has no sentences to study" if config.study.enabled else "Study is off"
        say(f"{reason}, so its rows are trained as they are.")


if __name__ == "__main__":
    run_stage(study)
