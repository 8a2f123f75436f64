"""The one estimate of time: its formula, the trial's rates, and who prints it."""

import re
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
import torch
from tokenizers import Tokenizer

from shelftune.compute.device import Device
from shelftune.compute.estimate import TRIAL_RATES, rates_on
from shelftune.compute.hardware.gpus import find_gpu, published_base
from shelftune.compute.hardware.workload import Workload
from shelftune.config.layers import load_config
from shelftune.config.model import Train
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.folders import BUNDLE
from shelftune.models.source import record_model
from shelftune.runtime.files import write_json, write_jsonl
from shelftune.study.__main__ import study
from shelftune.train.session import train_adapter
from shelftune.workflow.fingerprints import DATASET
from shelftune.workflow.outlook import outlook
from tiny_base import make_base

CPU = Device("cpu", torch.float32)
WORK = Workload(trained=3600, scored=500, answered=0, studied=7200, read=900, generated=800)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record_trial(path, base, device):
    study = {"teacher": "base", "tokens_per_second": 4}
    speeds = {"study": study, "train": {"tokens_per_second": 10}}
    write_json(path, {"base": {"model": base.name}, "device": device, **speeds})


def write_dataset():
    text = (BUNDLE / "examples/source/handbook.md").read_text("utf-8")
    write_jsonl(DATASET, [{"id": "a", "text": text}])
    write_jsonl(DATASET.with_suffix(".books.jsonl"), [{"rows": ["a"]}])
    write_json(DATASET.with_suffix(".stats.json"), {"books": [{"path": "a", "rows": ["a"]}]})


def test_the_formula_is_never_faster_than_the_gpus_arithmetic():
    """gpt-oss-20b has 3.6 billion active weights, which cost 2 operations each in a pass."""
    config = load_config({"preset": "gpt-oss-20b"})
    base, floor = published_base(config.base.model), 2 * 3.6e9 / 47.4e12
    slow, fast = (rates_on(find_gpu(n), config.train, base, base) for n in ("RTX 5060 Ti", "H100"))
    assert floor < slow.read < slow.generated and 3 * floor < slow.trained < 14 * floor
    assert fast.trained < slow.trained and "rough" in slow.basis


def test_the_formula_is_near_the_one_step_that_was_timed_as_a_graph():
    """SmolLM3-3B took 54 ms for 1,024 tokens on an H200, whose arithmetic is an H100's."""
    config = load_config({"preset": "smollm3-3b"})
    base = published_base(config.base.model)
    trained = rates_on(find_gpu("H100"), config.train, base, base).trained
    assert 1024 * trained == pytest.approx(0.054, rel=0.3)


def test_a_speed_measured_on_a_busy_machine_is_not_kept(tiny_base, monkeypatch):
    speeds = iter([1e9, 4e9, 2e9])
    monkeypatch.setattr(Device, "flops", lambda _: next(speeds))
    busy, idle, later = (rates_on(CPU, Train(), tiny_base, tiny_base).trained for _ in range(3))
    assert busy == 4 * idle and later == idle


@pytest.mark.parametrize("path", [TRIAL_RATES, Path("results/trial.json")])
def test_a_trials_rates_replace_the_formula_for_its_base_and_device(tiny_base, path):
    gpu, other = find_gpu("RTX 4090"), replace(tiny_base, name="other")
    record_trial(path, tiny_base, "NVIDIA GeForce RTX 4090")
    assert rates_on(gpu, Train(), tiny_base, tiny_base).estimate(WORK, 0) == (1800, 360)
    assert rates_on(gpu, Train(gpus=2), tiny_base, tiny_base).estimate(WORK, 0) == (1800, 180)
    assert not rates_on(gpu, Train(), other, other).measured
    assert not rates_on(CPU, Train(), tiny_base, tiny_base).measured
    assert not rates_on(find_gpu("RTX 4060"), Train(), tiny_base, tiny_base).measured
    assert rates_on(find_gpu("RTX 4060"), Train(), tiny_base, tiny_base, any_trial=True).measured


def test_a_trials_rate_of_study_is_not_used_for_another_teacher(tiny_base):
    record_trial(TRIAL_RATES, tiny_base, "cpu")
    rates = rates_on(CPU, Train(), tiny_base, tiny_base, teacher_name="ollama:other")
    assert (rates.studied, rates.trained) == (0, 1 / 10) and rates.generated > 0


