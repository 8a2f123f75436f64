import re
from pathlib import Path

import pytest
import yaml
from snakemake.common.configfile import load_configfile

from shelftune.cli.entry import main
from shelftune.config.layers import as_written, load_config, read_layer, read_preset, schema_keys
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.folders import BUNDLE
from shelftune.workflow.reasons import dotted_keys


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
        ("train: {rank: 1}\ntrain: {seed: 1}", "config.yaml, line 2: `train` is set twice"),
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
        ("topic: cooking\ntopic.keywords: [stew]", "`topic` is set twice"),
        ("train: {dropout:0.1}", "Write `dropout: 0.1`"),
        ("topic:\n  description:\n", "give a description"),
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


@pytest.mark.parametrize("system", ["Note: be kind", "2024-13-45"])
def test_a_configfile_is_read_before_snakemake_can_crash_on_it(capsys, system):
    Path("tabs.json").write_text('{\n\t"name": "mine"\n}')
    Path("more.yaml").write_text(f"system: {system}")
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
    assert (study.methods, study.answers) == ("auto", "auto")
    assert (config.train.device, config.trial.enabled) == (device, trial)


def test_a_removed_key_is_accepted_only_where_it_changes_nothing():
    assert load("study: {engine: ollama}") == load("study: {engine: transformers}") == load("")
    assert load("train: {distill: false}") == load("", **{"train.distill": False}) == load("")
    with pytest.raises(UserError, match=r"`train\.distill` has been removed\. Delete it"):
        load("train: {distill: true}")


@pytest.mark.parametrize("preset", [path.stem for path in sorted(BUNDLE.glob("presets/*"))])
def test_a_preset_states_only_what_differs_from_the_defaults(preset):
    keys = read_preset(preset)
    resolved, defaults = Config(**keys).model_dump(), Config().model_dump()
    own = read_layer(BUNDLE / f"presets/{preset}.yaml")
    if "preset" in own:
        defaults = Config(**read_preset(own.pop("preset"))).model_dump()
    stated = [(section, key) for section in own for key in own[section]]
    assert [(s, key) for s, key in stated if resolved[s][key] == defaults[s][key]] == []


def test_every_key_reads_back_from_a_file():
    config = load("preset: gpt-oss-20b\nollama: {parameters: {num_ctx: 8192, top_p: 0.5}}")
    assert config.ollama.parameters == {"num_ctx": 8192, "top_p": 0.5}
    assert load(yaml.safe_dump(config.model_dump(mode="json"))) == config


def test_dotted_keys_do_not_erase_each_other():
    text = "topic.description: Cooking\ntopic.keywords: [stew]\ntrain.rank: 3\ntrain:\n"
    config = load(text)
    assert (config.topic.description, config.topic.keywords) == ("Cooking", ("stew",))
    assert config.train.rank == 3
    assert load(text, topic={"description": "Birds", "keywords": None}).topic.keywords == ()


def with_configfile(text, name="more.yaml", **typed):
    """As Snakemake hands it over: parsed by its own reader, under the values of --config."""
    Path(name).write_text(text)
    return load("", **as_written(load_configfile(name) | typed, [Path(name)]))


def test_a_configfile_is_read_as_config_yaml_is():
    text = "name: 1.10\nbase: {revision: 0123456}\ntrain.rank: 010\nsystem: 2024-01-02\ntopic:"
    assert with_configfile(text) == load(text)
    assert with_configfile(text, name="more.yml", system="Typed.").system == "Typed."


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("more.yaml", "train: {tool_rows: yes}"),
        ("more.yaml", "train: {tool_rows: 1:30}"),
        ("more.json", '{"train": {"tool_rows": true}}'),
    ],
)
def test_a_configfile_cannot_pass_off_another_value_as_a_number(name, text):
    with pytest.raises(UserError, match=r"`train\.tool_rows` is '(yes|1:30|true)'"):
        with_configfile(text, name)


def test_the_manual_gives_the_true_defaults():
    """A cell with one value is compared with the schema, and the next with the small preset."""
    manual = (BUNDLE / "docs/configuration.md").read_text("utf-8")
    rows = re.findall(r"^\| `([a-z_.0-9]+)` \| ([^|]*)\|(?:([^|]*)\|(?=.*\|))?", manual, re.M)
    defaults, small = dotted_keys(Config()), dotted_keys(load(""))
    compared = 0
    for key, default, in_small in rows:
        for cell, values in ((default, defaults), (in_small.strip() or default, small)):
            if re.fullmatch(r"`[^`]*`|[\d.]+", cell.strip()):
                assert yaml.safe_load(cell.strip(" `")) == values[key], key
                compared += 1
    assert compared > 100
