"""`shelftune plan`: what a build would do and need. It reads the books, but fetches no weights."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from shelftune.compute.hardware.size import gib
from shelftune.config.layers import load_config
from shelftune.runtime.progress import counted, duration, share
from shelftune.workflow import launch
from shelftune.workflow.fingerprints import DATASET
from shelftune.workflow.outlook import Outlook, outlook
from shelftune.workflow.reasons import Stale

MOST_BOOKS = 12


def _stages(stale: Sequence[Stale]) -> list[str]:
    if not stale:
        return ["Nothing would run: every result is current."]
    width = max(len(each.stage) for each in stale)
    return ["A build would run:", *(f"  {each.stage:{width}}  {each}" for each in stale)]


def _study(found: Outlook) -> list[str]:
    whole = found.coverage == 1
    lines = [
        f"The shelf has {found.characters:,} characters in {counted(len(found.books), 'file')}. "
        f"Study would cover {'all' if whole else 'about ' + share(found.coverage, 1)} of it."
    ]
    if not whole:
        least = sorted(found.books.items(), key=lambda book: book[1])
        lines += [f"  {share(part, 1):>5}  {path}" for path, part in least[:MOST_BOOKS]]
        if len(least) > MOST_BOOKS:
            lines.append(f"  and {len(least) - MOST_BOOKS:,} files with a larger share")
        lines.append("The rest can be looked up. To study it too, set `study.budget: all`.")
    return lines


def _costs(found: Outlook) -> list[str]:
    room = "" if found.fits else ", which does not fit"
    return [
        f"A whole run of {found.base} on {found.machine}:",
        f"  study     about {duration(3600 * found.study_hours)}",
        f"  training  about {duration(3600 * found.training_hours)}, for {found.tokens:,} tokens",
        f"  memory    about {gib(found.memory_bytes)}{room}",
        f"  disk      about {gib(found.disk_bytes)} more",
        found.basis,
    ]


def plan(as_json: bool) -> None:
    config = load_config({})
    if any(each.stage == "dataset" for each in launch.stale_stages([str(DATASET)], quiet=True)):
        launch.build([str(DATASET)])
    stale = launch.stale_stages()
    found = outlook(config)
    if as_json:
        print(json.dumps({"stages": [asdict(each) for each in stale], **asdict(found)}))
    else:
        print("\n\n".join(map("\n".join, (_stages(stale), _study(found), _costs(found)))))
