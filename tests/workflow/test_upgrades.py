"""What rebuilds when shelftune's own files change."""

import re

import pytest
import yaml

from shelftune.errors import UserError
from shelftune.models.chat.format import ChatFormat
from shelftune.runtime.digests import PACKAGE, code_fingerprint, stage_files
from shelftune.runtime.files import file_digest
from workdir import Installed, options_book

NOTICE = "This version of shelftune changes what is trained"
WEIGHTS = "adapter/adapter_model.safetensors"


@pytest.fixture
def upgrade(tmp_path):
    return Installed.copied(tmp_path / "upgrade")


def add_key(upgrade, file, section, line):
    head, start, body = upgrade.file(file).read_text().partition(f"class {section}(Section):\n")
    assert start
    upgrade.file(file).write_text(f"{head}{start}    {line}\n{body}")


def edit_formats(upgrade, edit):
    formats = yaml.safe_load(upgrade.file("models/chat/formats.yaml").read_text())
    edit(formats)
    upgrade.file("models/chat/formats.yaml").write_text(yaml.safe_dump(formats, sort_keys=False))


def test_new_keys_and_comments_rebuild_nothing_and_another_format_no_training(work, upgrade):
    for section in ("Train", "Export"):
        add_key(upgrade, "config/model.py", section, "novelty: int = 3")
    upgrade.edit("train/store.py", "NEUTRAL = {", 'NEUTRAL = {"novelty": 3,')
    add_key(upgrade, "config/study.py", "Study", "novelty: int = 3")
    add_key(upgrade, "config/select.py", "Dataset", "novelty: int = 3")
    for name in ("study/prompts.yaml", "train/rehearsal/tools.yaml", "models/chat/formats.yaml"):
        upgrade.append(name, "\n# A comment.\n")
    for name in ("publish/__main__.py", "extract/__main__.py", "export/merge.py"):
        upgrade.edit(name, '"""', '# A comment.\n"""Reworded. ')
    upgrade.append("train/loop.py", "\n\ndef _helper() -> None: ...\n")
    assert "Nothing to be done" in upgrade.on(work).run().output
    edit_formats(upgrade, lambda formats: formats["harmony"]["stops"].append("<|other|>"))
    assert "Nothing to be done" in upgrade.on(work).run("adapter").output
    (work.results / WEIGHTS).unlink()
    assert "already trained" in upgrade.on(work).run("adapter").output


def test_a_presets_new_value_waits_for_consent_and_the_users_own_does_not(work, upgrade):
    preset = yaml.safe_load((file := upgrade.path / "presets/small.yaml").read_text())
    preset["train"]["seed"] = 5
    file.write_text(yaml.safe_dump(preset))
    plan = upgrade.on(work).run("-n")
    assert "train" not in plan.planned
    assert f"{NOTICE}:\n  - `train.seed` is now 5, and was 0" in plan.output
    work.configure(train={"seed": 6})
    plan = upgrade.on(work).run("-n", "adapter")
    assert plan.planned == {"train"} and NOTICE not in plan.output


@pytest.mark.parametrize(
    ("name", "old", "new", "first", "cause"),
    [
        (
            "study/prompts.yaml",
            "instruction: ",
            "note: 1\n  instruction: ",
            "study",
            "prompts.yaml",
        ),
        ("models/chat/templates/chatml.jinja", "{%", "{{ '' }}{%", "study", "its chat format has"),
        (
            "train/rehearsal/systems.yaml",
            "plain:",
            "more: []\nplain:",
            "train",
            "rehearsal/systems.yaml",
        ),
        ("publish/verify.py", "\nfrom ", "\nimport os\nfrom ", "publish", ""),
    ],
)
def test_an_edit_makes_its_own_stage_stale(work, upgrade, name, old, new, first, cause):
    upgrade.edit(name, old, new)
    order = ["dataset", "study", "train", "merge", "publish", "evaluate"]
    plan = upgrade.on(work).run("-n", "--config", "retrain=true")
    assert [stage for stage in order if stage in plan.planned] == order[order.index(first) :]
    if cause:
        plan = upgrade.on(work).run("-n")
        assert plan.output.count(NOTICE) == 1 and not plan.planned & {"study", "train"}
        assert cause in plan.output.partition(NOTICE)[2].partition("retrain=true")[0]


@pytest.mark.slow
def test_what_only_serving_reads_of_a_chat_format_reaches_the_adapter_untrained(work, upgrade):
    edit_formats(upgrade, lambda formats: [row["stops"].append("<x>") for row in formats.values()])
    outcome = upgrade.on(work).run("adapter")
    assert "already trained" in outcome.output and NOTICE not in outcome.output
    assert "<x>" in ChatFormat.load(work.results / "adapter").stops


