"""Telling Snakemake which rules are stale, from our records of what their results were made from.

Its own verdict goes by file times and by .snakemake/, misses a result that is deleted in the middle
of the graph, and runs all that follows a rule even when that made the same bytes. It has no hook
for another verdict, so this module, and no other, wraps methods of its DAG.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path
from typing import Any

from snakemake.persistence import ParamsChange
from snakemake.settings.types import RerunTrigger

from shelftune.progress import say
from shelftune.workflow.adoption import adopt
from shelftune.workflow.launch import hand_back
from shelftune.workflow.reasons import Stale, explain
from shelftune.workflow.records import Contents, Fingerprint, Record, changes

Explain = Callable[[str, Record | None, Fingerprint, list[str]], None]
"""Is given a stale stage, its record, its fingerprint and those of its inputs that have changed."""
Starting = Callable[[Any, Fingerprint, bool], None]
"""Is given a job that is about to run, its fingerprint, and whether the user forced it."""


def stage_of(rule: Any) -> str:
    """A stage is known by its log, since a module's rules may be renamed."""
    return Path(rule.log[0]).stem if rule.log else ""


def _fingerprint(job: Any) -> Fingerprint:
    """Not `job.params`, which Snakemake may have worked out before the job's inputs were made."""
    return dict(job.rule.params.fingerprint(job.wildcards))


