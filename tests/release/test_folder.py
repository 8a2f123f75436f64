"""Working folders that each release's own code made, opened by today's code."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from servers import own_server
from shelftune.extract.manifest import kept_documents, load_book
from shelftune.ollama.client import Client
from shelftune.runtime.files import file_digest
from shelftune.select.passage import read_passages, selections
from workdir import Workdir, options_book

pytestmark = pytest.mark.slow
NAME = "trained-options-model"
WEIGHTS = "adapter/adapter_model.safetensors"
NOTICE = "This version of shelftune changes what is trained"
TRAINED = ["dataset.jsonl", "study.jsonl", WEIGHTS]


@pytest.fixture
def make(released, tmp_path, environment, tiny_base):
    """Build and publish with a release. Returns the folder, and its Ollama, which is its own."""

    def build(commit, target, **keys):
        work = Workdir(tmp_path / "work", environment | {"OLLAMA_HOST": url})
        work.books.mkdir(parents=True)
        (work.books / "Alder.txt").write_text(options_book("Alder"))
        (work.books / "bread.txt").write_text("\n\n".join(
            f"On day {n}, knead the dough {n + 5} times and let the loaf rise." for n in range(60)
        ))  # fmt: skip
        (work.path / "curation.csv").write_text("book,decision\nbread.txt,keep\n")
        work.configure(
            base={"model": str(tiny_base.folder)},
            study={"teacher": "base", "budget": 4000},
            train={"max_length": 256, "rank": 8, "tool_rows": 8, "general_rows": 16, "epochs": 1},
            ollama={"require_tools": False, "parameters": {"num_thread": 1}},
            eval={"general": 4},
        )
        work.configure(**keys)
        released(commit).on(work).run(*target)
        return work, Client(url)

    (tmp_path / "ollama").mkdir()
    with own_server(tmp_path / "ollama") as url:
        yield build


def digests(work):
    return [file_digest(work.results / name) for name in TRAINED]


def assert_it_is_read_as_it_is(work, release, page):
    manifest = work.results / "manifest.json"
    assert all(load_book(manifest, document).blocks for document in kept_documents(manifest))
    manifest = work.results / "relevant/manifest.json"
    passages = [found for book in selections(manifest) for found in read_passages(manifest, book)]
    assert {passage.curation_line for passage in passages if passage.book == "bread.txt"} == {2}
    assert work.shelftune("chat", "Hello").strip()
    assert "going back to it" not in work.shelftune("clean", typed="n\n")

    shutil.copytree(release.path / "examples", work.path / "examples")
    example = (release.path / "docs" / page).read_text().partition("```python\n")[2]
    command = [sys.executable, "-c", example.partition("```")[0]]
    environment = os.environ | work.environment
    return subprocess.check_output(command, cwd=work.path, env=environment, text=True)


def test_the_first_releases_adapter_is_served_until_the_user_asks_to_train(make, released):
    work, ollama = make("1a2c15b", ["ollama.created"], eval=None)
    printed = assert_it_is_read_as_it_is(work, released("1a2c15b"), "evaluation.md")
    assert re.match(r"\d+/24 ", printed)
    work.configure(search={"dense": False}, eval={"general": 4}, train={"reading_rows": 4})
    before = digests(work)

    plan = work.run("-n")
    assert f"{NOTICE}:\n  - it has a new way to study\n  - it has a new way to train" in plan.output
    assert not plan.planned & {"study", "train"}
    assert not re.search("base model has changed|a book was added", plan.output)

    stopped = work.run(succeeds=False)
    assert {"index", "publish", "report"} <= stopped.ran and not stopped.ran & {"study", "train"}
    assert re.search(rf"{NOTICE}(.*\n)+.*retrain=true\n.* about \d", stopped.output)
    assert digests(work) == before
    assert ollama.digest_of(NAME) == work.read("ollama.created")["digest"]
    assert not work.run(succeeds=False).ran

    assert {"study", "train"} <= work.run("adapter", "--config", "retrain=true").ran
    assert "knead" in (work.results / "dataset.jsonl").read_text()
    stored = map(file_digest, work.path.glob(f".shelftune/adapters/*/{WEIGHTS}"))
    assert before[-1] in stored and digests(work)[-1] != before[-1]


def test_the_second_releases_folder_neither_studies_nor_trains_again(make, released):
    keys = {"search": {"dense": False}, "train": {"reading_rows": 4}}
    work, ollama = make("3ae4cbc", ["ollama.created", "index.sqlite"], **keys)
    assert "bread.txt" in assert_it_is_read_as_it_is(work, released("3ae4cbc"), "api.md")
    assert "knead" in work.shelftune("search", "How often is the dough kneaded?")
    before = digests(work)

    outcome = work.run()
    assert {"index", "publish", "report"} <= outcome.ran and not outcome.ran & {"study", "train"}
    assert NOTICE not in outcome.output and digests(work) == before
    assert ollama.digest_of(NAME) == work.read("ollama.created")["digest"]
    assert "Nothing to be done" in work.run().output

    # Its study cache and its stored adapter serve too.
    cached = {path: path.stat().st_ino for path in work.path.glob(".shelftune/study/*/*")}
    shutil.rmtree(work.results)
    outcome = work.run("adapter")
    assert "already trained" in outcome.output and digests(work) == before
    assert cached == {path: path.stat().st_ino for path in work.path.glob(".shelftune/study/*/*")}
    assert cached


def test_the_second_releases_checkpoint_resumes(make, released):
    train = {"reading_rows": 4, "checkpoint_seconds": 0, "log_steps": 1}
    work, _ = make("3ae4cbc", ["study.jsonl"], train=train)
    assert released("3ae4cbc").on(work).kill_at("step 4/", "adapter")
    outcome = work.run("adapter")
    assert "Resuming after step" in outcome.output and "study" not in outcome.ran
    summary = work.read("adapter/training_summary.json")
    assert len(summary["losses"]) == summary["steps"]
