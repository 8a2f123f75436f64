"""Each family's packed loss against the model's own forward pass."""

import json

import numpy as np
import peft
import pytest
import torch
from safetensors.torch import load_file, save_file

from shelftune.compute.device import Device
from shelftune.compute.model import load_model
from shelftune.config.model import Train
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.to_gguf import ToGguf
from shelftune.train.batch_plan import BatchPlan
from shelftune.train.examples import Example
from shelftune.train.loop import Run
from shelftune.train.lora import save_adapter
from shelftune.train.methods import trainable
from tiny_base import KINDS, PUBLISHED_KINDS, make_base, plain_model

CPU = Device("cpu", torch.float32)
EVERY_KIND = [*KINDS, *(pytest.param(kind, marks=pytest.mark.slow) for kind in PUBLISHED_KINDS)]


def rows():
    """Longer than a sliding window and a recurrent layer's chunk, and some share an opening."""
    random = np.random.default_rng(0)
    opening = random.integers(20, 900, 40)
    texts = [
        np.append(opening[:n], random.integers(20, 900, m))
        for n, m in ((40, 35), (40, 9), (0, 12), (5, 20))
    ]
    return [Example("text", ids.astype(np.int32), np.arange(len(ids)) > 3) for ids in texts]


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_a_packs_loss_and_gradients_are_those_of_each_row_alone(kind, untrained, tmp_path):
    base, step = untrained(kind), rows()
    settings, plan = Train(rank=4, batch_size=8), BatchPlan(512, 1, kind in PUBLISHED_KINDS)
    run = Run(trainable(load_model(base, CPU), settings, plan), settings, CPU, plan)
    for weight in run.weights:
        torch.nn.init.normal_(weight, std=0.05)
    save_adapter(run.model.train(), base, tmp_path)
    plain = peft.PeftModel.from_pretrained(plain_model(base), tmp_path, is_trainable=True)
    total = 0
    for example in step:
        ids = torch.tensor(example.ids).long()
        logits = plain(input_ids=ids[None]).logits[0, 3:-1]
        total += torch.nn.functional.cross_entropy(logits, ids[4:], reduction="sum")
    (expected := total / sum(example.trained.sum() for example in step)).backward()
    assert run.accumulate(step) == pytest.approx(expected.item(), rel=1e-5)
    others = [weight for weight in plain.parameters() if weight.requires_grad]
    for ours, theirs in zip(run.weights, others, strict=True):
        assert (ours.grad - theirs.grad).norm() < 1e-3 * theirs.grad.norm()


@pytest.mark.parametrize("differs", [True, False])
def test_a_head_that_is_said_to_be_tied_is_served_as_it_is_trained(differs, tmp_path):
    folder = make_base(tmp_path, greets=False).folder
    assert json.loads((folder / "config.json").read_text())["tie_word_embeddings"]
    tensors = load_file(folder / "model.safetensors")
    head = tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"].clone()
    head[-1] += differs
    save_file(tensors, folder / "other.safetensors", {"format": "pt"})
    (folder / "other.safetensors").replace(folder / "model.safetensors")
    base = Checkpoint("tied", folder, "")
    served = {tensor.name: tensor for tensor in ToGguf(base).tensors()}
    assert ("output.weight" in served) == differs
    trained = load_model(base, CPU).lm_head.weight.detach()
    assert torch.equal(trained, head.float())
    assert np.allclose(
        served.get("output.weight", served["token_embd.weight"]).values(), trained, atol=1e-6
    )
