"""Generation on a GPU: its replies, its memory and its CUDA graphs."""

from dataclasses import replace
from itertools import count, pairwise

import pytest
import torch

from gpu_runs import CPU, added_peak, prompts
from shelftune.compute import generation, mxfp4_products
from shelftune.compute.decoders import Decoder
from shelftune.compute.device import Device
from shelftune.compute.generation import Request, generate
from shelftune.compute.graphs import as_graphs
from shelftune.compute.model import load_model, memory_advice
from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.study.teachers.local import LocalTeacher

pytestmark = pytest.mark.usefixtures("unchecked_kernel")


@pytest.fixture
def exact(gpu):
    """In 16 bits, rounding would change what is drawn."""
    return replace(gpu, dtype=torch.float32)


@pytest.mark.parametrize("kind", ["qwen3", "gpt-oss", "qwen3.5"])
def test_the_teacher_writes_what_it_writes_on_a_cpu(exact, base_of, kind, monkeypatch):
    """Here it reads the queries one at a time, and on the CPU together."""
    asked = prompts(7) + prompts(1, words=9, max_tokens=5)
    expected = LocalTeacher(base_of(kind), CPU).generate(asked)
    monkeypatch.setattr("shelftune.compute.decoders.PREFILL_TOKENS", 50)
    assert all(expected) and LocalTeacher(base_of(kind), exact).generate(asked) == expected


@pytest.mark.parametrize("counted", [True, False])
def test_a_small_card_loses_no_reply(exact, simulated, base_of, monkeypatch, capsys, counted):
    """A batch is sized to the free memory. If that is misjudged, the batch shrinks."""
    monkeypatch.setattr(generation, "GRAPH_STEPS", 1000)
    model = load_model(base_of("qwen3"), exact)
    asked = [Request([30, n], 300, 1.0, n, lambda ids: len(ids) == 3) for n in range(9)]

    def written():
        return [tuple(reply.ids) for reply in generate(model, asked, [])]

    expected = written()
    assert len(set(expected)) == len(asked)
    needed = added_peak(exact, written)
    simulated.capacity = simulated.held + needed // 2
    if not counted:
        monkeypatch.setattr(Device, "free_bytes", lambda _: 1 << 40)
    assert written() == expected
    assert ("ran out of memory" in capsys.readouterr().err) != counted

    simulated.capacity = simulated.held + needed // 100
    advice = memory_advice(base_of("qwen3"), Train())
    with pytest.raises(UserError, match="even with the smallest batch"), advice:
        written()


def test_planted_tokens_on_the_host_fail_here_and_not_on_a_cpu(gpu, base_of, monkeypatch):
    monkeypatch.setattr(Device, "put", lambda _, values: torch.as_tensor(values))
    assert all(LocalTeacher(base_of("qwen3"), CPU).generate(prompts(1)))
    with pytest.raises(RuntimeError, match="same device"):
        LocalTeacher(base_of("qwen3"), gpu).generate(prompts(1))


def passage_requests():
    """Two prefixes that reach past a window of 32, and more prompts than there are rows."""
    prompts = [
        [*range(start, start + 40), *[100 + n] * (n % 3)] for start in (20, 200) for n in range(8)
    ]
    return [Request(ids, 1 + n % 4, 1.0, n, top_logprobs=2) for n, ids in enumerate(prompts)]


def replies(model):
    return [reply.ids for reply in generate(model, passage_requests(), [])]


@pytest.fixture
def with_graphs(monkeypatch):
    monkeypatch.setattr(generation, "GRAPH_STEPS", 0)
    monkeypatch.setattr(generation, "GPU_ROWS", 6)


