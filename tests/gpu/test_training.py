import json
from dataclasses import replace

import pytest
import torch

from gpu_runs import CPU, added_peak, distance, loss_and_gradient, new_run, random_rows, with_kl
from shelftune.compute.device import Device
from shelftune.config.model import Train
from shelftune.runtime.files import write_jsonl
from shelftune.train import attention, fresh, session
from tiny_tokenizers import HANDBOOK

pytestmark = pytest.mark.usefixtures("unchecked_kernel")


@pytest.mark.parametrize(
    ("kind", "dtype", "keys"),
    [
        ("qwen3", None, {}),
        ("qwen2", torch.float16, {"checkpointing": True}),
        ("tinyllama", None, {"method": "full", "checkpointing": True}),
        ("gpt-oss", None, {"checkpointing": True}),
        ("qwen3.5", None, {"checkpointing": True}),
    ],
)
def test_gradients_equal_the_cpus(gpu, base_of, kind, dtype, keys):
    """Two rows share their opening, one has a KL loss, and all outrun gpt-oss's sliding window."""
    step = random_rows(3, 36)
    step[1].ids[:20] = step[0].ids[:20]
    step[2:] = step[2:] if "method" in keys else with_kl(step[2:])
    run = new_run(base_of(kind), replace(gpu, dtype=dtype or gpu.dtype), **keys)
    loss, gradient = loss_and_gradient(run, step)
    expected_loss, expected = loss_and_gradient(new_run(base_of(kind), CPU, **keys), step)
    assert loss == pytest.approx(expected_loss, rel=3e-3)
    # Rounding sends a few tokens to other experts.
    assert distance(gradient, expected) < (0.2 if kind == "gpt-oss" else 0.05)


def test_a_step_that_runs_out_of_memory_ends_with_the_same_gradient(gpu, simulated, base_of):
    run, step = new_run(base_of("qwen3"), gpu, recompute=False), random_rows(8, 24)
    expected_loss, expected = loss_and_gradient(run, step)
    needed = added_peak(gpu, lambda: loss_and_gradient(run, step))
    simulated.capacity = simulated.held + needed * 0.6
    loss, gradient = loss_and_gradient(run, step)
    assert 24 <= run.batch_plan.micro_batch_tokens < 8 * 24
    assert loss == pytest.approx(expected_loss, rel=1e-3) and distance(gradient, expected) < 0.02


def test_micro_batches_before_the_one_that_ran_out_count_once(gpu, base_of):
    run, step = new_run(base_of("qwen3"), gpu, tokens=32), random_rows(4, 16)
    _, expected = loss_and_gradient(run, step)
    passes = []

    def second_runs_out(*_):
        passes.append(True)
        if len(passes) == 2:
            raise torch.OutOfMemoryError

    run.model.get_decoder().register_forward_hook(second_runs_out)
    assert distance(loss_and_gradient(run, step)[1], expected) < 0.02
    assert len(passes) == 2 + 4


def test_a_row_too_long_to_keep_takes_gradient_checkpointing(gpu, simulated, base_of):
    run, step = new_run(base_of("qwen3", num_hidden_layers=6), gpu), random_rows(1, 96)
    _, expected = loss_and_gradient(run, step)
    needed = added_peak(gpu, lambda: loss_and_gradient(run, step))
    simulated.capacity = simulated.held + needed * 0.7
    assert distance(loss_and_gradient(run, step)[1], expected) < 0.02
    assert run.batch_plan.gradient_checkpointing
    simulated.capacity = simulated.held + needed * 0.05
    with pytest.raises(torch.OutOfMemoryError):
        run.accumulate(step)


def test_the_whole_stage_runs_and_resumes(gpu, base_of, unfused, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(session, "choose_device", lambda *_: gpu)
    monkeypatch.setattr("shelftune.train.probes.TRAINED_ROWS", 1)
    monkeypatch.setattr("shelftune.train.whitening.FEWEST_TOKENS", 100)
    monkeypatch.setattr("shelftune.train.whitening.SAMPLE_TOKENS", 100)
    for name, rows in {"BLOCK": 6, "STOCK": 2, "GREETINGS": 1, "FOLLOW_UPS": 1}.items():
        monkeypatch.setattr(fresh, name, rows)
    write_jsonl(tmp_path / "dataset", [{"text": line} for line in HANDBOOK.split(". ")[:8]])
    write_jsonl(tmp_path / "study", [])
    keys = {"max_steps": 3, "rank": 4, "max_length": 128, "tool_rows": 2, "general_rows": 2}
    keys |= {"fresh_rehearsal": 0.1, "tool_kl": True, "batch_size": 4, "reading_rows": 2}
    settings = Train(**keys, optimizer="adamw_whitened", validation=0.3, checkpoint_seconds=0)

    def losses(name):
        inputs = tmp_path / "dataset", tmp_path / "study", base_of("qwen3"), settings
        session.train_adapter(*inputs, tmp_path / "checkpoints", tmp_path / name)
        summary = json.loads((tmp_path / name / "training_summary.json").read_text())
        assert summary["device"] == gpu.kind and summary["trained_tokens"]["general"]
        return summary["losses"]

    whole = losses("whole")
    max((tmp_path / "checkpoints").glob("step-*")).unlink()
    assert losses("resumed") == pytest.approx(whole, abs=2e-3)
    said = capsys.readouterr().err
    assert "Resuming after step 2 of 3" in said and "Warning" not in said


def test_a_planted_mask_on_the_host_fails_here_and_not_on_a_cpu(gpu, base_of, monkeypatch):
    monkeypatch.setattr(attention.PackedAttention, "mask", lambda *_: torch.ones(8, 8).bool())
    assert new_run(base_of("qwen3"), CPU).accumulate(random_rows(1, 8)) > 0
    with pytest.raises(RuntimeError, match="device"):
        new_run(base_of("qwen3"), gpu).accumulate(random_rows(1, 8))


def test_a_planted_lack_of_autocast_fails(gpu, base_of, monkeypatch):
    monkeypatch.setattr(Device, "autocast", lambda d: torch.autocast(d.place, enabled=False))
    with pytest.raises(RuntimeError, match="dtype"):
        new_run(base_of("qwen3"), gpu).accumulate(random_rows(1, 8))
