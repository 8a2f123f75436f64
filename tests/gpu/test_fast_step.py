"""Training's fast step: padded packs under one mask, fused kernels, graphs, and their checks."""

from contextlib import nullcontext
from dataclasses import astuple, replace

import numpy as np
import peft
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from gpu_runs import CPU, distance, loss_and_gradient, new_run, random_rows, with_kl
from shelftune.compute import fused
from shelftune.compute.gate_kernel import ClampedSwiglu
from shelftune.compute.gpt_oss import PackedExperts
from shelftune.errors import UserError
from shelftune.train import attention, gpu_step
from shelftune.train.loop import STEPS_AT_A_READ
from shelftune.train.lora import save_adapter
from shelftune.train.whitening import Whitener, _stacks
from tiny_base import plain_model

pytestmark = pytest.mark.usefixtures("unchecked_kernel", "small_packs")

FAMILIES = "llama3 mistral qwen2 qwen3 phi3-long gpt-oss qwen3.5 qwen3-moe gemma3 gemma4 smollm3"
FAMILIES += " granite"


@pytest.fixture
def exact(gpu):
    return replace(gpu, dtype=torch.float32)


def sharing_rows(length, seed=0):
    """The second shares half of its tokens with the first, and the third is part of the first."""
    rows = random_rows(3, length, seed)
    rows[1].ids[: length // 2] = rows[0].ids[: length // 2]
    return [*rows[:2], replace(rows[0], ids=rows[0].ids[:5], trained=rows[0].trained[:5])]


def padded_batch(run, base, step, folder):
    """The loss and gradient from transformers and peft alone, on the CPU."""
    plain = plain_model(base)
    if run.settings.method == "lora":
        save_adapter(run.model, base, folder)
        plain = peft.PeftModel.from_pretrained(plain, folder, is_trainable=True, torch_device="cpu")
    ids, trained = (
        pad_sequence([torch.tensor(getattr(row, name)) for row in step], batch_first=True)
        for name in ("ids", "trained")
    )
    loss = plain(input_ids=ids.long(), labels=ids.long().where(trained, -100)).loss
    grads = torch.autograd.grad(loss, [w for w in plain.parameters() if w.requires_grad])
    return loss.item(), torch.cat([grad.flatten() for grad in grads])


def assert_equals_a_padded_batch(run, base, step, folder):
    loss, gradient = loss_and_gradient(run, step)
    expected_loss, expected = padded_batch(run, base, step, folder)
    assert loss == pytest.approx(expected_loss, rel=1e-4) and distance(gradient, expected) < 2e-3


@pytest.mark.parametrize("kind", FAMILIES.split())
def test_masked_packs_equal_a_padded_batch(exact, base_of, kind, unfused, tmp_path):
    """The rows outrun a sliding window. Only the last layer keeps its activations."""
    base, step = base_of(kind), sharing_rows(36)
    run = new_run(base, exact, checkpointing=True, kept_layers=1, max_length=40)
    with run.accelerated([step]):
        # In float32, experts are run one at a time, which waits for the GPU.
        assert run.step.sizes == [64]
        assert run.step.captured or kind in ("qwen3.5", "gpt-oss", "qwen3-moe")
        assert_equals_a_padded_batch(run, base, step, tmp_path)


@pytest.mark.parametrize(
    ("kind", "method"), [("qwen3", "full"), ("gpt-oss", "lora"), ("qwen3.5", "lora")]
)
def test_fused_kernels_equal_a_padded_batch(exact, base_of, kind, method, tmp_path, capsys):
    """Qwen3.5 rotates only part of a head, and its norms store their weights less one."""
    base, step = base_of(kind, num_attention_heads=2, num_key_value_heads=1), sharing_rows(8)
    run = new_run(base, exact, method=method)
    with run.step.accelerated(sizes=()):
        assert "Warning" not in capsys.readouterr().err
        assert run.model.get_decoder().norm.forward.func is fused._norm
        assert_equals_a_padded_batch(run, base, step, tmp_path)
    assert run.model.get_decoder().norm.forward.__name__ == "forward"


def test_the_experts_gate_clamps_as_the_plain_one_does(gpu, base_of):
    both = 6 * torch.randn(5, 450, generator=torch.Generator().manual_seed(0))
    experts, found = PackedExperts(plain_model(base_of("gpt-oss")).config), []
    for gate in (experts.gate, lambda x: ClampedSwiglu.apply(x, experts.alpha, experts.limit)):
        gated = gate(inputs := gpu.put(both).requires_grad_())
        found.append([gated.cpu(), torch.autograd.grad(gated.square().sum(), inputs)[0].cpu()])
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)


def test_graphs_of_two_sizes_add_up_over_micro_batches_and_steps(gpu, base_of, unfused):
    steps = [[*random_rows(2, 30, n), *with_kl(random_rows(1, 9 + n, 9))] for n in range(3)]
    plain, run = (new_run(base_of("qwen3"), gpu, tokens=64, max_length=64) for _ in range(2))
    with run.accelerated(steps):
        assert sorted(run.step.captured) == [16, 64]
        for step in steps:
            run.take(step, 1.0), plain.take(step, 1.0)
        found, expected = (loss_and_gradient(each, steps[0]) for each in (run, plain))
    run.read_losses(), plain.read_losses()
    assert len(run.losses) == 3 and run.losses == pytest.approx(plain.losses, rel=2e-3)
    assert distance(found[1], expected[1]) < 0.05


