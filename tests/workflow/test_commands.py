import re
import shutil

import pytest

from shelftune.folders import BUNDLE
from shelftune.runtime.files import file_digest
from tiny_base import make_base

STAGES = {"extract", "select", "index", "dataset", "review", "base", "study", "train", "base_gguf"}
STAGES |= {"teacher", "lora_gguf", "patch_lora", "merge", "publish", "evaluate", "report"}


def test_a_first_dry_run_lists_every_stage_and_fetches_and_imports_nothing(empty, tmp_path):
    caches = {"SHELFTUNE_CACHE": str(tmp_path / "ours"), "HF_HOME": str(tmp_path / "hub")}
    empty.environment |= caches | {"PYTHONPROFILEIMPORTTIME": "1"}
    plan = empty.run("-n")
    assert plan.planned == STAGES
    assert plan.output.count("the sample library is used") == 1
    imported = {line.split("|")[-1].strip() for line in plan.output.splitlines()}
    assert "snakemake" in imported
    assert not imported & {"torch", "transformers", "huggingface_hub"}
    assert not (tmp_path / "ours").exists() and not (tmp_path / "hub").exists()


def test_every_result_is_a_target_by_both_names(built):
    names = [path.name for path in built.results.glob("[!.]*") if path.name != "relevant"]
    names += ["relevant/report.csv", "relevant/manifest.json"]
    assert {"merged.gguf", "adapter", "Modelfile", "report.html"} <= set(names)
    assert "Nothing to be done" in built.run(*names, *(f"results/{n}" for n in names)).output


def test_the_index_needs_no_base_no_ollama_and_no_approval(empty, closed_url):
    empty.configure(base={"model": "no/such-model"}, ollama={"host": closed_url})
    empty.configure(select={"require_review": True})
    assert empty.run("index.sqlite").ran == {"extract", "select", "index"}
    assert "Options" in empty.shelftune("search", "What is a covered call?")


def test_a_config_file_is_merged_over_the_rest(work, tmp_path):
    (tmp_path / "more.yaml").write_text("export: {quantize: Q8_0}\ntrain: {rank: 8}")
    plan = work.run("-n", "--configfile", tmp_path / "more.yaml")
    assert plan.planned == {"merge", "publish", "evaluate", "report"}


def test_a_folder_that_built_real_books_never_falls_back_to_the_sample(work):
    shutil.rmtree(work.books)
    assert "has built real books" in work.run(succeeds=False).output
    assert (work.results / "dataset.jsonl").exists()


def test_another_base_needs_confirming(work, tmp_path):
    merged = file_digest(work.results / "merged.gguf")
    work.configure(base={"model": str(make_base(tmp_path / "other", greets=False, seed=1).folder)})
    assert "A real run would stop" in work.run("-n").output
    assert "replace_base=true" in work.run(succeeds=False).output
    assert file_digest(work.results / "merged.gguf") == merged
    assert (work.results / "adapter").exists() and (work.results / "base.gguf").exists()
    assert work.run("base.gguf", "--config", "replace_base=true").ran == {"base", "base_gguf"}
    plan = work.run("-n")
    assert "train" in plan.planned and "would stop" not in plan.output


def test_a_review_pauses_before_study_until_this_dataset_is_approved(work):
    work.configure(select={"require_review": True}, topic=None)
    paused = work.run(succeeds=False)
    assert "study" not in paused.ran
    assert (work.results / "adapter").exists()
    work.type(re.search(r"`([^`]+ run [^`]*approve[^`]*)`", paused.output)[1])
    assert work.run("study.jsonl").ran == {"review", "study"}
    work.configure(select={"require_review": False})
    assert "Nothing to be done" in work.run("study.jsonl").output


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"library": "nowhere"}, "nowhere is missing. Set `library`"),
        ({"trian": {"rank": 1}}, "Did you mean `train.rank`"),
        ({"name": "taken"}, "shelftune did not create"),
        ({"eval": {"questions": "absent.jsonl"}}, "absent.jsonl"),
    ],
)
def test_a_mistake_stops_the_build_before_any_stage(empty, built, ollama, keys, said):
    ollama.copy("tiny-model", "taken")
    empty.configure(**keys)
    assert said in empty.run(succeeds=False).output
    assert not empty.results.exists()


def test_a_server_that_is_down_stops_the_build_before_training(empty, closed_url):
    empty.configure(ollama={"host": closed_url})
    assert "did not answer" in empty.run(succeeds=False).output
    assert not empty.results.exists()


def test_the_rule_graph_and_snakemakes_own_report_are_made(work):
    assert "merge" in work.run("--dag").output.partition("digraph")[2]
    work.run("--report", work.path / "snakemake.html")
    assert "patch_lora" in (work.path / "snakemake.html").read_text()


def test_another_workflow_uses_this_one_as_a_module(empty):
    empty.snakefile = empty.path / "Snakefile"
    manual = (BUNDLE / "docs/workflow.md").read_text()
    empty.snakefile.write_text(manual.partition("```python\n")[2].partition("```")[0])
    assert "books_dataset" in empty.run("rows.txt").ran
    assert (empty.path / "rows.txt").read_text().split()[0] == "1"
    assert (empty.path / ".shelftune/build.lock").exists()
    assert "Nothing to be done" in empty.run("rows.txt").output
