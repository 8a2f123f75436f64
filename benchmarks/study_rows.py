"""What the checks keep and reject of the replies in a working folder's study cache.

    python benchmarks/study_rows.py FOLDER [--kept N] [--rejected N] [--reason TEXT] [--seed N]

It prints a random sample of each under their passages. The cache has the teacher's raw replies, so
today's checks are applied and no teacher is needed. The last line is JSON.
"""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random

from shelftune.runtime.files import read_cached
from shelftune.study.checks import Checker
from shelftune.study.passages import Fact, StudyPassage
from shelftune.study.recipe import CACHE
from shelftune.study.replies import Statement
from shelftune.study.teachers.prompt import CutOff
from shelftune.study.written import judge


def verdicts(folder: Path) -> Iterator[tuple[str, str, Statement, str]]:
    """Each statement with its passage, its task, and `kept` or the reason to reject it."""
    for path in sorted((folder / CACHE).glob("*/*.json")):
        if "replies" in (stored := read_cached(path) or {}):
            facts = tuple(Fact(**fact) for fact in stored["passage"]["facts"])
            passage = StudyPassage(**stored["passage"] | {"facts": facts})
            checker, shown = Checker(passage), f"{passage.heading}\n{passage.text}"
            for entry in stored["replies"].values():
                reply = CutOff(entry["text"]) if entry["cut_off"] else entry["text"]
                for statement, fault in judge(reply, entry["task"], checker):
                    yield shown, entry["task"], statement, fault or "kept"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kept", type=int, default=100)
    parser.add_argument("--rejected", type=int, default=100)
    parser.add_argument("--reason", default="", help="only rejections whose reason has this text")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    found = list(verdicts(arguments.folder))
    Random(arguments.seed).shuffle(found)
    kept = [entry for entry in found if entry[-1] == "kept"]
    rejected = [entry for entry in found if entry[-1] != "kept" and arguments.reason in entry[-1]]
    by_passage = defaultdict(list)
    for passage, task, said, verdict in kept[: arguments.kept] + rejected[: arguments.rejected]:
        by_passage[passage].append(f"  [{verdict}] {task}: {said.question} {said.text}")
    for passage, lines in by_passage.items():
        print(passage, *lines, "", sep="\n")
    print(json.dumps(dict(Counter(entry[-1] for entry in found).most_common())))


if __name__ == "__main__":
    main()
