"""The teacher, and the base's answers to general questions."""

from dataclasses import replace

import pytest
import torch

from gpu_runs import CPU, added_peak, prompts
from shelftune.compute.device import Device
from shelftune.compute.model import memory_advice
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
    teacher, asked = LocalTeacher(base_of("qwen3"), exact), prompts(7)
    expected = teacher.generate(asked)
    assert len(set(expected)) == len(asked)
    needed = added_peak(exact, lambda: teacher.generate(asked))
    simulated.capacity = simulated.held + needed // 2
    if not counted:
        monkeypatch.setattr(Device, "free_bytes", lambda _: 1 << 40)
    assert teacher.generate(asked) == expected
    assert ("ran out of memory" in capsys.readouterr().err) != counted

    simulated.capacity = simulated.held + needed // 100
    advice = memory_advice(base_of("qwen3"), Train())
    with pytest.raises(UserError, match="even with the smallest batch"), advice:
        teacher.generate(asked)


def test_planted_tokens_on_the_host_fail_here_and_not_on_a_cpu(gpu, base_of, monkeypatch):
    monkeypatch.setattr(Device, "put", lambda _, values: torch.as_tensor(values))
    assert all(LocalTeacher(base_of("qwen3"), CPU).generate(prompts(1)))
    with pytest.raises(RuntimeError, match="same device"):
        LocalTeacher(base_of("qwen3"), gpu).generate(prompts(1))
