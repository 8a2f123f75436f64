"""`shelftune plan`: what a build would do and need. It reads the books, but fetches no weights."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from shelftune.compute.hardware.gpus import named_gpu
from shelftune.compute.hardware.size import gib
from shelftune.config.layers import load_config
from shelftune.runtime.progress import counted, duration, share
from shelftune.workflow import launch
from shelftune.workflow.fingerprints import DATASET
from shelftune.workflow.outlook import Outlook, outlook
from shelftune.workflow.reasons import Stale

MOST_BOOKS = 12


def _answer(found: Outlook) -> list[str]:
    studying, training = 3600 * found.study_hours, 3600 * found.training_hours
    covered = "all" if found.coverage == 1 else f"about {share(found.coverage, 1)}"
    lines = [
        f"{found.base} {'fits' if found.fits else 'does not fit'} on {found.machine}. It needs "
        f"about {gib(found.memory_bytes)} of {found.memory_kind}, of {gib(found.available_bytes)}.",
        f"A whole run takes about {duration(studying + training)}: {duration(studying)} of study, "
        f"and {duration(training)} to train {found.tokens:,} tokens.",
        f"It studies {covered} of the shelf ({found.characters:,} characters in "
        f"{counted(len(found.books), 'file')}), at a ratio of {found.ratio:.0f} training tokens "
        "for each token of the books.",
        *found.advice,
        f"It needs about {gib(found.disk_bytes)} more disk. {found.basis}",
    ]
    if found.needs_approval:
        lines.append("The build pauses before study until you approve it: shelftune review")
    return lines


def _coverage(found: Outlook) -> list[str]:
    if found.coverage == 1:
        return []
    least = sorted(found.books.items(), key=lambda book: book[1])
    lines = ["The share of each book that is studied:"]
    lines += [f"  {share(part, 1):>5}  {path}" for path, part in least[:MOST_BOOKS]]
    if len(least) > MOST_BOOKS:
        lines.append(f"  and {len(least) - MOST_BOOKS:,} files with as large a share or larger")
    return [*lines, "The rest can be looked up. To study it too, set `study.budget: all`."]


def _stages(stale: Sequence[Stale]) -> list[str]:
    if not stale:
        return ["Nothing would run: every result is current."]
    width = max(len(each.stage) for each in stale)
    return ["A build would run:", *(f"  {each.stage:{width}}  {each}" for each in stale)]


def plan(as_json: bool, preset: str | None, card: str | None) -> None:
    config, gpu = load_config({"preset": preset} if preset else {}), card and named_gpu(card)
    flags = ["--config", f"preset={preset}"] if preset else []
    stale = launch.stale_stages(flags)
    if any(each.stage == "dataset" for each in stale):
        launch.build([str(DATASET)])
        stale = launch.stale_stages(flags, quiet=True)
    found = outlook(config, gpu or None)
    if as_json:
        print(json.dumps({"stages": [asdict(each) for each in stale], **asdict(found)}))
    else:
        parts = _answer(found), _coverage(found), _stages(stale)
        print("\n\n".join("\n".join(lines) for lines in parts if lines))
