import pytest
import torch

from shelftune.compute.device import Device, choose_device
from shelftune.compute.estimate import guard_cpu
from shelftune.errors import UserError
from tiny_base import make_base


@pytest.mark.parametrize(
    ("hip", "has_bfloat16", "kind", "dtype"),
    [
        (None, True, "cuda", torch.bfloat16),
        (None, False, "cuda", torch.float16),
        ("7.1", True, "rocm", torch.bfloat16),
    ],
)
def test_a_gpu_gets_the_format_that_it_has(monkeypatch, tiny_base, hip, has_bfloat16, kind, dtype):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: has_bfloat16)
    monkeypatch.setattr(torch.version, "hip", hip)
    assert choose_device("auto", "auto", tiny_base) == Device(kind, dtype)


def test_a_cpu_uses_bfloat16_only_in_hardware_and_without_rounding(
    monkeypatch, tiny_base, tmp_path
):
    exact = make_base(tmp_path, greets=False, dtype=torch.float32)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    assert choose_device("cpu", "auto", tiny_base).dtype == torch.float32
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    assert choose_device("cpu", "auto", tiny_base).dtype == torch.bfloat16
    assert choose_device("cpu", "auto", exact).dtype == torch.float32


def test_a_named_device_that_is_absent_never_falls_to_the_cpu(monkeypatch, tiny_base):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(UserError, match=r"`train\.device` is cuda"):
        choose_device("cuda", "auto", tiny_base)


def test_only_a_long_unasked_cpu_run_is_stopped():
    cpu = Device("cpu", torch.float32)
    guard_cpu(3500, cpu, "auto")
    guard_cpu(10**6, cpu, "cpu")
    guard_cpu(10**6, Device("cuda", torch.bfloat16), "auto")
    with pytest.raises(UserError, match=r"2\.0 h on the CPU"):
        guard_cpu(7200, cpu, "auto")
