"""The targets that a user names."""

import difflib
import os
from pathlib import Path
from typing import Any

from shelftune.errors import UserError

REVIEW_PAGE = "results/review.html"


def check_targets(workflow: Any) -> None:
    """Snakemake would say only that no rule makes a mistyped name."""
    rules = [rule.name for rule in workflow.rules]
    files = [str(path) for rule in workflow.rules for path in (*rule.output, *rule.log)]
    settings = workflow.dag_settings
    for name in map(str, (*settings.targets, *settings.forcerun, *settings.until)):
        if name not in rules and os.path.normpath(name) not in files and not Path(name).exists():
            (near,) = difflib.get_close_matches(name.removeprefix("results/"), rules, 1, 0)
            raise UserError(
                f"There is no target `{name}`. Did you mean `{near}`? "
                "To see them all: shelftune run --list-rules"
            )


def keep_review_page_fresh(workflow: Any) -> None:
    """Once it exists, it is part of every build: a stale page would undo later decisions."""
    settings = workflow.dag_settings
    if Path(REVIEW_PAGE).exists():
        settings.targets = {*(settings.targets or [workflow.default_target]), REVIEW_PAGE}
