"""The estimates of memory, against the peaks that the device counts."""

from dataclasses import replace

import pytest

from gpu_runs import added_peak, new_run, prompts, random_rows, with_kl
from shelftune.compute import mxfp4_products
from shelftune.compute.generation import Job
from shelftune.compute.hardware.memory import generating_bytes
from shelftune.compute.hardware.size import Size
from shelftune.study.teachers.local import LocalTeacher

# The proportions of the presets' bases, at about a thirtieth of their width.
SHAPES = {
    "qwen3": {"hidden_size": 80, "intermediate_size": 304, "num_key_value_heads": 2},
    "gpt-oss": {"hidden_size": 96, "intermediate_size": 96, "num_key_value_heads": 1}
    | {"num_local_experts": 8, "num_experts_per_tok": 4},
}
COMMON = {"num_attention_heads": 8, "head_dim": 16, "num_hidden_layers": 3}
ROWS, TOKENS = 4, 256


@pytest.fixture(params=SHAPES)
def base(request, base_of, gpu, monkeypatch, unchecked_kernel):
    def shape_alone(rows, blocks, scales, bias, edges, backward):
        return rows.new_zeros(len(rows), 32 * scales.shape[2] if backward else scales.shape[1])

    if gpu.place != "cuda":  # No count depends on the kernel's values, which are slow to interpret.
        monkeypatch.setattr(mxfp4_products, "launch", shape_alone)
    return base_of(request.param, **SHAPES[request.param], **COMMON)


@pytest.mark.parametrize("checkpointing", [False, True])
def test_trainings_memory_is_within_its_estimate(gpu, base, checkpointing):
    """Distillation holds the most logits."""
    run, size = new_run(base, gpu, checkpointing=checkpointing, rank=1), Size.of(base)
    step = list(with_kl(random_rows(ROWS, TOKENS // ROWS)))
    if gpu.place == "cuda":
        run.accumulate(step)  # cuBLAS takes its workspace, which is part of GPU_OVERHEAD.
    peak = added_peak(gpu, lambda: run.accumulate(step))
    estimate = TOKENS * size.activation_bytes(2, checkpointing=checkpointing) + size.logit_bytes
    assert estimate / 3 < peak < estimate


@pytest.mark.parametrize("kept", [0, 2])
def test_a_layer_that_keeps_its_activations_is_within_its_estimate(gpu, base, monkeypatch, kept):
    """With the fused kernels."""
    if gpu.place != "cuda":
        monkeypatch.setattr(gpu.gpu, "counts_only", True)
        monkeypatch.setattr("shelftune.train.gpu_step.passes", lambda *_: True)
    run, size = new_run(base, gpu, checkpointing=True, kept_layers=kept, rank=1), Size.of(base)
    step = [replace(row, trained=row.trained & (row.ids % 16 == 0)) for row in random_rows(4, 256)]
    with run.step.accelerated(sizes=()):
        run.accumulate(step)
        peak = added_peak(gpu, lambda: run.accumulate(step))
    estimate = 1024 * size.gpu_activation_bytes(2, kept)
    assert estimate / 2 < peak < estimate


def teachers_memory(gpu, base, asked):
    """The peak, and its estimate."""
    teacher = LocalTeacher(base, gpu)
    teacher.generate(asked[:1])
    lengths = Job(teacher._model, teacher.requests(asked), []).lengths(range(len(asked)))
    estimate = generating_bytes(Size.of(base), len(asked), lengths, 2)
    return added_peak(gpu, lambda: teacher.generate(asked)), estimate


def test_the_teachers_memory_is_within_its_estimate(gpu, base):
    peak, estimate = teachers_memory(gpu, base, prompts(16, max_tokens=2))
    assert estimate / 3 < peak < estimate


def test_a_delta_nets_memory_is_within_its_estimate(gpu, base_of):
    """Its heads have their true size, on which the state's share depends."""
    heads = {"linear_num_key_heads": 1, "linear_num_value_heads": 2}
    base = base_of("qwen3.5", linear_key_head_dim=128, linear_value_head_dim=128, **heads)
    run, size = new_run(base, gpu, checkpointing=True, rank=1), Size.of(base)
    step = random_rows(16, 40)
    run.accumulate(step[:1])
    estimate = 16 * 40 * size.activation_bytes(2, checkpointing=True) + size.logit_bytes
    peak = added_peak(gpu, lambda: run.accumulate(step))
    assert estimate / 3 < peak < estimate

    peak, estimate = teachers_memory(gpu, base, prompts(8, max_tokens=2))
    assert estimate / 4 < peak < estimate
