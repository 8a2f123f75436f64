"""The estimates, on the published shapes of the presets' bases."""

import json

import pytest

from shelftune.base.resources import check_resources
from shelftune.config.layers import load_config
from shelftune.errors import UserError
from shelftune.hardware.memory import Gpu, check_gpu, choose_quant
from shelftune.hardware.size import GIB, Size
from shelftune.models.checkpoint import Checkpoint

KEYS = "num_hidden_layers hidden_size intermediate_size num_attention_heads num_key_value_heads "
KEYS += "head_dim vocab_size tie_word_embeddings"
SHAPES = {
    "gpt-oss-20b": (24, 2880, 2880, 64, 8, 64, 201088, False),
    "qwen2.5-coder-7b": (28, 3584, 18944, 28, 4, 128, 152064, False),
    "qwen3-4b": (36, 2560, 9728, 32, 8, 128, 151936, True),
    "tinyllama-full": (22, 2048, 5632, 32, 4, 64, 32000, False),
}
EXPERTS = {"num_local_experts": 32, "num_experts_per_tok": 4}
EXPERTS |= {"quantization_config": {"quant_method": "mxfp4"}}


@pytest.fixture
def preset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(name, **keys):
        shape = dict(zip(KEYS.split(), SHAPES[name], strict=True))
        (tmp_path / "config.json").write_text(
            json.dumps(shape | (EXPERTS if "oss" in name else {}))
        )
        return Checkpoint(name, tmp_path, ""), load_config({"preset": name} | keys)

    return load


def gpu(gib, taken=0.6):
    """A card reports a little less than its name says."""
    return Gpu(int((gib - 0.4 - taken) * GIB), int((gib - 0.4) * GIB))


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
    with pytest.raises(UserError, match=r"the card has .* `train\.max_length`"):
        check_gpu(base, config.train, gpu(too_small))


def test_a_card_that_another_process_holds_is_named(preset):
    base, config = preset("gpt-oss-20b")
    with pytest.raises(UserError, match=r"other processes leave only.*ollama stop"):
        check_gpu(base, config.train, gpu(16, taken=5))


def test_too_little_disk_and_quantizing_gpt_oss_are_refused(preset, monkeypatch):
    base, config = preset("gpt-oss-20b", export={"quantize": "Q4_K_M"})
    with pytest.raises(UserError, match=r"Remove `export\.quantize`"):
        check_resources(config, base, trains_here=False)
    monkeypatch.setattr("shelftune.base.resources.shutil.disk_usage", lambda _: Gpu(20 * GIB, 0))
    with pytest.raises(UserError, match=r"of disk, and .* has 20\.0 GiB free"):
        check_resources(preset("gpt-oss-20b")[1], base, trains_here=False)
