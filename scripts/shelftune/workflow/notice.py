"""Saying what has changed in what is trained, before any GPU work: an upgrade may be the cause."""

import json
from pathlib import Path
from typing import Any

from shelftune.config.schema import Config
from shelftune.files import read_cached
from shelftune.progress import say
from shelftune.study.recipe import PASSAGE_FILES
from shelftune.train.store import DATA_FILES, first_release_keys
from shelftune.workflow.adoption import first_release_data
from shelftune.workflow.fingerprints import (
    BASE_RECORD,
    DATASET,
    SERVED_FORMAT,
    Fingerprints,
)
from shelftune.workflow.records import Fingerprint, Record, changes, default_keys

STUDY_ROWS = Path("results/study.jsonl")
STUDY_STATS = Path("results/study.stats.json")
UPGRADE = "This version of shelftune changes what is trained:"
SETTINGS = "The config, or its preset, changes what is trained:"
KEPT = "The stored adapter and the model in Ollama stay until the new ones pass their checks."


def _setting(key: str, value: Any) -> str:
    return f"`{key}: {json.dumps(value)}`"


class Notice:
    def __init__(self, config: Config, fingerprints: Fingerprints) -> None:
        self._config, self._fingerprints = config, fingerprints
        self._said: set[str] = set()

    def _first_release_training(self) -> dict[str, Any] | None:
        base = read_cached(BASE_RECORD)
        if not (base and DATASET.exists() and STUDY_ROWS.exists()):
            return None
        rows, config = [DATASET, STUDY_ROWS], self._config
        return first_release_keys(rows, base["identity"], config.train, config.preset)

    def _first_release_run(self, stage: str, now: Fingerprint) -> Record | None:
        """One that has no record, as it never ended or .snakemake/ is lost."""
        if (keys := self._first_release_training()) is None:
            return None
        if stage == "train":
            then = {f"train.{key}": value for key, value in keys.items()} | {"train version": 1}
        else:
            newer = ("study.methods", "study.ratio")
            then = {name: value for name, value in now.items() if name not in newer}
            if "study.budget" in then and (stats := read_cached(STUDY_STATS)):
                then["study.budget"] = stats["budget"]
        return Record(then | first_release_data(now), {}, {})

    def give(self, stage: str, record: Record | None, now: Fingerprint, inputs: list[str]) -> None:
        """`inputs` are those that have changed. Each cause is said once, as soon as it is known."""
        if stage not in ("study", "train"):
            return
        record = record or self._first_release_run(stage, now)
        if record is None or str(BASE_RECORD) in inputs:
            return
        before, upgraded, configured, back = record.fingerprint, [], [], []
        changed = changes(before, now)
        if "study.enabled" in changed:  # All else in the fingerprint comes and goes with it.
            changed = {"study.enabled": changed["study.enabled"]}
        for name, (old, new) in changed.items():
            if name in default_keys():
                back.append(_setting(name, old))
                if name in before:
                    configured.append(f"{_setting(name, new)}, which was {json.dumps(old)}")
                else:
                    upgraded.append(f"{_setting(name, new)} is new")
            elif name.endswith(" version"):
                upgraded.append(f"its way to {stage} has changed")
            elif name not in ("teacher", SERVED_FORMAT) and not (
                (DATA_FILES.get(name) or name in PASSAGE_FILES) and None in (old, new)
            ):
                upgraded.append(f"its {name} has changed")
        if str(DATASET) in inputs and changes(record.context, self._fingerprints.data_code):
            upgraded.append(f"its code that reads and selects books has changed, as has {DATASET}")
        # Only keys can be set back.
        self._say(upgraded, configured, back if len(back) == len(upgraded + configured) else [])

    def _say(self, upgraded: list[str], configured: list[str], back: list[str]) -> None:
        lines = []
        for heading, causes in ((UPGRADE, upgraded), (SETTINGS, configured)):
            if news := [cause for cause in causes if cause not in self._said]:
                lines += [heading, *(f"  - {cause}" for cause in news)]
        if lines:
            self._said.update(upgraded, configured)
            way = f"set {', '.join(back)}" if back else "go back to the earlier version"
            say("\n".join([*lines, f"To keep the earlier run, {way}.", KEPT]))
