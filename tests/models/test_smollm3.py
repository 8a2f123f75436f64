"""SmolLM3-3B's published config, tokenizer and template, around a few small random layers."""

import shutil
import tempfile

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from exported import export
from gpu_runs import CPU, new_run
from rendering import assert_renders_as_training
from shelftune.config.schema import Config
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.record import Inherited
from shelftune.models.source import model_settings
from shelftune.publish.definition import Definition
from shelftune.publish.predictions import QUANTIZED, Reference, same_predictions
from shelftune.train import methods
from shelftune.train.examples import Encoder, TokenFile
from shelftune.train.probes import measure_probes
from shelftune.train.schedule import Schedule
from tiny_tokenizers import HANDBOOK

SMALL = {"hidden_size": 128, "intermediate_size": 128, "num_attention_heads": 4}
SMALL |= {"num_key_value_heads": 1, "num_hidden_layers": 4, "initializer_range": 0.12}


def served_predictions(ollama, name, gguf, base, run):
    """Publish's check of the log-probabilities, against the model in training."""
    model, tokenizer = run.model.eval(), ChatTokenizer(base.folder, format_for(base))
    with tempfile.TemporaryFile() as file:
        tokens, encoder = TokenFile(file), Encoder(tokenizer, 64)
        rows = Schedule(tokens, tokens.add(encoder.row("text", {"text": HANDBOOK})), 1)
        as_base = methods.as_base(model, base, run.settings)
        probes = measure_probes(model, run.device, tokenizer, rows, as_base)
    config = Config(name=name, system="", ollama={"parameters": {"num_thread": 1}})
    definition = Definition.of(config, tokenizer.chat, Inherited())
    ollama.create(name, **definition.request(ollama.upload(gguf)))
    return same_predictions(Reference(probes, QUANTIZED, "training's"), ollama, name)


@pytest.mark.slow
def test_ollama_serves_it_in_q8_0_as_it_was_trained(ollama, tmp_path):
    published, folder = model_settings("HuggingFaceTB/SmolLM3-3B", None, "base"), tmp_path / "base"
    first_layers = {key: published.config[key][:4] for key in ("layer_types", "no_rope_layers")}
    torch.manual_seed(0)
    config = AutoConfig.for_model(**published.config | first_layers | SMALL)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    for name in ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja"):
        shutil.copyfile(published.folder / name, folder / name)
    base = Checkpoint("smollm3", folder, "tiny")
    run, chat = new_run(base, CPU, rank=16), format_for(base)
    methods.save(run.model, base, run.settings, chat, tmp_path / "adapter")
    gguf = export(base, tmp_path / "adapter", tmp_path, "Q8_0")

    passed, detail, _ = served_predictions(ollama, "smollm3", gguf, base, run)
    assert passed, detail
    assert {"tools", "thinking"} <= set(ollama.show("smollm3")["capabilities"])
    assert_renders_as_training(ollama, "smollm3", chat)
