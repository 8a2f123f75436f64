"""What the GPU rules ask of a cluster, and showing their progress while they run there."""

import math
import subprocess
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shelftune.config.model import Train
from shelftune.config.schema import Config
from shelftune.files import read_json
from shelftune.progress import duration, say
from shelftune.stage import ERROR_PREFIX

TRIAL = "trial_train"
GPU_RULES = (TRIAL, "study", "train")
THREADS = 2
"""For each GPU."""
QUIET_SECONDS = 100
UNKNOWN = {"mem_mb": 8000, "runtime": 60}
TRACEBACK = "Traceback (most recent call last)"
STAMP = len("12:34:56 ")


def shard_rules(config: Config) -> dict[str, int]:
    """The number of each, by name. One SSH box would only do them in turn."""
    settings = config.study
    if settings.shards == 1 or not settings.enabled or config.ssh.host:
        return {}
    return {f"study_shard_{number}": number for number in range(1, settings.shards + 1)}


def needs(record: str, settings: Train) -> dict[str, int]:
    """RAM, and minutes, from the base that the local base rule has fetched by then.

    A job that runs out of time is resubmitted and resumes, so the limit is kept short.
    """
    if not Path(record).exists():
        return UNKNOWN
    from shelftune.hardware.size import Size
    from shelftune.models.checkpoint import Checkpoint

    base = Checkpoint("", Path(read_json(Path(record))["folder"]), "")
    if not base.config:
        return UNKNOWN
    size = Size.of(base)
    on_cpu = size.training_bytes(settings, base.quantization, 4)
    held = on_cpu if settings.device in ("auto", "cpu") or settings.method == "full" else 0
    ram = 4e9 + settings.gpus * max(2 * held, size.file_bytes)
    hours = min(8, math.ceil(size.file_bytes / 2e9))
    return {"mem_mb": 1000 * math.ceil(ram / 1e9), "runtime": 60 * hours}


def retry_preempted_jobs() -> None:
    """Snakemake's plugin waits for Slurm to resume a PREEMPTED job, though that state is its end.

    The plugin has no setting for this, so it is told that the job was cancelled, and so it is:
    Slurm must not requeue a job that Snakemake submits again.
    """
    import snakemake_executor_plugin_slurm as plugin

    query = plugin.query_job_status

    async def query_with_preemption(*arguments: Any) -> Any:
        states, seconds = await query(*arguments)
        for job in [job for job, state in (states or {}).items() if state == "PREEMPTED"]:
            if job not in cancelled:
                cancelled.add(job)
                subprocess.run(["scancel", job], capture_output=True)
                say(f"Slurm preempted job {job}. It is submitted again, and resumes.")
            states[job] = "CANCELLED"
        return states, seconds

    cancelled: set[str] = set()
    plugin.query_job_status = query_with_preemption


def relay(rules: Sequence[Any], since: float) -> threading.Event:
    """A cluster job's output reaches only its log, so it is said here, until the event is set."""
    done = threading.Event()

    def follow() -> None:
        shown = {rule.name: "" for rule in rules}
        spoke = time.monotonic()
        while not done.wait(1):
            for rule in rules:
                try:
                    log = Path(rule.log[0])
                    text = log.read_text("utf-8", "replace") if log.stat().st_mtime > since else ""
                except OSError:
                    continue
                text = text[: text.rfind("\n") + 1]
                for line in text.removeprefix(shown[rule.name]).splitlines():
                    spoke = time.monotonic()
                    if line[STAMP:].startswith((ERROR_PREFIX, TRACEBACK)):
                        rule.restart_times = 0  # It would fail the same way after another wait.
                        break  # The build says it at its end.
                    say(line[STAMP:] if line[2:3] == ":" else line)
                shown[rule.name] = text
            if time.monotonic() - spoke > QUIET_SECONDS:
                spoke = time.monotonic()
                waited = duration(time.time() - since)
                say(f"No word from the cluster, {waited} in. See `squeue --me`.")

    threading.Thread(target=follow, daemon=True).start()
    return done