def _wrong_mask(monkeypatch):
    init = attention.MaskedAttention.__init__
    monkeypatch.setattr(
        attention.MaskedAttention, "__init__", lambda *a: init(*a[:-1], torch.ones_like(a[-1]))
    )


def _wrong_norm(monkeypatch):
    def doubled(model):
        norm = model.get_decoder().norm
        return [fused.Swap(norm, "forward", lambda x: 2 * type(norm).forward(norm, x))]

    monkeypatch.setattr(gpu_step, "fused_kernels", doubled)


def _stale_inputs(monkeypatch):
    """The pass reads tensors that it made from the last pack, which a replay does not renew."""
    monkeypatch.setattr(
        gpu_step._Passes,
        "load",
        lambda self, pack: setattr(
            self, "_inputs", gpu_step.padded_inputs(self._model, self._device, pack, self.size)
        ),
    )


def _waiting(monkeypatch):
    states = gpu_step.masked_states
    monkeypatch.setattr(gpu_step, "masked_states", lambda *a: a[-1][1].max().item() and states(*a))


@pytest.mark.parametrize(
    ("plant", "said"),
    [
        (_wrong_mask, "attention with a mask differs"),
        (_wrong_norm, "the set of fused kernels differs"),
        (_stale_inputs, "the step's CUDA graph differs"),
        (_waiting, "the step's CUDA graph does not run here"),
    ],
)
def test_a_fault_gives_way_with_a_warning(
    exact, base_of, unfused, monkeypatch, capsys, tmp_path, plant, said
):
    plant(monkeypatch)
    run, step = new_run(base_of("qwen3"), exact, max_length=32), sharing_rows(16)
    with run.accelerated([step]):
        warned = capsys.readouterr().err
        assert f"Warning: {said}" in warned and warned.count("Warning") == 1
        assert_equals_a_padded_batch(run, base_of("qwen3"), step, tmp_path)


@pytest.mark.parametrize("kind", ["qwen3", "gpt-oss", "qwen3.5"])
def test_steps_wait_for_the_gpu_once_in_eight(gpu, simulated, base_of, monkeypatch, kind):
    monkeypatch.setattr(simulated, "counts_only", True)
    monkeypatch.setattr(gpu_step, "passes", lambda name, *_: "graph" not in name)
    run = new_run(base_of(kind), gpu, tokens=4)
    step = [*random_rows(1, 4), *with_kl(random_rows(1, 4, seed=1))]
    with run.accelerated([step]):
        run.take(step, 1.0)
        with simulated.counting() as counts:
            for _ in range(STEPS_AT_A_READ):
                run.take(step[: 1 + (counts.launches == 0)], 1.0)
    assert counts.syncs == 1 and len(run.losses) == 1 + STEPS_AT_A_READ


@pytest.mark.parametrize("resumed", [False, True])
def test_the_optimizer_has_its_memory_before_the_graphs_take_theirs(
    gpu, base_of, monkeypatch, resumed
):
    monkeypatch.setattr(gpu_step.Step, "accelerated", lambda *_: nullcontext())
    step = random_rows(1, 4)
    plain, run = (new_run(base_of("qwen3"), gpu, weight_decay=0.1) for _ in range(2))
    for each in (plain, run) if resumed else ():
        each.take(step, 1.0)
    with run.accelerated([step]):
        assert all("exp_avg" in run.optimizer.state[weight] for weight in run.weights)
        run.take(step, 1.0), plain.take(step, 1.0)
    torch.testing.assert_close(*([w.cpu() for w in each.weights] for each in (run, plain)))


def test_a_step_that_diverged_is_named_and_never_saved(gpu, base_of):
    run, step = new_run(base_of("qwen3"), gpu), random_rows(1, 4)
    run.take(step, 1.0), run.take(step, 1.0)
    run.weights[0].data.fill_(np.nan)
    run.take(step, 1.0)
    with pytest.raises(UserError, match="not finite at step 3"):
        run.state()


def test_running_out_of_memory_frees_the_graphs_and_counts_each_row_once(
    gpu, base_of, unfused, capsys
):
    run, step = new_run(base_of("qwen3"), gpu, tokens=32, max_length=32), random_rows(4, 16)
    _, expected = loss_and_gradient(run, step)
    passes = []

    def second_runs_out(*_):
        passes.append(True)
        if len(passes) == 2:
            raise torch.OutOfMemoryError

    with run.accelerated([step]):
        assert run.step.captured
        run.model.get_output_embeddings().register_forward_hook(second_runs_out)
        assert distance(loss_and_gradient(run, step)[1], expected) < 0.02
        assert not run.step.captured and "no CUDA graphs" in capsys.readouterr().err


def test_layers_are_whitened_together_as_a_cpu_whitens_each_alone(gpu):
    torch.manual_seed(0)
    whiteners = [Whitener.of(torch.randn(99, 32) + n) for n in range(3)]
    values, found = torch.randn(6, 2, 4, 32), []
    for device, count in ((gpu, 1), (CPU, 3)):
        placed = [Whitener(*map(device.put, astuple(each))) for each in whiteners]
        factors = [device.put(start.clone()) for start in values[:, 0]]
        stacks = _stacks({factor: placed[n // 2] for n, factor in enumerate(factors)})
        for factor, grad in zip(factors, values[:, 1], strict=True):
            factor.grad = device.put(grad.clone())
        for stack in stacks:
            stack.before_step()
        torch._foreach_sub_(factors, [factor.grad for factor in factors])
        for stack in stacks:
            stack.after_step()
        assert len(stacks) == count
        found.append(torch.stack(factors).cpu())
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)
