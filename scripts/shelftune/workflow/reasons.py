"""Why a stage is stale, in words."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from shelftune.workflow.records import Record, default_keys

MOST_FILES = 3
LONGEST_VALUE = 40
CHANGES = {
    "books": "a book was added, removed, renamed or changed",
    "curation": "the curation file has changed",
    "questions": "the questions file has changed",
    "pending": "the dataset awaits your approval",
    "generation": "Ollama no longer has the model",
    "rollback": "the model was rolled back, or that was undone",
    "host": "Ollama's address has changed",
    "base": "the base model has changed",
}


@dataclass(frozen=True)
class Stale:
    """A stage that a build would run."""

    stage: str
    reasons: tuple[str, ...]
    certain: bool
    """If not, it is skipped when the stages before it make the same files again."""

    def __str__(self) -> str:
        return "; ".join(self.reasons)


def _files(paths: Collection[str]) -> str:
    more = f" and {len(paths) - MOST_FILES:,} more" if len(paths) > MOST_FILES else ""
    return ", ".join(sorted(paths)[:MOST_FILES]) + more


def _change(name: str, old: Any, new: Any) -> str:
    if name in default_keys():
        was, now = (json.dumps(value, ensure_ascii=False) for value in (old, new))
        short = max(len(was), len(now)) <= LONGEST_VALUE
        return f"`{name}` is {now}, and was {was}" if short else f"`{name}` has changed"
    if name.endswith((" code", " version")):
        return f"shelftune's {name.rpartition(' ')[0]} code has changed"
    return CHANGES.get(name, f"its {name} has changed")


def explain(
    stage: str,
    record: Record | None,
    *,
    forced: bool,
    missing: Collection[str],
    changed: Mapping[str, tuple[Any, Any]],
    inputs: Collection[str],
    after: Collection[str],
) -> Stale:
    """`inputs` have changed already. `after` are the stages that run first, and may change more."""
    reasons = ["it is forced"] if forced else []
    if record is None:
        reasons.append("it has not run yet" if missing else "there is no record of its last run")
    elif not record.finished:
        reasons.append("its last run did not finish")
    else:
        reasons += [_change(name, *values) for name, values in changed.items()]
        if inputs:
            reasons.append(f"{_files(inputs)} {'has' if len(inputs) == 1 else 'have'} changed")
        if missing:
            reasons.append(f"{_files(missing)} {'is' if len(missing) == 1 else 'are'} missing")
    if reasons:
        return Stale(stage, tuple(dict.fromkeys(reasons)), True)
    earlier = " or ".join(sorted(after)) or "an earlier stage"
    return Stale(stage, (f"only if {earlier} gives a different result",), False)
