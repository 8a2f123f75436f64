"""Which stages are stale, judged by their records and never by file times."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from shelftune.runtime.progress import say
from shelftune.workflow.reasons import Stale, changes, describe_change, describe_files
from shelftune.workflow.records import Fingerprint, Listing, StageRecord, content_digest, listing

Causes = Callable[[str, StageRecord | None, Fingerprint, bool], list[str]]
"""The type of `Upgrade.causes`."""
TRAINING = ("study", "train")


@dataclass(frozen=True)
class Stage:
    name: str
    fingerprint: Callable[[], Fingerprint]
    inputs: dict[str, str]
    after: list[str]
    """Files that the stage waits for when it runs. They never make it stale."""
    outputs: dict[str, str]
    forced: bool


class KnownResults:
    """The results as they were when the build began, or as a finished stage has left them."""

    def __init__(self) -> None:
        self._listings: dict[str, Listing] = {}
        self._reported: set[str] = set()
        self.finished: set[str] = set()

    def of(self, stage: Stage) -> Listing:
        if stage.name not in self._listings:
            self._listings[stage.name] = listing(stage.outputs.values())
        return self._listings[stage.name]

    def finish(self, stage: str, record: StageRecord) -> None:
        self.finished.add(stage)
        self._listings[stage] = record.outputs

    def report_edits(self, stage: Stage, record: StageRecord) -> None:
        edited = {path for path, sha in record.outputs.items() if self.of(stage)[path] != sha}
        if news := sorted(edited - self._reported):
            self._reported |= edited
            say(
                f"{', '.join(news)} changed after it was made, and is used as it is. "
                "Delete it to have it made again."
            )


class Verdicts:
    """What is left to do at one moment of a build. It is made anew after each job."""

    def __init__(
        self, stages: Iterable[Stage], results: KnownResults, causes: Causes, may_hold: bool
    ) -> None:
        self.stages = {stage.name: stage for stage in stages}
        self._makers = {
            path: stage for stage in self.stages.values() for path in stage.outputs.values()
        }
        self._results, self._causes, self._may_hold = results, causes, may_hold
        self._verdicts: dict[str, Stale | None] = {}

    def stale(self, stage: Stage) -> Stale | None:
        if stage.name not in self._verdicts:
            skipped = stage.name in self._results.finished or self.is_held(stage)
            self._verdicts[stage.name] = None if skipped else self._judge(stage)
        return self._verdicts[stage.name]

    def pending(self, files: Iterable[str]) -> list[Stage]:
        """The stages that are still to make any of these files."""
        makers = {self._makers[path].name: self._makers[path] for path in files}
        return [stage for stage in makers.values() if self.stale(stage)]

    def pending_before(self, stage: Stage) -> list[Stage]:
        """All the stages that are still to run before this one, however far back."""
        found: dict[str, Stage] = {}
        for earlier in self.pending(stage.inputs.values()):
            found |= {each.name: each for each in (*self.pending_before(earlier), earlier)}
        return list(found.values())

    def digests(self, stage: Stage) -> Listing:
        paths = stage.inputs.values()
        return {path: content_digest(path, self._results.of(self._makers[path])) for path in paths}

    @cached_property
    def upgrade_causes(self) -> list[str]:
        """How this version of shelftune would change what was studied or trained."""
        found = []
        for stage in (self.stages[name] for name in TRAINING):
            if record := StageRecord.load(stage.name):
                new_data = bool(self._changed_inputs(stage, record, [stage.inputs["dataset"]]))
                found += self._causes(stage.name, record, stage.fingerprint(), new_data)
            elif stage.name == "train" and not self._missing(stage):
                found += self._causes(stage.name, None, {}, False)
        return list(dict.fromkeys(found))

    def is_held(self, stage: Stage) -> bool:
        """After such an upgrade, the later stages go on with the rows and adapter that exist."""
        if stage.name not in TRAINING or not self._may_hold or not self.upgrade_causes:
            return False
        return not any(self._missing(self.stages[name]) for name in TRAINING)

    def is_refused(self, stage: Stage) -> bool:
        """Where there is nothing to go on with, the build stops at review, before any GPU job."""
        if stage.name not in ("review", *TRAINING) or not self.upgrade_causes:
            return False
        return not self.is_held(self.stages["train"])

    def _missing(self, stage: Stage) -> set[str]:
        record = StageRecord.load(stage.name)
        missing = {path for path in stage.outputs.values() if not Path(path).exists()}
        if missing or not record:
            return missing
        return record.outputs.keys() - self._results.of(stage)

    def _changed_inputs(self, stage: Stage, record: StageRecord, among: Iterable[str]) -> list[str]:
        """An input that is about to be made again may yet come out the same, so it is left out."""
        settled = [path for path in among if not self.pending([path])]
        digests = self.digests(stage)
        return [path for path in settled if record.inputs.get(path) != digests[path]]

    def _is_forced(self, stage: Stage) -> bool:
        makers = (self._makers[path] for path in stage.inputs.values())
        return stage.forced or any(map(self._is_forced, makers))

    def _judge(self, stage: Stage) -> Stale | None:
        record, missing = StageRecord.load(stage.name), self._missing(stage)
        reasons = ["it is forced"] if self._is_forced(stage) else []
        if self.is_refused(stage):
            reasons.append("this version of shelftune changes what is trained")
        if record is None:
            reasons.append("it has not run yet" if missing else "its last run left no record")
        elif not record.finished:
            reasons.append("its last run did not finish")
        else:
            changed = changes(record.fingerprint, stage.fingerprint())
            reasons += [describe_change(name, *values) for name, values in changed.items()]
            inputs = self._changed_inputs(stage, record, stage.inputs.values())
            reasons += describe_files(inputs, "has changed", "have changed")
            reasons += describe_files(missing, "is missing", "are missing")
            if not reasons:
                self._results.report_edits(stage, record)
        if reasons:
            return Stale(stage.name, tuple(dict.fromkeys(reasons)), True)
        if earlier := sorted(each.name for each in self.pending(stage.inputs.values())):
            condition = f"only if {' or '.join(earlier)} gives a different result"
            return Stale(stage.name, (condition,), False)
        return None
