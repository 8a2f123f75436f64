"""What the GPU rules ask of a cluster, and showing their progress while they run there."""

import math
import subprocess
import threading
import time
from collections.abc import Mapping
from itertools import count
from typing import Any

from shelftune.compute.hardware.size import Size
from shelftune.config.schema import Config
from shelftune.runtime.progress import duration, say
from shelftune.runtime.stage import ERROR_PREFIX
from shelftune.workflow.ending import TRACEBACK, stage_log
from shelftune.workflow.fingerprints import fetched_base
from shelftune.workflow.job import JobStatus

THREADS = 2
"""For each GPU."""
QUIET_SECONDS = 100
SLURM_POLL_SECONDS = 20
STAMP = len("12:34:56 ")


def shard_rules(config: Config) -> dict[str, int]:
    """Each shard's number by its rule's name. One SSH box would gain nothing from shards."""
    settings = config.study
    if settings.shards == 1 or not settings.enabled or config.ssh.host:
        return {}
    return {f"study_shard_{number}": number for number in range(1, settings.shards + 1)}


class Resources:
    """The methods are for a rule's `threads` and `resources`, so Snakemake passes its wildcards."""

    def __init__(self, workflow: Any, config: Config) -> None:
        self._workflow, self._config = workflow, config

    def _is_local(self) -> bool:
        return bool(self._workflow.local_exec or self._workflow.output_settings.dryrun)

    def threads(self, _wildcards: object) -> int:
        """A login node's count of cores says nothing about what a job should ask for."""
        return self._workflow.cores if self._is_local() else THREADS * self._config.train.gpus

    def shard_threads(self, _wildcards: object) -> int:
        """On one machine, shards run side by side only where each has a GPU."""
        shards = self._config.study.shards
        at_once = shards if self._config.train.gpus >= shards else 1
        return max(1, int(self._workflow.cores) // at_once) if self._is_local() else THREADS

    def mem_mb(self, _wildcards: object) -> int:
        if not (base := fetched_base()):
            return 8000
        size, settings = Size.of(base), self._config.train
        on_cpu = size.training_bytes(settings, base.quantization, 4)
        held = on_cpu if settings.device in ("auto", "cpu") or settings.method == "full" else 0
        return 1000 * math.ceil(4 + settings.gpus * max(2 * held, size.file_bytes) / 1e9)

    def runtime(self, _wildcards: object) -> int:
        """In minutes. It can be short, because a job that runs out of time resumes."""
        base = fetched_base()
        return 60 * min(8, math.ceil(Size.of(base).file_bytes / 2e9)) if base else 60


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
