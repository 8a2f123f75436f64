"""What rebuilds when shelftune's own files change."""

import pytest
import yaml

from shelftune.chat.format import ChatFormat
from shelftune.digests import code_fingerprint
from shelftune.errors import UserError
from shelftune.files import file_digest
from workdir import Installed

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
    formats = yaml.safe_load(upgrade.file("chat/formats.yaml").read_text())
    edit(formats)
    upgrade.file("chat/formats.yaml").write_text(yaml.safe_dump(formats, sort_keys=False))


def test_new_keys_comments_and_another_familys_format_rebuild_nothing(work, upgrade):
    for section in ("Train", "Study", "Export"):
        add_key(upgrade, "config/model.py", section, "novelty: int = 3")
    add_key(upgrade, "config/select.py", "Dataset", "novelty: int = 3")
    for name in ("study/prompts.yaml", "rehearsal/tools.yaml", "chat/formats.yaml"):
        upgrade.append(name, "\n# A comment.\n")
    for name in ("publish/__main__.py", "extract/__main__.py", "export/merge.py"):
        upgrade.edit(name, '"""', '# A comment.\n"""Reworded. ')
    upgrade.append("train/loop.py", "\n\ndef _helper() -> None: ...\n")
    edit_formats(upgrade, lambda formats: formats["llama3"]["stops"].append("<|other|>"))
    assert "Nothing to be done" in upgrade.on(work).run().output
    (work.results / WEIGHTS).unlink()
    assert "already trained" in upgrade.on(work).run("adapter").output


def test_a_new_key_that_a_preset_sets_is_announced_with_the_way_back(work, upgrade):
    add_key(upgrade, "config/model.py", "Train", "novelty: int = 0")
    preset = yaml.safe_load((file := upgrade.path / "presets/small.yaml").read_text())
    preset["train"]["novelty"] = 5
    file.write_text(yaml.safe_dump(preset))
    plan = upgrade.on(work).run("-n", "adapter")
    assert plan.planned == {"train"}
    assert f"{NOTICE}:\n  - `train.novelty: 5` is new" in plan.output
    assert "To keep the earlier run, set `train.novelty: 0`" in plan.output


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
        ("chat/templates/turns.jinja", "{%", "{{ '' }}{%", "study", "its chat format has"),
        ("rehearsal/systems.yaml", "plain:", "more: []\nplain:", "train", "rehearsal/systems.yaml"),
        ("publish/checks.py", "\nfrom ", "\nimport os\nfrom ", "publish", ""),
    ],
)
def test_an_edit_makes_its_own_stage_stale(work, upgrade, name, old, new, first, cause):
    upgrade.edit(name, old, new)
    plan = upgrade.on(work).run("-n")
    order = ["dataset", "study", "train", "merge", "publish", "evaluate"]
    assert [stage for stage in order if stage in plan.planned] == order[order.index(first) :]
    assert plan.output.count(NOTICE) == bool(cause)
    assert cause in plan.output.partition(NOTICE)[2].partition("To keep")[0]


@pytest.mark.slow
def test_what_only_serving_reads_of_a_chat_format_reaches_the_adapter_untrained(work, upgrade):
    edit_formats(upgrade, lambda formats: [row["stops"].append("<x>") for row in formats.values()])
    outcome = upgrade.on(work).run("adapter")
    assert "already trained" in outcome.output and NOTICE not in outcome.output
    assert "<x>" in ChatFormat.load(work.results / "adapter").stops


@pytest.mark.slow
def test_new_rehearsal_data_is_announced_and_trained_and_the_old_run_stays(work, upgrade, ollama):
    served, weights = ollama.digest_of("tiny-model"), file_digest(work.results / WEIGHTS)
    upgrade.file("rehearsal/systems.yaml").write_text(
        "{plain: [Be kind.], with_tools: [Be quick.]}"
    )
    output = upgrade.on(work).run("adapter").output
    assert (
        output.index(NOTICE) < output.index("train: train the adapter") < output.index("Trained ")
    )
    assert file_digest(work.results / WEIGHTS) != weights
    assert ollama.digest_of("tiny-model") == served

    assert work.run().ran == {"train"}
    assert file_digest(work.results / WEIGHTS) == weights


@pytest.mark.slow
def test_a_reader_that_changes_the_dataset_is_announced_before_study(work, upgrade):
    upgrade.append("dataset/__main__.py", "\nUNUSED = 1\n")
    refactored = upgrade.on(work).run()
    assert refactored.ran == {"dataset"} and NOTICE not in refactored.output

    cut = "path = __import__('pathlib').Path('results/dataset.jsonl')\n"
    cut += "path.write_text(path.read_text().replace('option', 'choice'))\n"
    upgrade.append("dataset/__main__.py", cut)
    output = upgrade.on(work).run("study.jsonl").output
    assert output.index("code that reads and selects books") < output.index("study: write")


def test_a_path_that_is_not_there_has_no_fingerprint():
    with pytest.raises(UserError, match=r"no_such\.py is missing"):
        code_fingerprint("extract", "no_such.py")
