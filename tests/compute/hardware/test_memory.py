"""The estimates, on the published shapes of the presets' bases."""

import pytest

from shelftune.compute.hardware.gpus import find_gpu, published_base
from shelftune.compute.hardware.memory import (
    GpuMemory,
    Lengths,
    check_gpu,
    choose_quant,
    generation_rows,
    gpu_micro_batch,
    plan_memory,
)
from shelftune.compute.hardware.size import GIB, Size
from shelftune.compute.resources import check_resources
from shelftune.config.layers import load_config
from shelftune.errors import UserError


@pytest.fixture
def preset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(name, **keys):
        config = load_config({"preset": name} | keys)
        return published_base(config.base.model), config

    return load


def gpu(gib, taken=0.6):
    """A card reports a little less than its name says."""
    return GpuMemory(int((gib - 0.4 - taken) * GIB), int((gib - 0.4) * GIB))


@pytest.mark.parametrize(
    ("name", "billions", "fits", "quant", "too_small"),
    [
        ("gpt-oss-20b", 20.9, 16, "mxfp4", 12),
        ("qwen2.5-coder-7b", 7.6, 8, "4bit", 6),
        ("qwen3-4b", 4.0, 8, "4bit", 4),
        ("qwen3-4b", 4.0, 12, None, 4),
        ("tinyllama-full", 1.1, 16, None, 12),
    ],
)
def test_a_preset_fits_its_card_and_no_smaller(preset, name, billions, fits, quant, too_small):
    base, config = preset(name)
    size = Size.of(base)
    assert round((size.tables + size.linear + size.experts) / 1e9, 1) == billions
    check_gpu(base, config.train, gpu(fits))
    assert choose_quant(base, config.train, gpu(fits)) == quant
    with pytest.raises(UserError, match=r"the GPU has .* `train\.max_length`"):
        check_gpu(base, config.train, gpu(too_small))


def test_a_card_that_another_process_holds_is_named(preset):
    base, config = preset("gpt-oss-20b")
    with pytest.raises(UserError, match=r"other processes leave only.*ollama stop"):
        check_gpu(base, config.train, gpu(16, taken=5))


def test_too_little_disk_and_quantizing_gpt_oss_are_refused(preset, monkeypatch):
    base, config = preset("gpt-oss-20b", export={"quantize": "Q4_K_M"})
    with pytest.raises(UserError, match=r"Remove `export\.quantize`"):
        check_resources(config, base, trains_here=False)
    monkeypatch.setattr(
        "shelftune.compute.resources.shutil.disk_usage", lambda _: GpuMemory(20 * GIB, 0)
    )
    with pytest.raises(UserError, match=r"of disk, and .* has 20\.0 GiB free"):
        check_resources(preset("gpt-oss-20b")[1], base, trains_here=False)


def test_the_kv_cache_limits_a_batch(preset):
    """Qwen3-4B keeps 2 x 36 layers x 8 heads x 128 values of 2 bytes for each token."""
    size, per_token = Size.of(preset("qwen3-4b")[0]), 147_456
    rows = generation_rows(size, 4 * GIB, Lengths(0, 1000), 2, 256)
    assert 0.5 * 4 * GIB < rows * 1000 * per_token < 0.8 * 4 * GIB
    assert generation_rows(size, 0, Lengths(0, 1000), 2, 256) == 1
    assert generation_rows(size, 80 * GIB, Lengths(0, 100), 2, 256) == 256


def test_gradient_checkpointing_allows_a_longer_micro_batch(preset):
    base, config = preset("gpt-oss-20b")
    recomputed = config.train.model_copy(update={"rank": 32, "recompute": True})
    kept = recomputed.model_copy(update={"recompute": False})
    size, length = Size.of(base), config.train.max_length
    assert gpu_micro_batch(size, kept, 3 * GIB, 2) == (length, size.layers)
    assert gpu_micro_batch(size, recomputed, 3 * GIB, 2)[0] > 2 * length


def test_only_the_layers_that_need_it_have_gradient_checkpointing(preset):
    base, config = preset("smollm3-3b")
    size, settings = Size.of(base), config.train
    plans = [gpu_micro_batch(size, settings, gib * GIB, 2) for gib in (1, 4, 6, 70)]
    kept = [layers for _, layers in plans]
    assert 0 == kept[0] < kept[1] < kept[2] < kept[3] == size.layers
    for (tokens, layers), gib in zip(plans[1:], (4, 6, 70), strict=True):
        assert settings.max_length <= tokens <= 4096
        assert tokens * size.gpu_activation_bytes(2, layers) < gib * GIB


def test_gpt_oss_is_planned_to_fit_16_gb_and_not_12(preset):
    base, config = preset("gpt-oss-20b")
    assert plan_memory(base, config.train, find_gpu("RTX 5060 Ti").memory).fits
    assert not plan_memory(base, config.train, find_gpu("RTX 4070").memory).fits


def test_a_gpu_is_found_by_its_drivers_name():
    assert find_gpu("NVIDIA GeForce RTX 4060 Ti").name == "RTX 4060 Ti"
    assert find_gpu("NVIDIA A100-SXM4-40GB").name == "A100"
    assert find_gpu("NVIDIA RTX A1000") is None