class Staleness:
    def __init__(
        self,
        workflow: Any,
        rules: Iterable[Any],
        context: Callable[[], Fingerprint],
        explain: Explain,
        starting: Starting,
    ) -> None:
        self._workflow = workflow
        self._ours = [rule.name for rule in rules if "fingerprint" in rule.params.keys()]  # noqa: SIM118
        self._context, self._explain, self._starting = context, explain, starting
        self._dry_run = bool(workflow.output_settings.dryrun)
        self._contents = Contents()
        self._records: dict[str, Record | None] = {}
        self._started: dict[str, dict[str, str | None]] = {}
        """The inputs of each job of this run, as it found them."""
        self._edited: set[str] = set()
        self.stale: dict[str, Stale] = {}
        """By rule, as it was last judged."""

    def attach(self) -> None:
        build_dag = self._workflow._build_dag

        def build_our_dag() -> None:
            self._wrap(self._workflow.dag)
            build_dag()

        self._workflow._build_dag = build_our_dag

    def _wrap(self, dag: Any) -> None:
        update_needrun, register_running, finish = (
            dag.update_needrun,
            dag.register_running,
            dag.finish,
        )
        self._dag = dag
        # Snakemake later adds the files of killed jobs to these, which the user did not force.
        self._forced = {*dag.forcerules, *dag.forcefiles}
        allowed = set(dag.rules_allowed_for_needrun or (rule.name for rule in dag.rules))

        async def update_by_records(create_inventory: bool = False) -> None:
            # It looks for a reason of its own only in these rules. An empty set would mean all.
            dag.rules_allowed_for_needrun = {""} | allowed - self._give_reasons()
            await update_needrun(create_inventory)
            for job in self._waiting():
                (self._explain_stale if dag.needrun(job) else self._confirm)(job)
            hand_back([self.stale[name] for name in self._ours if name in self.stale])

        def start_records(jobs: Any) -> None:
            register_running(jobs)
            for job in self._ours_among(jobs):
                self._start(job)

        async def finish_records(job: Any, update_checkpoint_dependencies: bool = True) -> bool:
            members = list(job) if job.is_group() else [job]
            for member in members:
                self._contents.forget(member.output)
            for member in self._ours_among(members):
                self._finish(member)
            more: bool = await finish(job, update_checkpoint_dependencies)
            if any(self._ours_among([member, *dag.depending[member]]) for member in members):
                await dag.postprocess_after_update()
                return True
            return more

        dag.update_needrun = update_by_records
        if not self._dry_run:
            dag.register_running, dag.finish = start_records, finish_records

    def _ours_among(self, jobs: Iterable[Any]) -> list[Any]:
        members = (member for job in jobs for member in (job if job.is_group() else [job]))
        return [job for job in members if job.rule.name in self._ours]

    def _waiting(self) -> list[Any]:
        return [
            job for job in self._ours_among(self._dag.jobs) if job.rule.name not in self._started
        ]

    def _is_forced(self, job: Any) -> bool:
        return not self._forced.isdisjoint([job.rule, *job.output])

    def _record(self, job: Any) -> Record | None:
        stage = stage_of(job.rule)
        if stage not in self._records:
            record = Record.load(stage)
            if record is None:
                record = adopt(stage, job, _fingerprint(job), self._context(), self._contents)
                if record and not self._dry_run:
                    with suppress(OSError):  # It can be adopted again.
                        record.save(stage)
            self._records[stage] = record
        return self._records[stage]

    def _changed_inputs(self, job: Any, record: Record) -> list[str]:
        found = self._contents.digests(path for path in job.input if not path.is_ancient)
        return [name for name, sha in found.items() if record.inputs.get(name) != sha]

    def _give_reasons(self) -> set[str]:
        """Say afresh why each waiting job is stale. Returns the rules of those that are not."""
        dag = self._dag
        after_forced = set(dag.bfs(dag.depending, *filter(self._is_forced, dag.jobs)))
        current = set()
        for job in self._waiting():
            reason = dag.reason(job)
            reason.clear()
            reason.forced = job in after_forced
            reason.missing_output.update(path for path in job.output if not Path(path).exists())
            record = self._record(job)
            if record and record.finished:
                self._compare(job, record, reason)
            elif not reason:
                before = "unfinished" if record else "not recorded"
                reason.params_changed = ParamsChange({before}, {"to be made"})
            if not reason:
                current.add(job.rule.name)
        return current

    def _compare(self, job: Any, record: Record, reason: Any) -> None:
        found = self._contents.listing(job.output)
        if not reason.missing_output:
            reason.missing_output.update(record.outputs.keys() - found.keys())
        reason.updated_input.update(self._changed_inputs(job, record))
        changed = changes(record.fingerprint, _fingerprint(job))
        if changed and RerunTrigger.PARAMS in self._workflow.rerun_triggers:
            before, now = (
                {f"{key}={pair[side]}" for key, pair in changed.items()} for side in (0, 1)
            )
            reason.params_changed = ParamsChange(before, now)
        edited = {path for path, sha in record.outputs.items() if found.get(path, sha) != sha}
        if not reason and (news := sorted(edited - self._edited)):
            self._edited |= edited
            say(
                f"{', '.join(news)} changed after it was made, and is used as it is. "
                "Delete it to have it made again."
            )

    def _explain_stale(self, job: Any) -> None:
        """An input that is about to be made again may yet come out the same."""
        earlier = list(filterfalse(self._dag.noneedrun_finished, self._dag.dependencies[job]))
        due = {path for other in earlier for path in other.output}
        record = self._record(job)
        changed = self._changed_inputs(job, record) if record else []
        settled = [name for name in changed if name not in due]
        stage, now, reason = stage_of(job.rule), _fingerprint(job), self._dag.reason(job)
        self._explain(stage, record, now, settled)
        self.stale[job.rule.name] = explain(
            stage,
            record,
            forced=reason.forced,
            missing=set(map(str, reason.missing_output)),
            changed=changes(record.fingerprint, now) if record and reason.params_changed else {},
            inputs=settled,
            after={stage_of(other.rule) or other.rule.name for other in earlier},
        )

    def _confirm(self, job: Any) -> None:
        """A context that left the results current explains no later change."""
        record, stage = self._record(job), stage_of(job.rule)
        self.stale.pop(job.rule.name, None)
        # Until a job has started, the folder is not locked.
        if self._started and record and record.context != self._context():
            record = self._records[stage] = replace(record, context=self._context())
            record.save(stage)

    def _start(self, job: Any) -> None:
        self._started[job.rule.name] = self._contents.digests(job.input)
        if record := self._record(job):
            replace(record, finished=False).save(stage_of(job.rule))
        self._starting(job, _fingerprint(job), self._is_forced(job))

    def _finish(self, job: Any) -> None:
        inputs, outputs = self._started[job.rule.name], self._contents.listing(job.output)
        Record(_fingerprint(job), inputs, outputs, True, self._context()).save(stage_of(job.rule))
