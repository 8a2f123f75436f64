"""After any series of edits, deletions and kills, the results are those of a clean build."""

import os
import re
import shutil
import signal
import sqlite3
import time
from contextlib import closing, suppress
from random import Random

import pytest

from servers import wait_until
from shelftune.runtime.files import file_digest, remove
from workdir import Installed, Workdir, options_book

pytestmark = pytest.mark.slow
TARGETS = ["ollama.created", "index.sqlite"]
ROUNDS = 5
MOMENTS = r"^Job \d+: |^Finished jobid|step 3/"
LATE_STAGES = {"index": "index.sqlite", "merge": "merged.gguf", "publish": "verify.json"}
KEYS = [
    ("train", "seed", [0, 1]),
    ("train", "rank", [4, 8]),
    ("study", "budget", [3000, 4000]),
    ("dataset", "chunk_chars", [3000, 7000]),
    ("export", "quantize", ["F16", "Q8_0"]),
]


def write_a_book(rng, work, _):
    book = work.books / f"{rng.choice('ab')}.txt"
    book.write_text(options_book(rng.choice(["Alder", "Birch", "Cedar"])))
    os.utime(book, (10**9, 10**9))


def rename_a_book(rng, work, _):
    book = rng.choice(sorted(work.books.iterdir()))
    book.rename(book.with_stem(f"{book.stem}-{rng.randrange(100)}"))


def remove_a_book(rng, work, _):
    rng.choice(sorted(work.books.glob("*.txt")) or [work.books / "none"]).unlink(missing_ok=True)


def set_a_key(rng, work, _):
    section, key, values = rng.choice(KEYS)
    work.configure(**{section: {key: rng.choice(values)}})


def edit_rehearsal(rng, _, installed):
    system = rng.choice(["Be kind.", "Be brief."])
    installed.file("train/rehearsal/systems.yaml").write_text(
        f"plain: [{system}]\nwith_tools: [{system}]"
    )


def delete_a_result(rng, work, _):
    remove(rng.choice(sorted(work.results.glob("[!.]*"))))


def delete_inside_a_result(rng, work, _):
    remove(rng.choice(sorted(work.results.glob("*/**/[!.]*")) or [work.results / "none"]))


def lose_a_folder(rng, work, _):
    remove(work.path / rng.choice([".snakemake", ".snakemake", ".shelftune", "logs"]))


def shuffle_times(rng, work, _):
    for path in sorted(work.results.rglob("*")):
        os.utime(path, (10**9, 10**9 + rng.randrange(10**6)))


EDITS = [write_a_book, rename_a_book, remove_a_book, set_a_key, set_a_key, edit_rehearsal]
LOSSES = [delete_a_result, delete_inside_a_result, lose_a_folder, shuffle_times]


def change_books_during_a_build(rng, work):
    """A book is cut short once the build has seen it whole, and is then put back."""
    (book := work.books / "copied.txt").write_text(
        whole := options_book(rng.choice(["Elm", "Fir"]))
    )
    with work.start("dataset.jsonl") as process:
        next(line for line in process.stdout if re.match(r"Job \d+: extract", line))
        book.write_text(whole[: rng.choice([0, len(whole) // 2])])
        process.communicate()
    book.write_text(whole)


def kill_inside(stage, work, rng):
    remove(work.results / LATE_STAGES[stage])
    remove(log := work.path / f"logs/{stage}.log")
    with work.start(*TARGETS) as process:
        next(line for line in process.stdout if re.match(rf"Job \d+: {stage}", line))
        wait_until(log.exists)
        time.sleep(rng.random() / 4)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def results(work):
    """All but the files that hold a time, or name the folder's own model."""
    files = (path for path in work.results.rglob("[!.]*") if path.is_file())
    found = {str(path.relative_to(work.results)): file_digest(path) for path in files}
    found = {name: sha for name, sha in found.items() if not name.startswith(".made/")}
    for name in ("adapter/training_summary.json", "Modelfile", "verify.json", "ollama.created"):
        found.pop(name, None)
    with closing(sqlite3.connect(work.results / "index.sqlite")) as index:
        found["index.sqlite"] = sorted(index.execute("SELECT text FROM passages"))
    return found


@pytest.mark.parametrize("seed", os.environ.get("SEEDS", "1 2").split())
def test_results_equal_a_clean_builds(work, ollama, tmp_path, seed):
    rng, installed = Random(seed), Installed.copied(tmp_path / "installed")
    work = installed.on(work)
    work.configure(train={"max_steps": 6, "checkpoint_seconds": 0, "log_steps": 1})
    work.configure(name=f"edited-{seed}", retrain=True)
    kills = []
    for _ in range(ROUNDS):
        for change in [rng.choice(EDITS), *rng.sample(LOSSES, 2)]:
            print(change.__name__)
            change(rng, work, installed)
        if rng.random() < 0.25:
            print("built", work.run(*TARGETS).ran)
        else:
            kills.append(work.kill_at(MOMENTS, *TARGETS, after=rng.randrange(10)))
            print("killed at", kills[-1])
    assert any(kills)
    change_books_during_a_build(rng, work)
    for stage in LATE_STAGES:
        kill_inside(stage, work, rng)
    work.run(*TARGETS)
    served = ollama.show(f"edited-{seed}")["modelfile"]
    assert file_digest(work.results / "merged.gguf") in served
    assert "Nothing to be done" in work.run(*TARGETS).output

    clean = installed.on(Workdir(tmp_path / "clean", work.environment))
    shutil.copytree(work.books, clean.books)
    shutil.copy(work.path / "config.yaml", clean.path)
    clean.run("merged.gguf", "index.sqlite")
    expected, found = results(clean), results(work)
    assert {name: found.get(name) for name in expected} == expected
    assert not [name for name in found.keys() - expected if "/" in name]
