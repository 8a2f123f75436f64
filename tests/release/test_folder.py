"""A working folder that the first release made, opened by today's code."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import takewhile

import pytest

from shelftune.extract.manifest import kept_documents, load_book
from shelftune.files import file_digest
from shelftune.select.passage import read_passages, selections
from workdir import Workdir, options_book

pytestmark = pytest.mark.slow
NAME = "trained-options-model"
WEIGHTS = "adapter/adapter_model.safetensors"
NOTICE = re.compile(
    r"This version of shelftune changes what is trained:\n(  - .*\n)*  - `train.reading_rows: "
)
UNFINISHED = {"seed": 1, "checkpoint_seconds": 0, "log_steps": 1}


@pytest.fixture(scope="module")
def made(release, tmp_path_factory, environment, ollama, tiny_base):
    """A published model, and a copy of its folder in which another run was killed halfway."""
    work = release.on(Workdir(tmp_path_factory.mktemp("made") / "work", environment))
    work.books.mkdir(parents=True)
    for school in ("Alder", "Birch"):
        (work.books / f"{school}.txt").write_text(options_book(school))
    (work.books / "bread.txt").write_text("\n\n".join(
        f"On day {n}, knead the dough {n + 5} times and let the loaf rise." for n in range(60)
    ))  # fmt: skip
    (work.path / "curation.csv").write_text("book,decision\nbread.txt,keep\n")
    work.configure(
        base={"model": str(tiny_base.folder)},
        study={"teacher": "base", "budget": 4000},
        train={"max_length": 256, "rank": 8, "tool_rows": 8, "general_rows": 16, "epochs": 1},
        ollama={"require_tools": False, "parameters": {"num_thread": 1}},
    )
    work.run("ollama.created")
    killed = release.on(work.copy(work.path.with_name("killed")))
    killed.configure(train=UNFINISHED)
    assert killed.kill_at("step 4/", "adapter")
    yield [Workdir(folder.path, dict(environment)) for folder in (work, killed)]
    for tag in (NAME, f"{NAME}:previous"):
        ollama.delete(tag)


@pytest.fixture
def finished(made, tmp_path):
    return made[0].copy(tmp_path / "finished")


@pytest.fixture
def killed(made, tmp_path):
    return made[1].copy(tmp_path / "killed")


def digests(work, *names):
    return [file_digest(work.results / name) for name in names]


def keep_the_earlier_run(work, but=()):
    """Set the keys that a dry run names for that."""
    said = work.run("-n", "adapter").output
    assert NOTICE.search(said), said
    for line in re.findall(r"To keep the earlier run, set (.*)", said):
        for section, key, value in re.findall(r"`(\w+)\.(\w+): ([^`]+)`", line):
            if key not in but:
                work.configure(**{section: {key: json.loads(value)}})


def test_its_results_and_its_model_are_read_as_they_are(finished, release):
    manifest = finished.results / "manifest.json"
    assert all(load_book(manifest, document).blocks for document in kept_documents(manifest))
    manifest = finished.results / "relevant/manifest.json"
    passages = [found for book in selections(manifest) for found in read_passages(manifest, book)]
    assert {passage.curation_line for passage in passages if passage.book == "bread.txt"} == {2}
    assert finished.shelftune("chat", "Hello").strip()
    listed = finished.shelftune("clean", typed="n\n")
    assert ".shelftune/study" in listed and "going back to it" not in listed

    page = (release.path / "docs/evaluation.md").read_text()
    shutil.copytree(release.path / "examples", finished.path / "examples")
    printed = subprocess.check_output(
        [sys.executable, "-c", page.partition("```python\n")[2].partition("```")[0]],
        cwd=finished.path,
        env=os.environ | finished.environment,
        text=True,
    )
    assert re.match(r"\d+/24 ", printed)


def test_a_full_build_neither_studies_nor_trains(finished, ollama):
    kept = ["dataset.jsonl", "study.jsonl", WEIGHTS]
    before = digests(finished, *kept)
    keep_the_earlier_run(finished)
    outcome = finished.run()
    assert {"index", "publish", "report"} <= outcome.ran and not outcome.ran & {"study", "train"}
    assert "changes what is trained" not in outcome.output
    assert digests(finished, *kept) == before
    assert "knead" in (finished.results / "dataset.jsonl").read_text()
    assert ollama.digest_of(NAME) == finished.read("ollama.created")["digest"]
    assert "Nothing to be done" in finished.run().output


def test_without_snakemakes_folder_its_caches_and_its_stored_adapter_serve(finished):
    shutil.rmtree(finished.path / ".snakemake")
    before = digests(finished, "study.jsonl", WEIGHTS)
    cached = {path: path.stat().st_ino for path in finished.path.glob(".shelftune/study/*/*")}
    keep_the_earlier_run(finished)
    outcome = finished.run("adapter")
    assert {"study", "train"} <= outcome.ran
    assert "already trained" in outcome.output and "will study" not in outcome.output
    assert digests(finished, "study.jsonl", WEIGHTS) == before
    assert cached and cached == {path: path.stat().st_ino for path in cached}


def test_its_checkpoint_resumes(killed):
    keep_the_earlier_run(killed, but=UNFINISHED)
    outcome = killed.run("adapter")
    assert "Resuming after step" in outcome.output and "study" not in outcome.ran
    summary = killed.read("adapter/training_summary.json")
    assert len(summary["losses"]) == summary["steps"]


def test_the_change_in_training_is_announced_before_any_stage(finished):
    with finished.start("adapter") as process:
        said = "".join(takewhile(lambda line: not re.match(r"Job \d+:", line), process.stdout))
        os.killpg(process.pid, signal.SIGKILL)
    assert NOTICE.search(said) and "To keep the earlier run, set `study.methods: " in said


def test_its_example_of_a_module_runs(release, empty):
    page = (release.path / "docs/workflow.md").read_text()
    work = replace(empty, snakefile=empty.path / "Snakefile")
    work.snakefile.write_text(page.partition("```python\n")[2].partition("```")[0])
    shutil.copytree(release.path / "profiles", work.path / "profiles")
    assert "books_dataset" in work.run("rows.txt").ran
    assert (work.path / "rows.txt").read_text().split()[0] == "1"
    assert "Nothing to be done" in work.run("rows.txt").output
