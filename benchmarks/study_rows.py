"""What the checks keep and reject of the replies in a working folder's study cache.

    python benchmarks/study_rows.py FOLDER [--kept N] [--rejected N] [--reason TEXT] [--seed N]
                                           [--judge]

It prints a random sample of each under their passages. The cache has the teacher's raw replies, so
today's rules are applied and no teacher is needed. A row that passes them is shown with the judge's
cached reply. With --judge, the folder's local teacher is first asked for the verdicts that the
cache lacks, which are then saved. The last line is JSON.
"""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random

from shelftune.compute.device import choose_device
from shelftune.models.source import open_model
from shelftune.runtime.files import read_cached, write_json
from shelftune.study.checks import Checker
from shelftune.study.judge import Judge
from shelftune.study.passages import Fact, StudyPassage
from shelftune.study.recipe import CACHE
from shelftune.study.teachers.local import LocalTeacher
from shelftune.study.teachers.prompt import CutOff, Teacher
from shelftune.study.written import check_reply


def local_teacher(folder: Path) -> Teacher:
    record = folder / "results/teacher.json"
    model = open_model(record if read_cached(record) else folder / "results/base.json")
    return LocalTeacher(model, choose_device("auto", "auto", model))


def verdicts(folder: Path, teacher: Teacher | None) -> Iterator[tuple[str, str, str]]:
    """For each statement: its passage, its line of the listing, and `kept` or why it is not."""
    for path in sorted((folder / CACHE).glob("*/*.json")):
        if "replies" not in (stored := read_cached(path) or {}):
            continue
        facts = tuple(Fact(**fact) for fact in stored["passage"]["facts"])
        passage = StudyPassage(**stored["passage"] | {"facts": facts})
        checker, judge = Checker(passage), Judge(passage, stored.setdefault("verdicts", {}))
        checked = []
        for entry in stored["replies"].values():
            reply = CutOff(entry["text"]) if entry["cut_off"] else entry["text"]
            for statement, fault in check_reply(reply, entry["task"], checker):
                checked.append((entry["task"], statement, fault))
                if not fault:
                    judge.verdict(statement)
        if teacher and (prompts := list(judge.wanted)):
            judge.add(dict(zip(prompts, teacher.generate(prompts), strict=True)))
            write_json(path, stored)
        for task, statement, fault in checked:
            verdict = fault or judge.fault(statement) or "kept"
            line = f"  [{verdict}] {task}: {statement.question} {statement.text}"
            line += "" if fault else f" (judge: {judge.verdict(statement)!r})"
            yield f"{passage.heading}\n{passage.text}", line, verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kept", type=int, default=100)
    parser.add_argument("--rejected", type=int, default=100)
    parser.add_argument("--reason", default="", help="only rejections whose reason has this text")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--judge", action="store_true")
    arguments = parser.parse_args()
    teacher = local_teacher(arguments.folder) if arguments.judge else None
    found = list(verdicts(arguments.folder, teacher))
    Random(arguments.seed).shuffle(found)
    kept = [entry for entry in found if entry[-1] == "kept"]
    rejected = [entry for entry in found if entry[-1] != "kept" and arguments.reason in entry[-1]]
    by_passage = defaultdict(list)
    for passage, line, _ in kept[: arguments.kept] + rejected[: arguments.rejected]:
        by_passage[passage].append(line)
    for passage, lines in by_passage.items():
        print(passage, *lines, "", sep="\n")
    print(json.dumps(dict(Counter(entry[-1] for entry in found).most_common())))


if __name__ == "__main__":
    main()
