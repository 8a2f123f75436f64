"""The engine's replies against transformers' own forward pass on each prompt alone."""

from dataclasses import replace
from functools import cache
from random import Random

import numpy as np
import pytest
import torch

from shelftune.compute import attention_kernels, generation
from shelftune.compute.decoders import Decoder
from shelftune.compute.device import Device
from shelftune.compute.generation import Job, Request, generate
from shelftune.compute.model import load_model
from shelftune.compute.prefixes import Tree, shared_prefixes
from shelftune.runtime.progress import progress
from shelftune.study.recipe import WRITTEN_PROMPTS
from shelftune.study.teachers.local import LocalTeacher
from shelftune.study.teachers.prompt import CutOff, Prompt
from tiny_base import KINDS, PUBLISHED_KINDS, make_base, plain_model
from tiny_tokenizers import GREETING

CPU = Device("cpu", torch.float32)
EVERY_KIND = [*KINDS, *(pytest.param(kind, marks=pytest.mark.slow) for kind in PUBLISHED_KINDS)]


def requests(**settings):
    """Nested prefixes, equal prompts and lone ones. Some reach past a window of 32 as they grow."""
    rng = Random(0)

    def text(length):
        return [rng.randrange(20, 900) for _ in range(length)]

    system, prompts = text(34), [text(1), text(2), text(29)]
    for passage in (text(33), text(40)):
        sentence = text(5)
        prompts += [system + passage + sentence + text(n % 4) for n in range(8)]
    prompts += [system + text(40), system + text(3)]
    rng.shuffle(prompts)
    return [Request(ids, rng.randint(1, 7), seed=n, **settings) for n, ids in enumerate(prompts)]


def replies(*arguments):
    return [completion.ids for completion in generate(*arguments)]


@pytest.fixture
def model(untrained):
    return load_model(untrained("qwen3"), CPU)


def check_against_each_prompt_alone(base, monkeypatch):
    """With so few rows, each is used several times. SmolLM3 is published with `use_cache` off."""
    monkeypatch.setattr(generation, "CPU_ROWS", 6)
    monkeypatch.setattr(generation, "model_workers", lambda _: 1)
    ours, plain = load_model(base, CPU), plain_model(base)
    ours.config.use_cache, attention = False, ours.config._attn_implementation
    asked = requests(top_logprobs=5)
    for request, reply in zip(asked, generate(ours, asked, []), strict=True):
        with torch.inference_mode():
            logits = plain(input_ids=torch.tensor([request.ids + reply.ids[:-1]])).logits[0]
        expected = logits[len(request.ids) - 1 :].log_softmax(-1)
        assert reply.ids == expected.argmax(-1).tolist() == reply.top_ids[:, 0].tolist()
        assert len(reply.ids) == request.max_tokens and not reply.finished
        np.testing.assert_allclose(reply.top_logprobs, expected.topk(5).values, atol=2e-4)
    assert ours.config._attn_implementation == attention


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_greedy_tokens_and_logprobs_are_those_of_each_prompt_alone(kind, untrained, monkeypatch):
    check_against_each_prompt_alone(untrained(kind), monkeypatch)


@pytest.mark.parametrize("kind", ["mistral", "phi3"])
def test_a_window_on_every_layer_is_kept(kind, tmp_path, monkeypatch):
    """Mistral 7B v0.1 and Phi-3 mini are published so."""
    base = make_base(tmp_path, kind, greets=False, sliding_window=32)
    check_against_each_prompt_alone(base, monkeypatch)


def test_a_token_is_drawn_as_the_standard_library_draws_it(model):
    """Earlier releases drew with `Random.choices`, and their cached rows stay valid."""
    asked = requests(temperature=0.8, top_logprobs=20)
    for request, reply in zip(asked, generate(model, asked, []), strict=True):
        rng = Random(request.seed)
        tops = zip(reply.top_ids, np.exp(reply.top_logprobs / 0.8), strict=True)
        assert reply.ids == [rng.choices(ids, weights)[0] for ids, weights in tops]


def test_a_reply_does_not_depend_on_its_batch_or_on_the_workers(model, monkeypatch):
    asked = requests(temperature=1.0)
    alone = [replies(model, [request], [])[0] for request in asked]
    monkeypatch.setattr(generation, "LONG_REPLY", 4)
    monkeypatch.setattr(generation, "model_workers", lambda _: 2)
    assert replies(model, asked, []) == alone


