import json
import shutil

import pytest
from transformers import AutoConfig

from shelftune.compute.base import check_supported
from shelftune.compute.hardware.size import Size
from shelftune.errors import UserError
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.source import fetch_model, model_identity
from shelftune.models.to_gguf import ToGguf


@pytest.fixture
def folder(tiny_base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(tiny_base.folder, tmp_path / "base")


@pytest.mark.parametrize(
    ("file", "change", "said"),
    [
        pytest.param(
            "config.json",
            {"model_type": "gpt2"},
            "architecture gpt2.*would load GPT2.*supported architecture: llama",
            marks=pytest.mark.slow,
        ),
        ("config.json", {"hidden_size": None}, "architecture llama, with no hidden_size"),
        (
            "config.json",
            {"model_type": "smollm3", "no_rope_layers": [0, 1]},
            "skips rotation in layers other",
        ),
        ("config.json", {"model_type": "qwen3_moe"}, "does not normalize its experts"),
        ("config.json", {"rope_parameters": {"rope_type": "yarn"}}, "yarn rope scaling"),
        ("config.json", {"quantization_config": {"quant_method": "awq"}}, "already quantized"),
        ("tokenizer.json", {"pre_tokenizer": {"type": "Metaspace"}}, "byte-level BPE"),
        ("tokenizer.json", {"added_tokens": []}, "no chat template and no EOS token"),
    ],
)
def test_a_base_that_would_be_served_wrongly_is_refused(folder, file, change, said):
    (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | change))
    with pytest.raises(UserError, match=said):
        check_supported(fetch_model(str(folder), None, "base.model"))


def test_cut_short_and_missing_weights_are_named(folder):
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-10])
    with pytest.raises(UserError, match="cut short"):
        _ = fetch_model(str(folder), None, "base.model").parameters
    weights.unlink()
    with pytest.raises(UserError, match="safetensors"):
        fetch_model(str(folder), None, "base.model")


def test_a_path_that_is_no_folder_is_named():
    with pytest.raises(UserError, match="neither a folder nor a model on the hub"):
        fetch_model("/no/such/folder", None, "base.model")


def test_a_folder_is_known_by_its_contents(folder, tiny_base):
    assert model_identity(str(folder)) == model_identity(str(tiny_base.folder))
    with (folder / "model.safetensors").open("r+b") as weights:
        weights.seek(-2, 2)
        weights.write(b"\x01\x02")
    assert model_identity(str(folder)) != model_identity(str(tiny_base.folder))


@pytest.mark.slow
def test_an_unsupported_hub_model_is_refused_before_its_weights(empty, tmp_path):
    empty.environment["HF_HUB_CACHE"] = str(tmp_path / "hub")
    empty.configure(base={"model": "distilbert/distilgpt2"})
    assert "architecture gpt2" in empty.run("base.json", succeeds=False).output
    assert list((tmp_path / "hub").rglob("config.json"))
    assert not list((tmp_path / "hub").rglob("*.safetensors"))


def test_gemma3s_unstated_settings_are_transformers_defaults(tmp_path):
    """Its multimodal checkpoints state little more than this."""
    text = {"model_type": "gemma3_text", "hidden_size": 2560, "intermediate_size": 10240}
    text |= {"num_hidden_layers": 34, "rope_scaling": {"factor": 8.0, "rope_type": "linear"}}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gemma3", "text_config": text}))
    sparse = ToGguf(Checkpoint("sparse", tmp_path, ""))
    AutoConfig.from_pretrained(tmp_path).save_pretrained(tmp_path / "full")
    full = ToGguf(Checkpoint("full", tmp_path / "full", ""))
    assert sparse.hyperparameters == full.hyperparameters
    assert round((size := Size.of(sparse.base)).tables + size.linear, -8) == 3.9e9
