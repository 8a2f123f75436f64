"""What profiles/ssh submits a GPU rule to, in place of a cluster's command."""

from pathlib import Path

from shelftune.config.schema import Config
from shelftune.runtime.files import digest
from shelftune.runtime.stage import run_stage
from shelftune.workflow.job import Ticket
from shelftune.workflow.remote.job import Job


def _flags(files: dict[str, str]) -> dict[str, Path]:
    """A GPU rule's results are its stage's flags, by the same names."""
    return {name: Path(path) for name, path in files.items() if path.startswith("results/")}


def run_on_the_box(
    config: Config, rule: str, jobscript: Path, retrain: bool = False
) -> dict[str, float]:
    """Snakemake's `jobscript` is not used, as it needs the whole working folder."""
    ticket = Ticket.load(rule)
    files = _flags(ticket.inputs), _flags(ticket.outputs)
    return Job(config, rule, *files, digest(ticket.fingerprint), retrain=retrain).run()


if __name__ == "__main__":
    run_stage(run_on_the_box)
