"""Rules that run here with some help from the box. The first argument names one."""

import sys
from functools import partial, update_wrapper
from pathlib import Path

from shelftune.compute.base import fetch_base
from shelftune.config.schema import Config
from shelftune.evaluate import run
from shelftune.runtime.files import scratch_beside
from shelftune.runtime.stage import run_stage
from shelftune.workflow.remote.job import Job
from shelftune.workflow.remote.link import Link


def base(config: Config, record: Path, trains_here: bool = False) -> None:
    fetch_base(config, record, trains_here, fetch_blob=Link(config.ssh).blob)


def _upload_base(config: Config, base: Path, *_: object) -> str:
    """The box uploads its own base.gguf, so that the file does not cross the link."""
    with scratch_beside(base) as scratch:
        Job(config, "upload", {"base": base}, {"blob": scratch / "blob"}).run()
        return (scratch / "blob").read_text("utf-8")


evaluate = update_wrapper(partial(run.evaluate, upload_base=_upload_base), run.evaluate)

if __name__ == "__main__":
    run_stage(globals()[sys.argv.pop(1)])