@pytest.mark.slow
def test_new_rehearsal_data_stops_the_build_until_the_user_agrees(work, upgrade, ollama):
    weights, upgraded = file_digest(work.results / WEIGHTS), upgrade.on(work)
    upgrade.file("train/rehearsal/systems.yaml").write_text(
        "{plain: [Be kind.], with_tools: [Be quick.]}"
    )
    work.configure(system="Answer in rhyme.", train={"log_steps": 1})
    assert "train" not in upgraded.run("ollama.created").ran
    assert ollama.show("tiny-model")["system"] == "Answer in rhyme."
    stopped = upgraded.run("adapter", succeeds=False)
    assert re.search(rf"{NOTICE}(.*\n)+.*retrain=true\n.* about \d", stopped.output)
    assert "train: train" not in stopped.output and file_digest(work.results / WEIGHTS) == weights

    assert NOTICE in upgraded.run("--forcerun", "train", succeeds=False).output
    assert file_digest(work.results / WEIGHTS) == weights

    assert upgraded.kill_at("step 2/", "adapter", "--config", "retrain=true")
    assert "Trained " in upgraded.run("adapter").output
    assert file_digest(work.results / WEIGHTS) != weights

    assert "already trained" in work.run("adapter", "--config", "retrain=true").output
    assert file_digest(work.results / WEIGHTS) == weights


@pytest.mark.slow
def test_a_reader_that_changes_the_dataset_stops_the_build_and_a_new_book_does_not(work, upgrade):
    upgraded = upgrade.on(work)
    upgrade.append("extract/__main__.py", "\nUNUSED = 1\n")
    refactored = upgraded.run("adapter")
    assert refactored.ran == {"extract"} and NOTICE not in refactored.output
    (book := work.books / "lessons.txt").write_text(options_book("Alder"))
    upgraded.run("dataset.jsonl")
    plan = upgraded.run("-n")
    assert "train" in plan.planned and NOTICE not in plan.output
    book.unlink()

    cut = "path = __import__('pathlib').Path('results/dataset.jsonl')\n"
    cut += "path.write_text(path.read_text().replace('option', 'choice'))\n"
    upgrade.append("dataset/__main__.py", cut)
    stopped = upgraded.run(succeeds=False)
    assert "a new way to read and select books" in stopped.output
    assert "report" in stopped.ran and not stopped.ran & {"study", "train", "merge"}


@pytest.mark.slow
def test_no_gpu_job_starts_when_the_dataset_is_skipped_or_a_default_changes_it(work, upgrade):
    upgraded = upgrade.on(work)
    work.configure(trial={"enabled": True})
    upgrade.append("extract/__main__.py", "\nUNUSED = 1\n")
    upgrade.edit("train/store.py", "RECIPE_VERSION = 1", "RECIPE_VERSION = 2")
    upgraded.run("-n", "dataset.jsonl")
    upgraded.run("manifest.json", "--config", "base={model: no/such}")  # This is no consent.
    upgrade.append("extract/__main__.py", "\nUNUSED = 2\n")
    stopped = upgraded.run("adapter", succeeds=False)
    assert stopped.planned == {"extract", "review"} and (work.results / "study.jsonl").exists()

    upgrade.edit("train/store.py", "RECIPE_VERSION = 2", "RECIPE_VERSION = 1")
    upgraded.run("dataset.jsonl", "--forcerun", "dataset")
    with (upgrade.path / "presets/small.yaml").open("a") as preset:
        preset.write("dataset: {chunk_chars: 1500, min_chars: 100}\n")
    stopped = upgraded.run("adapter", succeeds=False)
    assert NOTICE in stopped.output and not stopped.planned & {"trial_train", "study", "train"}


def test_turning_study_off_is_the_users_change(work):
    plan = work.run("-n", "adapter", "--config", "study={enabled: false}")
    assert "study" in plan.planned and NOTICE not in plan.output


@pytest.mark.parametrize(
    ("stage", "shapes", "does_not"),
    [
        ("extract", ["text/encoding.py", "config/languages.txt"], "config/schema.py"),
        ("select", ["compute/encoders.py", "extract/records/delimited.py"], "runtime/progress.py"),
        (
            "export",
            ["models/chat/tokens.py", "models/chat/templates/harmony.gotmpl"],
            "train/loop.py",
        ),
    ],
)
def test_a_stages_code_is_what_it_imports(stage, shapes, does_not):
    files = {str(path.relative_to(PACKAGE)) for path in stage_files(stage)}
    assert files >= set(shapes) and does_not not in files and (PACKAGE / does_not).exists()


def test_a_path_that_is_not_there_has_no_fingerprint():
    with pytest.raises(UserError, match=r"no_such\.py is missing"):
        code_fingerprint("extract", "no_such.py")
