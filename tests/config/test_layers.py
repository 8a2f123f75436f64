import re
from pathlib import Path

import pytest
import yaml

from shelftune.cli.entry import main
from shelftune.config.layers import load_config, read_preset, schema_keys
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.folders import BUNDLE


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(text, **overrides):
    Path("config.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(overrides)


def test_each_layer_lies_over_the_one_before():
    config = load("train: {rank: 4, seed: 1}", train={"seed": "2"})
    assert config.train.warmup == 0.05  # The schema's.
    assert config.train.max_length == 512  # The preset's.
    assert (config.train.rank, config.train.seed) == (4, 2)


@pytest.mark.parametrize("preset", ["small", "qwen3-4b"])
def test_full_training_drops_what_a_preset_sets_for_an_adapter(preset):
    adapter = load(f"preset: {preset}").train
    full = load(f"preset: {preset}\ntrain: {{method: full}}").train
    assert full.learning_rate < adapter.learning_rate / 2
    assert (full.optimizer, full.tool_kl) == ("adamw", False)


def test_the_shipped_config_only_states_defaults():
    assert load_config({}) == load("")


def test_a_blank_key_falls_back_but_a_null_topic_is_a_choice():
    config = load(
        "topic:\nselect:\ntrain: {rank: , epochs: 7}\nbase: {gguf: }", train={"epochs": None}
    )
    assert config.topic is None
    assert config.train == load("").train
    assert load("", topic="null").topic is None


def test_dotted_keys_are_sections():
    assert load("train.rank: 3", **{"train.epochs": 9}).train.model_dump(
        include={"rank", "epochs"}
    ) == {"rank": 3, "epochs": 9}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_are_read(encoding):
    assert load("name: mine\r\nsystem: Süß\r\n".encode(encoding)).system == "Süß"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("train: {epoch: 1}", "`train.epoch` is not a key. Did you mean `train.epochs`"),
        ("learning_rate: 1", "Did you mean `train.learning_rate`"),
        ("libary: x", "Did you mean `library`"),
        ("train: {epochs: 0}", "`train.epochs` is '0': input should be greater than 0"),
        ("train: {device: tpu}", "'auto', 'gpu', 'cuda', 'rocm', 'mps' or 'cpu'"),
        ("base: some/model", "`base` is 'some/model': input should be a section with keys"),
        ("name: my model", "use letters, digits"),
        ("preset: huge", "one of: gpt-oss-20b"),
        ("train: {rank: 1}\ntrain: {seed: 1}", "config.yaml: `train` is set twice"),
        ("train:\n\trank: 1", '"config.yaml", line 2'),
        ("name:mine", "a space after each colon"),
        ("system: Süß".encode("cp1252"), "Save it as UTF-8"),
    ],
)
def test_a_mistake_is_named(text, said):
    with pytest.raises(UserError, match=re.escape(said)):
        load(text)


def test_the_manual_names_every_key():
    manual = "".join(page.read_text("utf-8") for page in (BUNDLE / "docs").glob("*.md"))
    keys = set(schema_keys())
    leaves = {key for key in keys if not any(other.startswith(f"{key}.") for other in keys)}
    assert {key for key in leaves if f"`{key}`" not in manual} == set()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("select: {require_review:true}", "Write `require_review: true`"),
        ("ollama: {parameters: {num_ctx:8192}}", "Write `num_ctx: 8192`"),
        ("study: {budget: 250,000}", "in `study` is cut at a comma"),
        ("ollama: {parameters: {num_ctx: 8,192}}", "in `ollama.parameters` is cut at a comma"),
        ("train:\n  epoch:\n", "Did you mean `train.epochs`"),
        ("train: {rank: 4}\ntrain.rank: 8", "`train.rank` is set twice"),
        ("topic: All", "write null"),
        ("study: {budget: 250.000}", "write a number of tokens such as 250000"),
        ("train: {reading_rows: yes}", "`train.reading_rows` is 'yes'"),
        ("train:\n  max_steps: 1:30", "`train.max_steps` is '1:30'"),
    ],
)
def test_no_setting_is_ignored_or_misread_in_silence(text, said):
    with pytest.raises(UserError, match=re.escape(said)):
        load(text)


def test_digits_mean_what_they_say():
    config = load("name: 1.10\nbase: {revision: 0123456}\ntrain: {rank: 010, dropout: 0.10}")
    assert (config.name, config.base.revision) == ("1.10", "0123456")
    assert (config.train.rank, config.train.dropout) == (10, 0.1)
    assert load("system: 2024-13-45").system == "2024-13-45"
    assert load("study: {budget: 1_500_000}").study == load("study: {budget: 1.5e+6}").study


def test_a_configfile_is_read_before_snakemake_can_crash_on_it(capsys):
    Path("tabs.json").write_text('{\n\t"name": "mine"\n}')
    Path("more.yaml").write_text("system: Note: be kind")
    assert main(["review", "--configfile", "tabs.json", "more.yaml"]) == 1
    assert "more.yaml cannot be read" in capsys.readouterr().err


def test_none_in_any_case_is_no_topic():
    assert load("topic: NONE").topic is None


@pytest.mark.parametrize("name", ["config.yml", "Config.yaml", "config.yaml.txt"])
def test_a_misnamed_config_is_not_passed_over(name):
    Path(name).write_text("name: mine")
    with pytest.raises(UserError, match=f"{name} would not be read"):
        load_config({})


@pytest.mark.parametrize(
    ("preset", "teacher", "ratio", "budget", "device", "trial"),
    [
        ("small", "HuggingFaceTB/SmolLM2-360M-Instruct", 56, 200_000, "auto", False),
        ("smollm2-1.7b", "base", 12, 100_000, "auto", False),
        ("qwen3.5-9b", "base", 12, "all", "gpu", True),
        ("gpt-oss-20b", "base", 12, "all", "gpu", True),
    ],
)
def test_a_preset_keeps_its_study_settings(preset, teacher, ratio, budget, device, trial):
    """tests/train/test_store.py holds each preset's training settings."""
    config = load(f"preset: {preset}")
    study = config.study
    assert (study.teacher, study.ratio, study.budget) == (teacher, ratio, budget)
    assert (study.methods, study.answers) == (["questions", "cues"], "auto")
    assert (config.train.device, config.trial.enabled) == (device, trial)


def test_a_removed_key_is_accepted_only_where_it_changes_nothing():
    assert load("train: {distill: false}") == load("", **{"train.distill": False}) == load("")
    with pytest.raises(UserError, match=r"`train\.distill` has been removed\. Delete it"):
        load("train: {distill: true}")


@pytest.mark.parametrize("preset", [path.stem for path in sorted(BUNDLE.glob("presets/*"))])
def test_a_preset_states_only_what_differs_from_the_defaults(preset):
    keys = read_preset(preset)
    resolved, defaults = Config(**keys).model_dump(), Config().model_dump()
    stated = [(section, key) for section in keys for key in keys[section]]
    assert [(s, key) for s, key in stated if resolved[s][key] == defaults[s][key]] == []


def test_every_key_reads_back_from_a_file():
    config = load("preset: gpt-oss-20b\nollama: {parameters: {num_ctx: 8192, top_p: 0.5}}")
    assert config.ollama.parameters == {"num_ctx": 8192, "top_p": 0.5}
    assert load(yaml.safe_dump(config.model_dump(mode="json"))) == config