@pytest.mark.parametrize("tried", [False, True])
def test_plan_study_and_train_give_the_same_time(tiny_base, monkeypatch, tried):
    """The machine is made so slow that each stage stops at the CPU guard, which names its time."""
    speeds = count(1e6, 4e4)
    monkeypatch.setattr(Device, "flops", lambda _: next(speeds))
    monkeypatch.setattr("shelftune.compute.device._available", lambda: ["cpu"])
    monkeypatch.setattr("shelftune.compute.estimate.CPU_LIMIT_SECONDS", 0)
    monkeypatch.setattr("shelftune.compute.estimate.duration", lambda seconds: f"<{seconds}>")
    if tried:
        record_trial(TRIAL_RATES, tiny_base, "cpu")
    write_dataset()
    record_model(Path("base"), tiny_base)
    config = Config(base={"model": str(tiny_base.folder)}, study={"ratio": 40})
    files = [DATASET, *map(Path, ("base", "teacher", "rows", "questions", "stats"))]

    def guarded_hours(stage, *arguments):
        with pytest.raises(UserError, match="No GPU was found") as stopped:
            stage(*arguments)
        return float(re.search("<(.*)>", str(stopped.value))[1]) / 3600

    plan = outlook(config)
    assert ("measured" in plan.basis) == tried and plan.study_hours > 0
    both = guarded_hours(study, config, *files)
    assert both == pytest.approx(plan.study_hours + plan.training_hours)

    cues = config.study.model_copy(update={"methods": ["cues"]})
    study(config.model_copy(update={"study": cues}), *files)
    paths = Path("checkpoints"), Path("adapter")
    training = guarded_hours(train_adapter, DATASET, Path("rows"), tiny_base, config.train, *paths)
    assert training == pytest.approx(plan.training_hours, rel=0.05)


def test_even_the_least_work_takes_the_time_to_start(tiny_base):
    """The upgrade stop once said "about 0 s" for a tiny base."""
    rates = rates_on(find_gpu("H100"), Train(), tiny_base, tiny_base)
    assert all(10 < seconds < 60 for seconds in rates.estimate(WORK))
    assert rates.estimate(Workload(trained=10, scored=0, answered=0)).study == 0


@pytest.mark.parametrize("downloaded", [True, False])
def test_the_plan_is_for_the_number_format_that_the_stages_use(tmp_path, monkeypatch, downloaded):
    monkeypatch.setattr(Device, "flops", lambda _: 1e9)
    monkeypatch.setattr("shelftune.compute.device.has_bfloat16", lambda _: True)
    base = make_base(tmp_path / "base", dtype=torch.float16, greets=False)
    if not downloaded:
        (base.folder / "model.safetensors").unlink()
    monkeypatch.setattr("shelftune.workflow.outlook.model_settings", lambda *_: base)
    write_dataset()
    assert outlook(Config(train={"device": "cpu"})).machine.endswith("in float32")


def test_a_teacher_that_is_too_large_for_the_gpu_does_not_fit(monkeypatch):
    """`train.quant` packs the base alone, so the teacher's 9 billion weights take 16 bits each."""
    monkeypatch.setattr(
        "shelftune.workflow.outlook.model_settings", lambda name, *_: published_base(name)
    )
    write_dataset()
    keys = {"preset": "qwen3.5-4b", "ssh": {"host": "box"}}
    assert outlook(load_config(keys)).fits
    plan = outlook(load_config(keys | {"study": {"teacher": "Qwen/Qwen3.5-9B"}}))
    assert plan.memory_bytes > 17e9 and not plan.fits


def test_the_plans_disk_holds_the_rows_of_a_long_run(monkeypatch):
    monkeypatch.setattr(
        "shelftune.workflow.outlook.model_settings", lambda name, *_: published_base(name)
    )
    write_dataset()
    keys = {"preset": "smollm3-3b", "ssh": {"host": "box"}}
    short, long = (outlook(load_config(keys | {"train": {"epochs": n}})) for n in (1, 1000))
    assert 10 < (long.disk_bytes - short.disk_bytes) / (long.tokens - short.tokens) < 150


def test_the_plan_counts_tokens_as_study_does_when_the_tokenizer_would_truncate(tmp_path):
    base = make_base(tmp_path / "base", greets=False)
    config = Config(base={"model": str(base.folder)}, ssh={"host": "box"})
    write_dataset()
    whole = outlook(config).tokens
    tokenizer = Tokenizer.from_file(file := str(base.folder / "tokenizer.json"))
    tokenizer.enable_truncation(8)
    tokenizer.save(file)
    assert outlook(config).tokens == whole
