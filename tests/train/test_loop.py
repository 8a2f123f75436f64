import json

import peft
import pytest
import torch
from transformers import AutoModelForCausalLM

from shelftune.chat.format import ChatTokenizer, format_for
from shelftune.chat.messages import message
from shelftune.compute.device import Device
from shelftune.compute.model import load_model
from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.files import write_jsonl
from shelftune.train import lora, loss
from shelftune.train.attention import PACKED
from shelftune.train.checkpoints import load_checkpoint, save_checkpoint
from shelftune.train.examples import Encoder
from shelftune.train.loop import Run
from shelftune.train.reference import load_reference
from shelftune.train.session import train_adapter
from tiny_base import HANDBOOK

CPU = Device("cpu", torch.float32)


@pytest.mark.parametrize(("batch_size", "checkpointing"), [(8, False), (1, False), (8, True)])
def test_packed_gradients_equal_a_plain_padded_batch(
    tiny_base, monkeypatch, batch_size, checkpointing
):
    monkeypatch.setattr(loss, "LOGITS_AT_ONCE", 1024 * 7)
    monkeypatch.setattr(lora, "_activation_bytes", lambda *_: 10**18 * checkpointing)
    settings = Train(rank=4, batch_size=batch_size, grad_accum=8 // batch_size)
    encoder = Encoder(ChatTokenizer(tiny_base.folder, format_for(tiny_base)), 512)
    rows = [{"text": HANDBOOK[: 40 * n]} for n in range(1, 5)]
    rows += [{"messages": [message("user", "Hi"), message("assistant", r["text"])]} for r in rows]
    step = [example for row in rows for example in encoder.row("any", row)]
    run = Run(lora.attach_adapter(load_model(tiny_base, CPU), settings, CPU), settings, CPU)
    run.model.train()
    assert run.model.is_gradient_checkpointing == checkpointing
    for weight in run.weights:
        torch.nn.init.normal_(weight, std=0.05)

    def padded(rows, value):
        tensors = [torch.tensor(row.tolist()) for row in rows]
        return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=value)

    ids = padded([example.ids for example in step], 0)
    labels = ids.where(padded([example.trained for example in step], False), -100)
    run.model.set_attn_implementation("eager")
    plain = run.model(input_ids=ids, labels=labels).loss
    plain.backward()
    run.model.set_attn_implementation(PACKED)
    expected = [weight.grad.clone() for weight in run.weights]
    run.optimizer.zero_grad()

    assert run.accumulate(step) == pytest.approx(plain.item(), rel=1e-5)
    for weight, gradient in zip(run.weights, expected, strict=True):
        torch.testing.assert_close(weight.grad, gradient, rtol=1e-3, atol=1e-6)


def train(base, folder, monkeypatch, **settings):
    monkeypatch.setenv("SHELFTUNE_CACHE", str(folder / "cache"))
    write_jsonl(folder / "dataset", [{"text": "A call option gives the right to buy."}])
    write_jsonl(folder / "study", [])
    settings = Train(**{"tool_rows": 0, "general_rows": 0, "learning_rate": 0.01} | settings)
    paths = (folder / "checkpoints", folder / "adapter")
    train_adapter(folder / "dataset", folder / "study", base, settings, *paths)
    return folder / "adapter"


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_one_sentence_trains_and_its_reference_is_pefts_in_float32(
    tiny_base, tmp_path, monkeypatch, precision
):
    adapter = train(tiny_base, tmp_path, monkeypatch, epochs=24, precision=precision)
    losses = json.loads((adapter / "training_summary.json").read_text())["losses"]
    assert losses[-1] < losses[0] / 2

    model = AutoModelForCausalLM.from_pretrained(tiny_base.folder, dtype=torch.float32)
    model = peft.PeftModel.from_pretrained(model, adapter)
    tokenizer = ChatTokenizer(adapter, format_for(tiny_base))
    probes = load_reference(adapter)
    assert len(probes) >= 4
    for probe in probes:
        expected = model(torch.tensor([tokenizer.rendered(probe.prompt)])).logits[0, -1]
        assert probe.trained[0] == pytest.approx(expected.log_softmax(-1).max().item(), abs=1e-3)


def test_a_long_cpu_run_stops_before_it_starts_unless_asked_for(tiny_base, tmp_path, monkeypatch):
    monkeypatch.setattr(Device, "flops", lambda _: 1e3)
    monkeypatch.setattr("shelftune.compute.device._available", lambda: ["cpu"])
    with pytest.raises(UserError, match=r"set `train\.device: cpu`"):
        train(tiny_base, tmp_path, monkeypatch)
    assert (train(tiny_base, tmp_path, monkeypatch, device="cpu") / "adapter_config.json").exists()


def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path):
    for step in (1, 2, 3):
        save_checkpoint(tmp_path, step, {"losses": [0.5] * step, "weights": torch.ones(999)})
    _, newest = sorted(tmp_path.iterdir())
    newest.write_bytes(newest.read_bytes()[:2000])
    assert len(load_checkpoint(tmp_path)["losses"]) == 2
