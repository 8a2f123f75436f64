"""What a build says at its end: what it made, or why it stopped."""

import signal
import textwrap
from collections.abc import Collection, Iterable
from pathlib import Path

from shelftune.runtime.progress import say
from shelftune.runtime.stage import ERROR_PREFIX, INTERRUPTED, STOPPED
from shelftune.workflow.job import JobStatus
from shelftune.workflow.staleness import Stage

TRACEBACK = "Traceback (most recent call last)"
UNEXPLAINED = "The build stopped. The reason is above, and in .snakemake/log/."
LESS_MEMORY = (
    "Close other programs, or run with --cores 1. In study or train, choose a smaller base, or "
    "lower `train.batch_size` or `train.max_length`."
)


def list_results(stages: Iterable[Stage]) -> None:
    ran = (stage for stage in stages if JobStatus.load(stage.name))
    paths = (Path(path) for stage in ran for path in stage.outputs.values())
    if made := sorted({path.parts[1] for path in paths if path.parts[0] == "results"}):
        say(f"\nMade in {Path('results').absolute()}:")
        say(textwrap.fill(", ".join(made), 96, initial_indent="  ", subsequent_indent="  "))
    if "report.html" in made:
        say("Open report.html there to see how well it worked.")


def stage_log(stage: str) -> str:
    log = Path(f"logs/{stage}.log")
    return log.read_text("utf-8", "replace") if log.exists() else ""


def _cause(stage: str, status: JobStatus, unheard: bool) -> str:
    log = stage_log(stage)
    killed = status.code == -signal.SIGKILL or "BrokenProcessPool" in log
    if killed and status.out_of_memory:
        return f"The {stage} stage was killed for lack of memory. {LESS_MEMORY}"
    if f" {ERROR_PREFIX}" in log:
        if unheard:
            return f"The {stage} stage stopped. {log.rpartition(ERROR_PREFIX)[2].strip()}"
        return f"The build ended at {stage}, whose error is above and in logs/{stage}.log."
    if status.code and status.code < 0:
        name = signal.Signals(-status.code).name
        return f"The {stage} stage was ended by {name}. The same command goes on from here."
    if TRACEBACK in log:
        return (
            f"The {stage} stage met a bug in shelftune. To report it, send logs/{stage}.log, "
            "which has the traceback."
        )
    return f"The {stage} stage failed. See logs/{stage}.log and .snakemake/log/."


def account(stages: Iterable[str], unheard: Collection[str]) -> list[str]:
    """A stage prints its own error, but the console does not get those of `unheard`."""
    statuses = {stage: JobStatus.load(stage) for stage in stages}
    failed = {stage: status for stage, status in statuses.items() if status and status.code != 0}
    if any(status.code in (INTERRUPTED, -signal.SIGINT) for status in failed.values()):
        return [STOPPED]
    causes = [_cause(stage, status, stage in unheard) for stage, status in failed.items()]
    return causes or [UNEXPLAINED]
