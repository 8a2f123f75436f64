"""These tests run on the simulated GPU, or under `make test-gpu` on a real one."""

import os
from functools import cache

import pytest
import torch

from shelftune.compute.checks import Swap
from shelftune.compute.device import Device, choose_kind

ON_CARD = os.environ.get("TEST_GPU") == "card"

if not ON_CARD:
    import simulated_gpu


def pytest_report_header():
    return f"device: {'a real card' if ON_CARD else 'simulated'}"


def pytest_sessionstart():
    if ON_CARD and not torch.cuda.is_available():
        pytest.exit("torch finds no GPU. See docs/install.md, or run: make test-gpu GPU=simulated")


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHELFTUNE_CACHE", str(tmp_path / "cache"))
    if not ON_CARD:
        monkeypatch.setattr(Device, "flops", lambda _: 1e13)


@pytest.fixture
def gpu():
    if not ON_CARD:
        return Device(simulated_gpu.NAME, torch.bfloat16)
    has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    return Device(choose_kind("auto"), torch.bfloat16 if has_bfloat16 else torch.float16)


@pytest.fixture
def simulated(monkeypatch):
    """The simulated card, whose `capacity` a test may lower."""
    if ON_CARD:
        pytest.skip("It needs the simulated GPU's counts.")
    monkeypatch.setattr(simulated_gpu.card, "capacity", simulated_gpu.card.capacity)
    return simulated_gpu.card


@pytest.fixture
def unchecked_kernel(monkeypatch):
    """Skips the comparison at start-up, which has tests of its own and is slow to interpret."""
    monkeypatch.setattr("shelftune.compute.gpt_oss.kernel_error", lambda *_: 0.0)


@pytest.fixture
def small_packs(monkeypatch):
    monkeypatch.setattr("shelftune.train.batch_plan.SIZE_MULTIPLE", 16)
    monkeypatch.setattr("shelftune.train.gpu_step.CHECKED_TOKENS", 16)


@pytest.fixture
def unfused(monkeypatch):
    """Leaves out the fused kernels, which have tests of their own and are slow to interpret."""
    if not ON_CARD:
        monkeypatch.setattr("shelftune.train.gpu_step.fused_kernels", _only_the_last_norm)


def _only_the_last_norm(model):
    norm = model.get_decoder().norm
    return [Swap(norm, "forward", norm.forward)]


@pytest.fixture(scope="session")
def base_of(tmp_path_factory):
    from tiny_base import make_base

    @cache
    def made(kind, **shape):
        return make_base(tmp_path_factory.mktemp(kind), kind, greets=False, offline=True, **shape)

    return made
