"""The trial's stages, in this process. test_ssh.py has them in a whole build."""

import shutil
from contextlib import chdir
from pathlib import Path
from unittest import mock

import pytest
from safetensors.torch import load_file, save_file
from tokenizers import AddedToken, Tokenizer

from plumbing import FAST
from shelftune.compute.device import choose_device
from shelftune.compute.estimate import TRIAL_RATES, rates_on
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.export import merge
from shelftune.export.base_gguf import convert_base
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.source import record_model
from shelftune.publish.trial import check_trial
from shelftune.runtime.files import read_json, write_json, write_jsonl
from shelftune.train.trial import try_study_and_training
from tiny_tokenizers import HANDBOOK

pytestmark = pytest.mark.slow
BASE, ADAPTER, GGUF = Path("base.json"), Path("trial.adapter"), Path("base.gguf")
RECORD = Path("trial.json")


@pytest.fixture(scope="module")
def config(ollama):
    """A random model learns even three calls only at a high rate."""
    return Config(
        name="tried",
        study={"budget": 3000},
        train=FAST | {"batch_size": 3, "precision": "float32", "tool_rows": 0},
        trial={"steps": 250},
        ollama={"host": ollama.url, "parameters": {"num_thread": 1}},
    )


@pytest.fixture(scope="module")
def tried(tmp_path_factory, config, tiny_base):
    with chdir(folder := tmp_path_factory.mktemp("tried")):
        train(config, tiny_base)
    return folder


def train(config, base):
    dataset, teacher = Path("dataset.jsonl"), Path("teacher.json")
    texts = [text for text in HANDBOOK.split("\n\n") if len(text) > 200]
    write_jsonl(dataset, [{"id": str(n), "text": text} for n, text in enumerate(texts)])
    write_json(teacher, {})
    record_model(BASE, base)
    convert_base(BASE, GGUF)
    with mock.patch.dict("os.environ", SHELFTUNE_CACHE=str(Path("cache").absolute())):
        try_study_and_training(config, dataset, BASE, teacher, ADAPTER)


def failed_checks(config, ollama):
    with pytest.raises(UserError, match="the long work was not started"):
        check_trial(config, BASE, ADAPTER, Path("stopped.json"), GGUF)
    assert not Path("stopped.json").exists() and not ollama.digest_of("tried:shelftune-staging")
    checks = read_json(Path("stopped.failed.json"))["checks"]
    return {check["name"] for check in checks if check["required"] and not check["passed"]}


def test_a_sound_base_passes_and_leaves_only_figures(tried, config, tiny_base, ollama, monkeypatch):
    monkeypatch.chdir(tried)
    check_trial(config, BASE, ADAPTER, RECORD, GGUF)
    record = read_json(RECORD)
    assert {check["name"]: check["passed"] for check in record["checks"]}["calls_tool"]
    summary = read_json(ADAPTER / "training_summary.json")
    rate = sum(summary["tokens"].values()) / summary["seconds"]
    assert record["train"]["tokens_per_second"] == pytest.approx(rate, rel=0.01)
    assert record["study"]["tokens"] and record["train"]["peak_bytes"] > 10**8
    assert record["base"]["identity"] == tiny_base.identity
    kept = {"digests", "evaluate", "folder.json", TRIAL_RATES.name}
    assert {path.name for path in Path(".shelftune").iterdir()} <= kept
    rates = rates_on(choose_device("cpu", "auto", tiny_base), config.train, tiny_base, tiny_base)
    assert rates.trained == 1 / record["train"]["tokens_per_second"]
    assert rates.studied == 1 / record["study"]["tokens_per_second"]
    assert not ollama.digest_of("tried") and not ollama.digest_of("tried:shelftune-staging")


def test_a_merge_that_skips_a_projection_is_stopped(tried, config, ollama, monkeypatch):
    def skipping(weights, new, *arguments, **keys):
        kept = {name: rows for name, rows in new.items() if "attn_output" not in name}
        return right(weights, kept, *arguments, **keys)

    right = merge._merged
    monkeypatch.chdir(tried)
    monkeypatch.setattr(merge, "_merged", skipping)
    assert "same_weights" in failed_checks(config, ollama)


def test_an_untrained_call_token_is_stopped(config, tiny_base, ollama, tmp_path, monkeypatch):
    """As in Qwen2.5-Coder, the token is there, and its embedding cannot be told from others."""
    folder = shutil.copytree(tiny_base.folder, tmp_path / "base")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_tokens([AddedToken("<tool_call>", normalized=False)])
    tokenizer.save(str(folder / "tokenizer.json"))
    weights = load_file(folder / "model.safetensors")
    table = weights["model.embed_tokens.weight"]
    table[tokenizer.token_to_id("<tool_call>")] = (table[3] + table[4]) / 2
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    monkeypatch.chdir(tmp_path)
    train(config, Checkpoint(str(folder), folder, "frozen"))
    assert "calls_tool" in failed_checks(config, ollama)


def test_switching_it_on_makes_no_other_stage_stale(work):
    work.configure(trial={"enabled": True, "steps": 10})
    assert work.run().ran == {"trial_train", "trial"}


def test_the_keys_of_the_owners_preset_build_a_model(empty, tiny_base):
    """Only the base, the device and the sizes are not those of gpt-oss-20b."""
    empty.books.mkdir()
    (empty.books / "handbook.md").write_text(HANDBOOK[:2500])
    empty.configure(
        name="by-the-preset",
        preset="gpt-oss-20b",
        topic=None,
        base={"model": str(tiny_base.folder)},
        trial={"steps": 2},
        train={"device": "cpu", "tool_rows": 8, "general_rows": 16, "reading_rows": 4},
        eval={"general": 4},
        search={"dense": False},
        ollama={"require_tools": False, "parameters": {"num_thread": 1}},
    )
    empty.run("approve")
    assert {"trial_train", "trial", "study", "train", "publish", "report"} <= empty.run().ran
    study = empty.read("study.stats.json")
    assert study["budget"] == "all" and study["sentences_studied"] == study["sentences"] > 0
