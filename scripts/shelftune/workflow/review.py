"""The review rule. It is a rule of its own, so that a pause costs no result and no GPU job."""

from pathlib import Path

from shelftune.config.schema import Config
from shelftune.dataset.review import check_approved
from shelftune.runtime.stage import run_stage


def review(config: Config, rows: Path, cleared: Path) -> None:
    if config.select.require_review:
        check_approved(rows)
    cleared.touch()


if __name__ == "__main__":
    run_stage(review)
