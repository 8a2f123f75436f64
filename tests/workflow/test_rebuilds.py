"""Each row of the table in docs/workflow.md, through real Snakemake."""

import os
import shutil
import signal

import pytest

from shelftune.runtime.files import file_digest
from workdir import options_book

DATA = {"extract", "select", "index", "dataset", "review"}
MEASURING = {"evaluate", "report"}
PUBLISHING = {"publish"} | MEASURING
MERGING = {"merge"} | PUBLISHING
TRAINING = {"train", "lora_gguf", "patch_lora"} | MERGING
STUDYING = {"study"} | TRAINING


def model_stages(outcome):
    return outcome.ran - DATA


def test_nothing_rebuilds_without_a_real_change(work):
    assert "Nothing to be done" in work.run().output
    shutil.move(work.books, work.path / "old")
    shutil.copytree(work.path / "old", work.books, copy_function=shutil.copyfile)
    (work.books / "options-handbook.epub").touch()
    work.configure(train={"log_steps": 3, "log_seconds": 9, "checkpoint_seconds": 5})
    work.configure(ollama={"overwrite": True})
    with (work.path / "config.yaml").open("a") as config:
        config.write("# A comment.\n")
    assert "Nothing to be done" in work.run().output


def test_a_rename_a_copy_and_an_off_topic_book_stop_at_the_dataset(work):
    (work.books / "options-handbook.epub").rename(work.books / "zz {renamed} $(book).epub")
    shutil.copy(work.books / "options-handbook.pdf", work.books / "a copy.pdf")
    bread = (f"On day {n}, knead the dough {n + 5} times and let the loaf rise." for n in range(60))
    (work.books / "bread.txt").write_text("\n\n".join(bread))

    plan = work.run("-n")
    assert "train" in plan.planned
    assert "train the adapter\nWhy: only if dataset or review or study gives a" in plan.output

    outcome = work.run()
    assert outcome.ran >= DATA - {"review"}
    assert model_stages(outcome) == MEASURING
    assert "Nothing to be done" in work.run("-n").output


def test_the_dry_run_is_exact_once_the_dataset_is_current(work):
    (work.books / "options-handbook.pdf").rename(work.books / "renamed.pdf")
    work.run("dataset.jsonl")
    plan = work.run("-n")
    assert plan.planned == {"report"}
    assert "only if" not in plan.output


def test_a_book_added_replaced_by_an_older_file_or_removed_retrains(work):
    book, merged = work.books / "lessons.txt", work.results / "merged.gguf"
    original = file_digest(merged)
    book.write_text(options_book("Alder"))
    assert model_stages(work.run()) == STUDYING
    added = file_digest(merged)

    before = book.stat()
    book.write_text(options_book("Birch"))
    os.utime(book, (before.st_atime, before.st_mtime - 10**6))
    assert book.stat().st_size == before.st_size
    work.run("dataset.jsonl")
    assert "Birch" in (work.results / "dataset.jsonl").read_text()
    assert work.run("-n").planned - DATA == STUDYING

    book.unlink()
    assert model_stages(work.run()) == STUDYING
    assert file_digest(merged) == original != added


@pytest.mark.parametrize(
    ("change", "first", "trains"),
    [
        ({"select": {"neighbors": 2}}, "select", False),
        ({"dataset": {"chunk_chars": 7000}}, "dataset", False),
        ({"dataset": {"chunk_chars": 1500, "min_chars": 100}}, "dataset", True),
        ({"topic": None}, "select", True),
    ],
)
def test_a_data_key_trains_only_if_the_dataset_changes(work, change, first, trains):
    work.configure(**change)
    assert work.run("dataset.jsonl", "index.sqlite").ran - {"index"} == {first, "dataset"}
    assert work.run("-n").planned - DATA == (STUDYING if trains else {"report"})


