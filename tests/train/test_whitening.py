from random import Random

import torch

from shelftune.compute.device import Device
from shelftune.compute.model import load_model
from shelftune.config.model import Train
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.train.batch_plan import BatchPlan
from shelftune.train.examples import Encoder
from shelftune.train.loop import Run
from shelftune.train.methods import trainable
from shelftune.train.rehearsal.tools import simple_conversations
from shelftune.train.whitening import Whitener, whiten

CPU = Device("cpu", torch.float32)


def test_a_direction_that_all_inputs_share_shrinks_and_their_length_stays():
    torch.manual_seed(0)
    common = torch.nn.functional.normalize(torch.randn(64), dim=0)
    inputs = torch.randn(2000, 64) + 20 * common
    whitened = Whitener.of(inputs)(inputs)
    assert (inputs @ common).square().sum() > 0.8 * inputs.square().sum()
    assert (whitened @ common).square().sum() < 0.02 * whitened.square().sum()
    torch.testing.assert_close(whitened.norm(dim=1).median(), inputs.norm(dim=1).median())


def test_a_step_is_adamws_on_a_factor_in_whitened_coordinates(tiny_base):
    encoder = Encoder(ChatTokenizer(tiny_base.folder, format_for(tiny_base)), 512)
    chats = [simple_conversations(1, Random(seed))[0] for seed in range(12)]
    examples = [example for chat in chats for example in encoder.chat("tools", chat)]
    settings, batch_plan = Train(rank=4, target_modules=["up_proj"]), BatchPlan(512, 1, False)
    run = Run(
        trainable(load_model(tiny_base, CPU), settings, batch_plan), settings, CPU, batch_plan
    )
    factor = run.weights[0]
    plain = factor.detach().clone().requires_grad_()
    seen = []
    layer = run.model.get_decoder().layers[0].mlp
    layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0]))
    whiten(run, examples)
    torch.manual_seed(0)
    whitener = Whitener.of(seen[0])

    reference = torch.optim.AdamW([plain], lr=1e-3, weight_decay=0)
    for _ in range(3):
        factor.grad = torch.randn_like(factor)
        plain.grad = torch.autograd.grad(whitener(plain), plain, factor.grad)[0]
        reference.step()
        run.optimizer.step()
    torch.testing.assert_close(factor, whitener(plain))
