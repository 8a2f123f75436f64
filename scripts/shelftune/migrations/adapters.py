"""Stored training runs. Their folders keep their names, so checkpoints need no step."""

from shelftune.config.schema import Config
from shelftune.runtime.files import read_cached
from shelftune.train.store import NEUTRAL, StoredRun, stored_runs


def describe_finished_adapters(_config: Config) -> None:
    """Give each a run.json from its training summary, and the list of files that guards it."""
    for run in stored_runs():
        summary = read_cached(run.adapter / "training_summary.json")
        if summary and run.is_finished() and not run.recipe:
            settings = NEUTRAL | summary["settings"]
            run.save_sizes()
            recipe = {"base": summary["base"]["identity"], "settings": settings}
            StoredRun(run.folder, recipe).save_recipe()