def test_curation_rebuilds_from_select(work):
    (work.path / "curation.csv").write_text("book,decision\ngrowing-tomatoes.txt,keep\n")
    assert work.run("dataset.jsonl").ran == {"select", "dataset"}
    assert "Tomatoes" in (work.results / "dataset.jsonl").read_text()
    assert "train" in work.run("-n").planned


def test_a_train_key_retrains(work):
    before = file_digest(work.results / "merged.gguf")
    work.configure(train={"seed": 5})
    assert work.run().ran == TRAINING
    assert file_digest(work.results / "merged.gguf") != before


def test_a_search_key_rebuilds_the_index_and_what_reads_it(work):
    work.configure(search={"sources": 5})
    assert work.run("-n").planned == {"index"} | MEASURING


def test_an_export_key_rebuilds_from_the_merge(work):
    before = (work.results / "merged.gguf").stat().st_size
    work.configure(export={"quantize": "q8_0"})
    assert work.run().ran == MERGING
    assert (work.results / "merged.gguf").stat().st_size < 0.6 * before


def test_an_eval_key_and_an_edited_question_rebuild_from_evaluate(work):
    questions = work.path / "mine.jsonl"
    questions.write_text('{"question": "Who is the mascot?", "answers": ["Basalt"]}\n')
    work.configure(eval={"questions": "mine.jsonl"})
    assert work.run().ran == MEASURING
    questions.write_text('{"question": "Who is the founder?", "answers": ["Brandvold"]}\n')
    assert work.run("-n").planned == MEASURING


@pytest.mark.parametrize("key", ["name", "system", "host"])
def test_serving_keys_only_publish(work, ollama, key):
    other_spelling = ollama.url.replace("127.0.0.1", "localhost")
    changes = {
        "name": {"name": "tiny-renamed"},
        "system": {"system": "Answer in rhyme."},
        "host": {"ollama": {"host": other_spelling}},
    }
    work.configure(**changes[key])
    assert work.run("-n").planned == PUBLISHING
    assert work.run("ollama.created").ran == {"publish"}
    shown = ollama.show(work.read("ollama.created")["model"])
    assert (shown["system"] == "Answer in rhyme.") == (key == "system")


def test_a_model_deleted_from_ollama_is_published_again(work, ollama):
    for _ in range(2):
        ollama.delete("tiny-model")
        assert work.run("ollama.created").ran == {"publish"}
        assert ollama.digest_of("tiny-model")
    assert "Nothing to be done" in work.run("ollama.created").output


def test_a_failed_retrain_is_never_nothing_to_be_done(work, ollama):
    served, merged = ollama.digest_of("tiny-model"), file_digest(work.results / "merged.gguf")
    work.configure(train={"learning_rate": 1e30})
    failure = work.run(succeeds=False)
    assert "not finite" in failure.output.rpartition("The train stage stopped")[2]
    assert work.run("-n").planned == TRAINING
    assert work.run("-n", "merged.gguf").planned == TRAINING - PUBLISHING
    assert ollama.digest_of("tiny-model") == served
    assert file_digest(work.results / "merged.gguf") == merged


@pytest.mark.slow
def test_a_killed_training_resumes_to_the_same_adapter(work, tmp_path):
    work.configure(
        train={
            "epochs": 6,
            "dropout": 0.1,
            "validation": 0.2,
            "checkpoint_seconds": 0,
            "log_steps": 1,
        }
    )
    unbroken = work.copy(tmp_path / "unbroken")
    unbroken.run("adapter")
    middle = unbroken.read("adapter/training_summary.json")["steps"] // 4

    with work.start("adapter") as process:
        next(line for line in process.stdout if f"step {middle}/" in line)
        os.killpg(process.pid, signal.SIGKILL)
    assert not (work.results / "adapter").exists()

    assert "Resuming after step" in work.run("adapter").output
    weights = "adapter/adapter_model.safetensors"
    assert file_digest(work.results / weights) == file_digest(unbroken.results / weights)
