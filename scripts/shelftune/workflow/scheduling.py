"""Telling Snakemake which jobs to run, through input functions and checkpoints.

A current stage gets its inputs as `ancient`, so their times cannot start it. A stale stage gets
them plainly, along with a file that this build has just written, which is newer than its results.
Every stage is a checkpoint, so Snakemake asks again after each job, and drops the jobs whose inputs
came out the same.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.exceptions import IncompleteCheckpointException
from snakemake.io import ancient
from snakemake.settings.types import RerunTrigger

from shelftune.folders import BUILD_FILE, PLAN_FILE
from shelftune.runtime.files import write_json
from shelftune.workflow.job import JobStatus
from shelftune.workflow.reasons import Stale
from shelftune.workflow.records import Fingerprint, StageRecord
from shelftune.workflow.staleness import TRAINING, Causes, KnownResults, Stage, Verdicts


@dataclass(frozen=True)
class Declaration:
    """What a rule says of its stage."""

    fingerprint: Callable[[], Fingerprint]
    inputs: dict[str, str]
    after: list[str]


class Scheduler:
    def __init__(self, workflow: Any, rules: Any, checkpoints: Any, causes: Causes) -> None:
        self._workflow, self._rules, self._checkpoints = workflow, rules, checkpoints
        self._causes, self._results = causes, KnownResults()
        self._verdicts: Verdicts | None = None
        self.declared: dict[str, Declaration] = {}
        self.requested: dict[str, Stage] = {}
        """The stages that the targets need, current or not."""
        self.owns_folder = False

    def _is_named(self, stage: str, names: Iterable[Any]) -> bool:
        rule = getattr(self._rules, stage).rule
        return any(os.path.normpath(name) in (rule.name, *rule.output) for name in names)

    def _stages(self) -> Iterator[Stage]:
        settings = self._workflow.dag_settings
        forced = [*settings.forcerun, *(settings.targets if settings.forcetargets else ())]
        for name, rule in self.declared.items():
            outputs = {key: str(path) for key, path in getattr(self._rules, name).output.items()}
            is_forced = settings.forceall or self._is_named(name, forced)
            yield Stage(name, rule.fingerprint, rule.inputs, rule.after, outputs, is_forced)

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """Snakemake knows its targets and flags only once it has read the whole Snakefile."""
        return {stage.name: stage for stage in self._stages()}

    def _has_finished(self, stage: str) -> bool:
        """Snakemake hears of a cluster job's end some time after the job has saved its record."""
        if not (self.owns_folder and (status := JobStatus.load(stage)) and status.code == 0):
            return False
        try:
            getattr(self._checkpoints, stage).get()
        except IncompleteCheckpointException:
            return False
        return True

    def verdicts(self) -> Verdicts:
        for name in self.requested.keys() - self._results.finished:
            if self._has_finished(name) and (record := StageRecord.load(name)):
                self._results.finish(name, record)
                self._verdicts = None
        if self._verdicts is None:
            targets = self._workflow.dag_settings.targets
            targets = [*targets, *(f"results/{name}" for name in targets)]
            asked = any(self.stages[n].forced or self._is_named(n, targets) for n in TRAINING)
            self._verdicts = Verdicts(self.stages.values(), self._results, self._causes, not asked)
        return self._verdicts

    def stale(self, name: str) -> Stale | None:
        return self.verdicts().stale(self.stages[name])

    def stale_stages(self) -> list[Stale]:
        """The requested stages that are still to run, in the Snakefile's order."""
        names = (name for name in self.stages if name in self.requested)
        return list(filter(None, map(self.stale, names)))

    def inputs(self, name: str) -> dict[str, Any]:
        stage = self.requested[name] = self.stages[name]
        verdicts = self.verdicts()
        stale = verdicts.stale(stage)
        self._forget_provenance(stage)
        if not self.owns_folder:
            write_json(PLAN_FILE, {"stages": [asdict(each) for each in self.stale_stages()]})
        if verdicts.is_held(stage):
            return {}
        if stale is None:
            return {key: ancient(path) for key, path in stage.inputs.items()}
        # A dry run must leave BUILD_FILE alone, since a build may be running.
        trigger = BUILD_FILE if self.owns_folder else PLAN_FILE
        _backdate(stage.outputs.values(), trigger.stat().st_mtime)
        _backdate(stage.inputs.values(), time.time() + 2)
        # Snakemake asks again only about the jobs that depend directly on the one that finished.
        earlier = verdicts.pending_before(stage)
        settled = all(found and found.certain for found in map(verdicts.stale, [stage, *earlier]))
        waits = [] if settled else [next(iter(each.outputs.values())) for each in earlier]
        return {**stage.inputs, "waits_for": [str(trigger), *stage.after, *waits]}

    def _forget_provenance(self, stage: Stage) -> None:
        """Snakemake must not run a current stage because its rule's text or list of inputs changed.

        profiles/default turns those triggers off, but a workflow that uses ours as a module needs
        them for its own rules.
        """
        if set(self._workflow.rerun_triggers) != {RerunTrigger.MTIME}:
            for path in getattr(self._rules, stage.name).output:
                self._workflow.persistence.cleanup_metadata(path)


def _backdate(results: Iterable[str], limit: float) -> None:
    """A coarse or wrong clock may have dated results too late for Snakemake's comparisons."""
    for result in map(Path, results):
        for path in (result, result / ".snakemake_timestamp"):
            with suppress(FileNotFoundError, NotADirectoryError):
                if path.stat().st_mtime >= limit:
                    os.utime(path, (limit - 2, limit - 2))