@pytest.mark.usefixtures("with_graphs")
@pytest.mark.parametrize("kind", ["qwen3", "gemma4", "qwen3.5"])
def test_graphs_write_what_a_cpu_writes(exact, base_of, kind, monkeypatch, capsys):
    shapes, replay = [], Decoder.replay
    monkeypatch.setattr(Decoder, "replay", lambda *a: shapes.append(a[1]) or replay(*a))
    assert replies(load_model(base_of(kind), exact)) == replies(load_model(base_of(kind), CPU))
    assert "Warning" not in capsys.readouterr().err
    assert len(set(shapes[5:])) > 1, "After the check of five shapes, the steps use several."


@pytest.mark.usefixtures("with_graphs")
def test_gpt_oss_can_be_captured(gpu, base_of, simulated, monkeypatch, capsys):
    """Its embeddings are on the host, and its experts are a Triton kernel."""
    model = load_model(base_of("gpt-oss"), gpu)
    monkeypatch.setattr(
        mxfp4_products,
        "launch",
        lambda rows, _, scales, *__: rows[:, :1].repeat(1, scales.shape[1]),
    )
    assert len(replies(model)) == 16 and "Warning" not in capsys.readouterr().err


@pytest.mark.usefixtures("with_graphs")
@pytest.mark.parametrize("fault", ["waits", "ignores its inputs"])
def test_a_step_that_is_no_good_as_a_graph_runs_plainly(exact, base_of, monkeypatch, capsys, fault):
    model = load_model(base_of("qwen3"), exact)
    if fault == "waits":
        model.lm_head.register_forward_hook(lambda *a: a[2] + 0 * a[2].sum().item())
    else:
        monkeypatch.setattr(Decoder, "replay", lambda self, *_: self._logits)
    assert replies(model) == replies(model) == replies(load_model(base_of("qwen3"), CPU))
    assert capsys.readouterr().err.count("Continuing with the plain step") == 1


def test_a_rejected_capture_leaves_the_allocator_usable(gpu, simulated):
    """The work waits only in its third run, so that the warm-up does not find it out."""
    ones, runs = gpu.put(torch.ones(2)), count()
    with pytest.raises(RuntimeError, match="capturing"):
        as_graphs(gpu, [lambda: next(runs) == 2 and ones.sum().item()])
    simulated.empty_cache()


@pytest.mark.usefixtures("with_graphs")
@pytest.mark.parametrize("during", ["the capture", "a step"])
def test_running_out_of_memory_keeps_the_graphs_and_the_replies(
    exact, base_of, monkeypatch, capsys, during
):
    owner, name, call = (generation, "sample", 2) if during == "a step" else (Decoder, "replay", 0)
    plain, calls = getattr(owner, name), count()

    def runs_out_once(*arguments):
        if next(calls) == call:
            raise torch.OutOfMemoryError
        return plain(*arguments)

    expected = replies(load_model(base_of("qwen3"), CPU))
    monkeypatch.setattr(owner, name, runs_out_once)
    assert replies(load_model(base_of("qwen3"), exact)) == expected
    said = capsys.readouterr().err
    assert "Continuing with 4." in said and "Warning" not in said


@pytest.mark.parametrize("kind", ["gemma3", "qwen3.5"])
def test_a_reply_that_outgrows_the_first_batch_ends_in_the_second(
    exact, base_of, kind, monkeypatch
):
    asked = passage_requests()[2:8]
    expected = generate(load_model(base_of(kind), CPU), asked, [])
    monkeypatch.setattr(generation, "GPU_REPLY", 2)
    found = generate(load_model(base_of(kind), exact), asked, [])
    assert [reply.top_ids.tolist() for reply in found] == [e.top_ids.tolist() for e in expected]
    assert [reply.ids for reply in found] == [reply.ids for reply in expected]


@pytest.mark.usefixtures("with_graphs")
def test_the_host_waits_once_a_step_however_many_rows(exact, simulated, base_of, monkeypatch):
    model, counts, step = load_model(base_of("qwen3"), exact), [], Decoder.step
    monkeypatch.setattr(Decoder, "step", lambda s: counts.append(simulated.counts.syncs) or step(s))
    replies(model)
    assert {after - before for before, after in pairwise(counts)} == {1}
