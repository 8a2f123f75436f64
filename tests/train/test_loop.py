import json
import math

import peft
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from shelftune.compute.device import Device
from shelftune.compute.model import load_model
from shelftune.config.model import Train
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.messages import message
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.source import record_model
from shelftune.runtime.files import digest, write_jsonl
from shelftune.train import __main__ as stage
from shelftune.train import loss
from shelftune.train.attention import PACKED
from shelftune.train.batch_plan import BatchPlan
from shelftune.train.checkpoints import load_checkpoint, save_checkpoint
from shelftune.train.examples import WEIGHTS, Encoder
from shelftune.train.loop import Run, rate_share
from shelftune.train.methods import trainable
from shelftune.train.reference import load_reference
from shelftune.train.session import train_adapter
from tiny_tokenizers import HANDBOOK

CPU = Device("cpu", torch.float32)


@pytest.mark.parametrize(
    ("batch_size", "workers", "recompute"),
    [(8, 1, False), (1, 1, False), (8, 1, True), (8, 2, False)],
)
def test_packed_gradients_equal_a_plain_padded_batch(
    tiny_base, monkeypatch, batch_size, workers, recompute
):
    monkeypatch.setattr(loss, "LOGITS_AT_ONCE", 1024 * 7)
    monkeypatch.setattr(loss, "FEWEST_ROWS", 1)
    batch_plan = BatchPlan(512, workers, recompute)
    settings = Train(rank=4, batch_size=batch_size, grad_accum=8 // batch_size)
    encoder = Encoder(ChatTokenizer(tiny_base.folder, format_for(tiny_base)), 512)
    rows = [{"text": HANDBOOK[: 40 * n]} for n in range(1, 5)]
    rows += [{"messages": [message("user", "Hi"), message("assistant", r["text"])]} for r in rows]
    step = [example for row in rows for example in encoder.row("any", row)]
    run = Run(
        trainable(load_model(tiny_base, CPU), settings, batch_plan), settings, CPU, batch_plan
    )
    run.model.train()
    assert run.model.is_activation_checkpointing == recompute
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


NO_REHEARSAL = {"tool_rows": 0, "general_rows": 0, "reading_rows": 0}
SENTENCE = [{"text": "A call option gives the right to buy."}]
LINES = [{"text": line} for line in HANDBOOK.split(". ")[:21]]


def test_a_tool_row_counts_as_five_plain_ones(tiny_base):
    settings, batch_plan = Train(rank=4), BatchPlan(512, 1, False)
    encoder = Encoder(ChatTokenizer(tiny_base.folder, format_for(tiny_base)), 512)
    run = Run(
        trainable(load_model(tiny_base, CPU), settings, batch_plan), settings, CPU, batch_plan
    )
    (fact,), (call,), (plain,) = (
        encoder.row(kind, {"text": text})
        for kind, text in [("study", "A put sells."), ("tools", "Call it."), ("any", "Call it.")]
    )
    both = run.accumulate([fact, call]).item() * (fact.trained.sum() + call.trained.sum())
    apart = [run.accumulate([example]).item() * example.trained.sum() for example in (fact, plain)]
    assert both == pytest.approx(apart[0] + 5 * apart[1], rel=1e-5)


def test_a_loss_term_plugs_in_for_its_kind_of_example_alone(tiny_base, monkeypatch):
    settings, batch_plan = Train(rank=4), BatchPlan(512, 1, False)
    encoder = Encoder(ChatTokenizer(tiny_base.folder, format_for(tiny_base)), 512)
    model = trainable(load_model(tiny_base, CPU), settings, batch_plan)
    run = Run(model, settings, CPU, batch_plan)
    step = [*encoder.row("new", SENTENCE[0]), *encoder.row("any", LINES[3])]
    labels = [int(example.trained.sum()) for example in step]
    before = run.accumulate(step).item()
    monkeypatch.setitem(loss.TERMS, "one", lambda *_: lambda found, _: found[:, 0] * 0 + 1)
    monkeypatch.setitem(WEIGHTS, "new", {"cross_entropy": 1.0, "one": 3.0})
    assert run.accumulate(step) == pytest.approx(before + 3 * labels[0] / sum(labels), rel=1e-5)


def train(base, folder, monkeypatch, rows=SENTENCE, **settings):
    monkeypatch.setenv("SHELFTUNE_CACHE", str(folder / "cache"))
    write_jsonl(folder / "dataset", rows)
    write_jsonl(folder / "study", [])
    monkeypatch.chdir(folder)  # The working folder remembers the machine's speed.
    settings = Train(
        **NO_REHEARSAL | {"learning_rate": 0.01, "batch_size": 4, "rank": 16} | settings
    )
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
    model = peft.PeftModel.from_pretrained(model, adapter, torch_device="cpu")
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
        save_checkpoint(tmp_path, step, {"losses": [0.5] * step, "weights": torch.ones(999)}, 2)
    _, newest = sorted(tmp_path.iterdir())
    newest.write_bytes(newest.read_bytes()[:2000])
    assert len(load_checkpoint(tmp_path)["losses"]) == 2


def summary_of(adapter):
    return json.loads((adapter / "training_summary.json").read_text())


def test_two_processes_end_as_one_does(tiny_base, tmp_path, monkeypatch, capsys):
    """The last step has one row, so one process has nothing to do in it."""
    monkeypatch.setenv("SHELFTUNE_CACHE", str(tmp_path / "cache"))
    write_jsonl(tmp_path / "dataset", LINES)
    write_jsonl(tmp_path / "study", [])
    record_model(tmp_path / "base", tiny_base)
    keys = {"device": "cpu", "precision": "float32", "batch_size": 4} | NO_REHEARSAL
    for gpus in (1, 2):
        config = Config(train=keys | {"gpus": gpus})
        (tmp_path / str(gpus)).mkdir()
        monkeypatch.chdir(tmp_path / str(gpus))
        stage.train(
            config, *(tmp_path / name for name in ("dataset", "study", "base", f"out{gpus}"))
        )
    assert capsys.readouterr().err.count("Trained ") == 2
    one, two = tmp_path / "out1", tmp_path / "out2"
    assert summary_of(two)["batch_plan"]["processes"] == 2
    assert summary_of(two)["losses"] == pytest.approx(summary_of(one)["losses"], abs=2e-4)
    weights = [load_file(folder / "adapter_model.safetensors") for folder in (one, two)]
    torch.testing.assert_close(*weights, rtol=0, atol=2e-5)


@pytest.mark.slow
def test_an_error_in_a_process_is_the_stages_own(tiny_base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_jsonl(dataset := tmp_path / "dataset", LINES)
    write_jsonl(study := tmp_path / "study", [])
    record_model(base := tmp_path / "base", tiny_base)
    config = Config(train=NO_REHEARSAL | {"device": "cpu", "gpus": 2, "target_modules": ["qkv"]})
    with pytest.raises(UserError, match="names qkv"):
        stage.train(config, dataset, study, base, tmp_path / "out")


def test_cpu_workers_give_the_same_bytes_every_time(tiny_base, tmp_path, monkeypatch):
    monkeypatch.setattr("shelftune.train.batch_plan.model_workers", lambda _: 3)
    keys = {"max_length": 256, "batch_size": 2, "grad_accum": 4}
    runs = [train(tiny_base, tmp_path / name, monkeypatch, LINES, **keys) for name in "ab"]
    assert summary_of(runs[0])["batch_plan"]["lanes"] == 3
    assert len({(run / "adapter_model.safetensors").read_bytes() for run in runs}) == 1


def test_validation_keeps_the_best_step_and_not_the_last(tiny_base, tmp_path, monkeypatch):
    keys = {"validation": 0.3, "epochs": 16, "tensorboard": True, "precision": "float32"}
    adapter = train(tiny_base, tmp_path, monkeypatch, LINES, **keys)
    curve = list(summary_of(adapter)["validation_losses"].values())
    assert len(curve) == 8 and min(curve) < curve[-1] - 0.05

    model = AutoModelForCausalLM.from_pretrained(tiny_base.folder, dtype=torch.float32)
    model = peft.PeftModel.from_pretrained(model, adapter, torch_device="cpu")
    tokenizer = ChatTokenizer(adapter, format_for(tiny_base))
    held = [row for row in LINES if int(digest(row), 16) % 10_000 < 3000]
    rows = [torch.tensor([tokenizer.document(row["text"])]) for row in held]
    total = sum(model(ids, labels=ids).loss.item() * (ids.shape[1] - 1) for ids in rows)
    assert total / sum(ids.shape[1] - 1 for ids in rows) == pytest.approx(min(curve), abs=1e-3)
    (events,) = (tmp_path / "logs/tensorboard").glob("*/events.*")
    assert events.read_bytes().count(b"validation_loss") == 8


@pytest.mark.parametrize("optimizer", ["adamw", "adamw_8bit"])
def test_each_optimizer_learns_on_the_chosen_modules(tiny_base, tmp_path, monkeypatch, optimizer):
    keys = {
        "optimizer": optimizer,
        "target_modules": ["down_proj"],
        "weight_decay": 0.1,
        "rank": 32,
    }
    adapter = train(tiny_base, tmp_path, monkeypatch, epochs=40, learning_rate=0.03, **keys)
    assert summary_of(adapter)["losses"][-1] < 0.9 * summary_of(adapter)["losses"][0]
    assert all("down_proj" in name for name in load_file(adapter / "adapter_model.safetensors"))


def test_an_unknown_module_names_those_that_exist(tiny_base, tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"names qkv.*down_proj, gate_proj"):
        train(tiny_base, tmp_path, monkeypatch, target_modules=["qkv"])


@pytest.mark.parametrize(
    ("scheduler", "late"),
    [("constant", 1), ("linear", 0.25), ("cosine", (1 - math.sqrt(0.5)) / 2)],
)
def test_the_rate_rises_and_then_follows_its_scheduler(scheduler, late):
    rates = [rate_share(n, 1000, Train(scheduler=scheduler, warmup=0.2)) for n in range(1000)]
    assert (rates[99], rates[199], rates[800]) == pytest.approx((0.5, 1, late), abs=2e-3)
    assert min(rates) > 0


@pytest.mark.parametrize(("steps", "share"), [(100, 1), (400, 1), (1600, 0.5), (40_000, 0.1)])
def test_a_long_run_lowers_every_rate_by_the_root_of_its_length(steps, share):
    for step in (0, steps // 2, steps - 1):
        lowered = rate_share(step, steps, Train(full_rate_steps=400))
        assert lowered == pytest.approx(share * rate_share(step, steps, Train()))


@pytest.mark.parametrize("ratio", [1, 8])
def test_loraplus_slows_the_input_factors_alone_also_after_a_checkpoint(tiny_base, ratio):
    settings = Train(rank=4, learning_rate=1e-3, loraplus_ratio=ratio, adam_beta1=0.5)
    encoder = Encoder(ChatTokenizer(tiny_base.folder, format_for(tiny_base)), 512)
    batch_plan = BatchPlan(512, 1, False)
    model = trainable(load_model(tiny_base, CPU), settings, batch_plan)
    run = Run(model, settings, CPU, batch_plan)
    for weight in run.weights:
        torch.nn.init.normal_(weight, std=0.05)
    run.restore(Run(model, settings, CPU, batch_plan).state())
    before = {name: w.detach().clone() for name, w in model.named_parameters() if w.requires_grad}
    run.take(list(encoder.row("any", {"text": HANDBOOK[:200]})), 0.5)
    # Adam's first step moves a value by just its rate.
    for name, start in before.items():
        moved = (model.get_parameter(name) - start).abs().max().item()
        assert moved == pytest.approx(5e-4 / (ratio if "lora_A" in name else 1), rel=0.01)
    assert {group["betas"] for group in run.optimizer.param_groups} == {(0.5, 0.999)}


def test_a_presets_loraplus_does_not_slow_full_training(tiny_base):
    settings, plan = (
        Train(method="full", learning_rate=1e-3, loraplus_ratio=8),
        BatchPlan(512, 1, False),
    )
    encoder = Encoder(ChatTokenizer(tiny_base.folder, format_for(tiny_base)), 512)
    run = Run(trainable(load_model(tiny_base, CPU), settings, plan), settings, CPU, plan)
    run.take(list(encoder.row("any", SENTENCE[0])), 1.0)
    assert {group["lr"] for group in run.optimizer.param_groups} == {1e-3}
