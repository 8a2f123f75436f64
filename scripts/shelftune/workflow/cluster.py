"""What the GPU rules ask of a cluster, and showing their progress while they run there."""

import math
import subprocess
import threading
import time
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from shelftune.config.model import Train
from shelftune.config.schema import Config
from shelftune.runtime.files import read_json
from shelftune.runtime.progress import duration, say
from shelftune.runtime.stage import ERROR_PREFIX
from shelftune.workflow.failures import TRACEBACK, stage_log
from shelftune.workflow.fingerprints import BASE_RECORD
from shelftune.workflow.job import JobStatus

TRIAL = "trial_train"
GPU_RULES = (TRIAL, "study", "train")
THREADS = 2
"""For each GPU."""
QUIET_SECONDS = 100
UNKNOWN = {"mem_mb": 8000, "runtime": 60}
SLURM_POLL_SECONDS = 20
STAMP = len("12:34:56 ")


def shard_rules(config: Config) -> dict[str, int]:
    """Each shard's number by its rule's name. One SSH box would gain nothing from shards."""
    settings = config.study
    if settings.shards == 1 or not settings.enabled or config.ssh.host:
        return {}
    return {f"study_shard_{number}": number for number in range(1, settings.shards + 1)}


def needs(settings: Train) -> dict[str, int]:
    """RAM, and minutes, from the base that the local base rule has fetched by then.

    A job that runs out of time is resubmitted and resumes, so the limit is kept short.
    """
    if not BASE_RECORD.exists():
        return UNKNOWN
    from shelftune.compute.hardware.size import Size
    from shelftune.models.checkpoint import Checkpoint

    base = Checkpoint("", Path(read_json(BASE_RECORD)["folder"]), "")
    if not base.config:
        return UNKNOWN
    size = Size.of(base)
    on_cpu = size.training_bytes(settings, base.quantization, 4)
    held = on_cpu if settings.device in ("auto", "cpu") or settings.method == "full" else 0
    ram = 4e9 + settings.gpus * max(2 * held, size.file_bytes)
    hours = min(8, math.ceil(size.file_bytes / 2e9))
    return {"mem_mb": 1000 * math.ceil(ram / 1e9), "runtime": 60 * hours}


def _requeue_if_preempted(stage: str) -> None:
    """Snakemake waits for Slurm to resume a preempted job, but some clusters never do."""
    if (status := JobStatus.load(stage)) and (job := status.slurm_id) and status.code != 0:
        query = ["squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job}"]
        if subprocess.run(query, capture_output=True, text=True).stdout.strip() == "PREEMPTED":
            subprocess.run(["scontrol", "requeue", job])
            say(f"Slurm preempted job {job}. It is queued again, and will resume.")


def relay(rules: Mapping[str, Any], since: float) -> threading.Event:
    """Show the logs of cluster jobs on the console, until the returned event is set."""
    done, shown = threading.Event(), dict.fromkeys(rules, "")

    def show_news(stage: str) -> bool:
        text = stage_log(stage) if JobStatus.load(stage) else ""
        text = text[: text.rfind("\n") + 1]
        news, shown[stage] = text.removeprefix(shown[stage]).splitlines(), text
        for line in news:
            if line[STAMP:].startswith((ERROR_PREFIX, TRACEBACK)):
                rules[stage].restart_times = 0  # It would fail the same way after another wait.
                break  # The build reports the error at its end.
            say(line[STAMP:] if line[2:3] == ":" else line)
        return bool(news)

    def follow() -> None:
        quiet_since = 0
        for second in count(1):
            if done.wait(1):
                return
            for stage in rules:
                quiet_since = second if show_news(stage) else quiet_since
                if second % SLURM_POLL_SECONDS == 0:
                    _requeue_if_preempted(stage)
            if second - quiet_since >= QUIET_SECONDS:
                quiet_since, waited = second, duration(time.time() - since)
                say(f"No news from the cluster after {waited}. See `squeue --me`.")

    threading.Thread(target=follow, daemon=True).start()
    return done