def test_what_ends_a_reply(model):
    free = Request([30, 31, 32], 4, temperature=1.0, top_logprobs=2)
    (whole,) = replies(model, [free], [])
    asked = [free, replace(free, is_answered=lambda ids: len(ids) == 2)]
    ended, answered = generate(model, asked, [whole[2], 10**6])
    assert (ended.ids, ended.finished, ended.top_ids.shape) == (whole[:3], True, (3, 2))
    assert (answered.ids, answered.finished) == (whole[:2], True)
    empty, forced = replies(model, [free, replace(free, may_be_empty=False)], whole[:1])
    assert empty == whole[:1] != forced[:1]
    assert generate(model, [], []) == []
    with pytest.raises(ValueError, match="needs a prompt"):
        generate(model, [Request([], 3)], [])


def test_shared_tokens_are_read_once_and_rows_are_refilled(model, monkeypatch):
    monkeypatch.setattr(generation, "CPU_ROWS", 4)
    monkeypatch.setattr(generation, "model_workers", lambda _: 1)
    passage, read, steps, step = list(range(20, 84)), [], [], Decoder.step
    asked = [Request([*passage, 100 + n, 7], 2 if n else 12) for n in range(13)]
    table = model.get_input_embeddings()
    table.register_forward_hook(lambda _, ids, __: read.append(ids[0].numel()))
    with progress("Studying") as task:
        monkeypatch.setattr(Decoder, "step", lambda self: steps.append(task.note) or step(self))
        generate(model, asked, [])
    assert sum(read) == len(passage) + sum(1 + request.max_tokens for request in asked)
    assert len(steps) == 12 and steps[-1] == "12 of this batch's 13 replies written"


def test_a_prefix_is_stored_apart_only_if_enough_prompts_have_it():
    system, common, rare = (1,) * 40, (2,) * 30, (3,) * 30
    prompts = [(*system, *common, n) for n in range(8)] + [(*system, *rare, n) for n in range(7)]
    lengths = map(len, shared_prefixes([*prompts, (4,) * 99, *[(5,) * 160] * 3]))
    assert list(lengths) == [64] * 8 + [32] * 7 + [0] + [128] * 3


def test_a_tree_holds_a_common_beginning_once():
    tree = Tree([(5, 6, 7), (5, 6, 8), (9,)])
    assert (tree.ids, tree.depths) == ([5, 6, 7, 8, 9], [0, 1, 2, 2, 0])
    assert tree.visible()[3].tolist() == [True, True, False, True, False]


def test_a_prefix_with_far_more_prompts_than_the_others_takes_several_slots(model, monkeypatch):
    monkeypatch.setattr(generation, "model_workers", lambda _: 1)
    counts = {20: 12, 200: 3, 400: 3, 600: 3}
    prompts = [[*range(n, n + 130), 10 + k] for n, count in counts.items() for k in range(count)]
    asked = [Request(ids, 2, 1.0, n) for n, ids in enumerate(prompts)]
    assert Job(model, asked, []).lengths(range(len(asked))).members(len(asked)) < 12
    assert replies(model, asked, [])[9:13] == [replies(model, [r], [])[0] for r in asked[9:13]]


def test_a_wrong_attention_kernel_is_replaced(model, monkeypatch, capsys):
    asked, fused = requests(temperature=1.0), attention_kernels.fused
    expected = replies(model, asked, [])
    monkeypatch.setattr(attention_kernels, "fused", lambda *a: (fused(*a)[0], 2 * fused(*a)[1]))
    unchecked = cache(attention_kernels.checked_kernel.__wrapped__)
    monkeypatch.setattr(attention_kernels, "checked_kernel", unchecked)
    assert replies(model, asked, []) == expected
    assert "fused attention in generation differs" in capsys.readouterr().err


def test_a_teacher_answers_a_chat_prompt_up_to_its_end_token(tiny_base):
    values = "Mills", "The mill grinds rye.", "Rewrite it.", ""
    whole, short = (Prompt("rewrite", values, 0, 0, n, file=WRITTEN_PROMPTS) for n in (40, 1))
    ended, cut = LocalTeacher(tiny_base, CPU).generate([whole, short])
    assert ended == GREETING and not isinstance(ended, CutOff)
    assert GREETING.startswith(cut) and isinstance(cut, CutOff)
