"""What rebuilds when results, or what is known about them, are lost, edited or forced."""

import os
import shutil
import signal

import pytest

from servers import wait_until
from shelftune.runtime.files import file_digest
from workdir import options_book

WEIGHTS = "adapter/adapter_model.safetensors"


def test_a_copy_without_snakemakes_folder_rebuilds_what_changed_and_no_more(work):
    shutil.rmtree(work.path / ".snakemake")
    # As a copy may leave them: each result older than what it was made from.
    newest_first = sorted(work.results.rglob("*"), key=lambda path: -path.stat().st_mtime)
    for seconds, path in enumerate(newest_first, 10**9):
        os.utime(path, (seconds, seconds))
    assert "Nothing to be done" in work.run().output
    (work.books / "lessons.txt").write_text(options_book("Alder"))
    assert {"extract", "study", "train", "publish"} <= work.run("-n").planned


def test_a_deleted_result_or_a_file_inside_one_is_made_again_and_nothing_else(work):
    text = next((work.results / "relevant/text").glob("[!.]*"))
    lost = [text, *(work.results / name for name in ("merged.gguf", "base.json", WEIGHTS))]
    before = [file_digest(path) for path in lost]
    for path in lost:
        path.unlink()
    outcome = work.run()
    assert outcome.ran == {"select", "base", "train", "merge"}
    assert "already trained" in outcome.output
    assert [file_digest(path) for path in lost] == before


def test_a_lost_store_costs_no_training(work):
    shutil.rmtree(work.path / ".shelftune")
    work.configure(system="Answer in rhyme.")
    assert work.run("merged.gguf").ran == {"review"}
    assert work.run("-n").planned == {"publish", "evaluate", "report"}


def test_a_result_from_the_future_is_still_made_again(work):
    for path in work.results.rglob("*"):
        os.utime(path, (2**32, 2**32))
    work.configure(select={"neighbors": 2})
    assert work.run("relevant/manifest.json").ran == {"select"}


def test_an_edited_result_is_kept_and_named_and_what_reads_it_is_stale(work):
    rows = work.results / "study.jsonl"
    rows.write_text(rows.read_text().partition("\n")[2])
    plan = work.run("-n", "adapter")
    assert plan.planned == {"train"}
    assert plan.output.count("results/study.jsonl changed after it was made") == 1


@pytest.mark.slow
def test_touch_accepts_the_results_as_they_are(work):
    work.configure(train={"seed": 9})
    assert "Trained " not in work.run("--touch").output
    assert "Nothing to be done" in work.run().output
    work.configure(train={"seed": 10}, select={"require_review": True})
    assert "name targets" in work.run("--touch", "--until", "study", succeeds=False).output
    work.run("--touch")
    work.configure(train={"seed": 11})
    assert "awaits your review" in work.run("adapter", succeeds=False).output


@pytest.mark.slow
def test_what_a_killed_stage_wrote_is_not_taken_for_the_earlier_result(work):
    original = file_digest(work.results / "dataset.jsonl")
    work.configure(dataset={"chunk_chars": 1500, "min_chars": 100})
    (log := work.path / "logs/dataset.log").unlink()
    with work.start("dataset.jsonl") as process:
        wait_until(log.exists)
        os.killpg(process.pid, signal.SIGKILL)
    # As if it had written its files just before the kill, and .snakemake/ was then lost.
    for name in ("dataset.jsonl", "dataset.stats.json"):
        (work.results / name).write_text("{}\n")
    shutil.rmtree(work.path / ".snakemake")
    work.configure(dataset=None)
    work.configure(dataset={})
    assert work.run("adapter").ran == {"dataset"}
    assert file_digest(work.results / "dataset.jsonl") == original


@pytest.mark.slow
def test_a_forced_training_trains_and_a_killed_one_loses_nothing(work):
    weights = file_digest(work.results / WEIGHTS)
    work.configure(train={"checkpoint_seconds": 0, "log_steps": 1})
    assert work.kill_at("step 5/", "adapter", "--forcerun", "train")
    assert "already trained" in work.run("adapter").output
    assert file_digest(work.results / WEIGHTS) == weights

    forced = work.run("merged.gguf", "--forcerun", "train")
    assert "Resuming after step" in forced.output and "Trained " in forced.output
    assert forced.ran == {"train", "lora_gguf", "patch_lora", "merge"}
    assert "already trained" in work.run("adapter", "--forcerun", "review").output


def test_clean_keeps_the_served_models_adapter_while_a_new_one_is_not_there(work):
    shutil.rmtree(work.results / "adapter")
    assert "nothing to clean" in work.shelftune("clean", "adapters", "--yes")
    shutil.rmtree(work.path / ".shelftune/verified")  # As for a model that was never published.
    work.shelftune("clean", "--yes")
    assert list(work.path.glob(f".shelftune/adapters/*/{WEIGHTS}"))
