"""What profiles/ssh submits a GPU rule to, in place of a cluster's command."""

import json
import os
from pathlib import Path

from shelftune.config.schema import Config
from shelftune.remote.job import Job
from shelftune.stage import FILES_VARIABLE, run_stage


def run_on_the_box(config: Config, rule: str, jobscript: Path) -> dict[str, float]:
    """Snakemake's `jobscript` is not used, as it needs the whole working folder."""
    *flags, fingerprint = json.loads(os.environ[FILES_VARIABLE])[rule]
    inputs, outputs = ({name: Path(path) for name, path in files.items()} for files in flags)
    return Job(config, rule, inputs, outputs, fingerprint).run()


if __name__ == "__main__":
    run_stage(run_on_the_box)
