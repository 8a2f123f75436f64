import peft
import pytest
import torch

from shelftune.compute.device import Device
from shelftune.compute.model import load_model
from shelftune.config.model import Train
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.messages import Conversation, message
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.train import loss
from shelftune.train.batch_plan import BatchPlan
from shelftune.train.examples import Encoder, TokenFile, last_turn
from shelftune.train.loop import Run
from shelftune.train.methods import trainable
from shelftune.train.schedule import Schedule
from shelftune.train.targets import record_targets
from tiny_tokenizers import HANDBOOK

CPU = Device("cpu", torch.float32)


def chat(*said):
    return Conversation([message(("user", "assistant")[n % 2], s) for n, s in enumerate(said)])


@pytest.mark.parametrize(("workers", "recompute"), [(1, True), (2, False)])
def test_chunked_kl_equals_pefts_with_the_adapter_disabled(
    tiny_base, monkeypatch, tmp_path, workers, recompute
):
    monkeypatch.setattr(loss, "LOGITS_AT_ONCE", 1024 * 7)
    monkeypatch.setattr(loss, "FEWEST_ROWS", 1)
    encoder = Encoder(ChatTokenizer(tiny_base.folder, format_for(tiny_base)), 512)
    turns = chat("Hi", HANDBOOK[:50], "More", HANDBOOK[50:90])
    examples = [
        *encoder.chat("tools", chat("Why?", HANDBOOK[:60])),
        *encoder.chat("study", chat("How?", HANDBOOK[:70])),
        *encoder.chat("general", chat("Who?", HANDBOOK[:30])),
        *map(last_turn, encoder.chat("general", turns)),
    ]
    shown = [*encoder.chat("tools", chat(HANDBOOK[:99], HANDBOOK[:60])), None, *examples[2:]]
    assert encoder.tokenizer.decode(shown[3].ids[shown[3].trained].tolist()[:-1]) == HANDBOOK[50:90]
    settings, plan = Train(rank=4, batch_size=8), BatchPlan(512, workers, recompute)
    run = Run(trainable(load_model(tiny_base, CPU), settings, plan), settings, CPU, plan)
    for weight in run.weights:
        torch.nn.init.normal_(weight, std=0.05)
    with (tmp_path / "tokens").open("w+b") as file:
        stored = TokenFile(file)
        seen = stored.add(filter(None, shown))
        schedule = Schedule(stored, stored.add(examples), 8, unscored=[0, 2, 3], shown=seen)
        record_targets(run, schedule)
        (step,) = schedule.steps()
    run.model.train().save_pretrained(tmp_path / "adapter")
    plain = peft.PeftModel.from_pretrained(
        load_model(tiny_base, CPU), tmp_path / "adapter", is_trainable=True, torch_device="cpu"
    )

    def logits(example):
        return plain(torch.tensor(example.ids[None]).long()).logits[0, :-1][example.trained[1:]]

    total = 0
    for example, seen in zip(step, shown, strict=True):
        if seen:
            with torch.no_grad(), plain.disable_adapter():
                top = logits(seen).log_softmax(-1).topk(24)
            both = (
                top.values.half().float().exp(),
                logits(example).softmax(-1).gather(1, top.indices),
            )
            target, own = (torch.cat([p, 1 - p.sum(1, keepdim=True)], 1) for p in both)
            total += 2 * (target * (target / own).log()).sum()
        else:
            labels = torch.tensor(example.ids[example.trained]).long()
            total += torch.nn.functional.cross_entropy(logits(example), labels, reduction="sum")
    expected = total / sum(example.trained.sum() for example in step)
    expected.backward()
    assert run.accumulate(step) == pytest.approx(expected.item(), rel=1e-4)
    others = [weight for weight in plain.parameters() if weight.requires_grad]
    for ours, theirs in zip(run.weights, others, strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-5, rtol=1e-3)
