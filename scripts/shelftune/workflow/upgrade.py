"""An upgrade that changes what is trained: telling it from the user's own change, and saying so."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from shelftune.config.layers import read_preset
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.runtime.digests import stage_code
from shelftune.runtime.files import digest
from shelftune.runtime.progress import duration
from shelftune.workflow import guards
from shelftune.workflow.fingerprints import SERVED_FORMAT
from shelftune.workflow.reasons import changes, dotted_keys, is_key
from shelftune.workflow.records import Fingerprint, StageRecord

HEADING = "This version of shelftune changes what is trained"
WAY_ON = "To study and train again, run once with: --config retrain=true"
DATA_STAGES = ("extract", "select", "dataset")


class Upgrade:
    def __init__(self, config: Config, base_identity: str) -> None:
        self._config = config
        # A change of base needs its own consent, `replace_base`.
        self._asked = config.retrain or guards.is_new_base(base_identity)

    @cached_property
    def context(self) -> Fingerprint:
        """What this version brings to study and training, apart from their fingerprints."""
        preset = dotted_keys(Config.model_validate(read_preset(self._config.preset)))
        keys = {key: value for key, value in preset.items() if key.startswith(("study.", "train."))}
        del preset["select.require_review"]
        data_keys = {key: preset[key] for key in preset if key.startswith(("topic", *DATA_STAGES))}
        reading = digest(data_keys, *map(stage_code, DATA_STAGES))
        return {"reading": reading, "preset": self._config.preset, "preset keys": keys}

    @cached_property
    def _version(self) -> str:
        return digest(self.context, stage_code("study"), stage_code("train"))

    def remember_consent(self) -> None:
        """A run that the user has asked for resumes after a kill, with no flag."""
        if self._asked:
            guards.remember(retrain=self._version)

    @cached_property
    def _has_consent(self) -> bool:
        given = guards.history().get("retrain")
        return self._asked or bool(given and given == self._version)

    def _changed_by_preset(self, key: str, record: StageRecord) -> bool:
        now = self.context["preset keys"]
        if key not in now or dotted_keys(self._config)[key] != now[key]:
            return False  # The user has set it.
        if record.context.get("preset", self._config.preset) != self._config.preset:
            return False
        if key != "study.teacher" and key not in record.fingerprint:
            return True
        then = record.context.get("preset keys") or now
        return bool(then.get(key) != now[key])

    def causes(
        self, stage: str, record: StageRecord | None, now: Fingerprint, new_data: bool
    ) -> list[str]:
        """Why the stage would run again, leaving out what the user has changed or agreed to."""
        if record is None:
            return [] if self._has_consent else ["it has no record of how results/adapter was made"]
        changed = changes(record.fingerprint, now)
        changed.pop(SERVED_FORMAT, None)
        if "study.enabled" in changed:  # The rest of the fingerprint comes and goes with it.
            changed = {"study.enabled": changed["study.enabled"]}
        if not (changed or new_data) or self._has_consent:
            return []
        if f"{stage} version" in changed:
            return [f"it has a new way to {stage}"]
        found = []
        for name, (old, new) in changed.items():
            key = "study.teacher" if name == "teacher" else name
            if not is_key(key):
                # A data file may come or go with a key.
                if None not in (old, new) or not any(is_key(n) or n == "teacher" for n in changed):
                    found.append(f"its {name} has changed")
            elif self._changed_by_preset(key, record):
                was = "" if name == "teacher" else f", and was {json.dumps(old)}"
                found.append(f"`{key}` is now {json.dumps(self.context['preset keys'][key])}{was}")
        if new_data and record.context.get("reading") != self.context["reading"]:
            found.append("it has a new way to read and select books, and the dataset differs")
        return found

    def confirm(self, stage: str, dataset: str, sha: str | None) -> None:
        """If this version makes the dataset that the stage had, a later change is the user's."""
        record = StageRecord.load(stage)
        if record and record.inputs.get(dataset) == sha and record.context != self.context:
            replace(record, context=self.context).save(stage)

    def notice(self, causes: Sequence[str]) -> str:
        lines = [f"{HEADING}:", *(f"  - {cause}" for cause in causes)]
        kept = "Nothing is studied or trained until you ask. The stored adapter and its model stay."
        return "\n".join([*lines, kept, WAY_ON])

    def refusal(self, causes: Sequence[str]) -> str:
        from shelftune.workflow.outlook import outlook

        hours = "`shelftune plan` says how long that takes."
        with suppress(UserError, OSError):
            found = outlook(self._config)
            seconds = 3600 * (found.study_hours + found.training_hours)
            hours = f"That takes up to about {duration(seconds)} on {found.machine}."
        return f"{self.notice(causes)}\n{hours}"
