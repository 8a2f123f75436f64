"""No card is at hand, so scripts stand in for the drivers' own commands."""

import os
import shutil
import subprocess
import sys

import pytest
import torch

from shelftune.cli.entry import main
from shelftune.errors import UserError
from shelftune.folders import BUNDLE
from shelftune.runtime import driver, programs

# Where torch 2.13.0 is published. The table in driver.py must be read again for another version.
PUBLISHED = {"", "cu126", "cu129", "cu130", "cu132", "rocm7.2", "cpu"}


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Call it with what nvidia-smi lists, and what ROCm does."""

    def has(nvidia="", amd=""):
        script(tmp_path / "bin/nvidia-smi", f"echo '{nvidia}'")
        script(tmp_path / "bin/rocm_agent_enumerator", f"echo 'gfx000\n{amd}'")

    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    has()
    return has


@pytest.mark.parametrize(
    ("nvidia", "amd", "index"),
    [
        ("RTX 5060 Ti, 580.95.05, 12.0", "", ""),
        ("RTX 5060 Ti, 575.64, 12.0", "", "cu129"),
        ("RTX 4090, 550.144.03, 8.9", "", "cu126"),
        ("A100, 535.183.01, 8.0", "", "cu126"),
        ("GTX 1080 Ti, 580.95.05, 6.1", "", "cu126"),
        ("RTX 3090, 590.48, 8.6\nTesla P40, 590.48, 6.1", "", "cu126"),
        ("", "gfx1100", "rocm7.2"),
        ("", "", ""),
    ],
)
def test_each_common_driver_gets_a_torch_that_exists(machine, nvidia, amd, index):
    machine(nvidia, amd)
    assert "\ntorch==2.13.0\n" in (BUNDLE / "envs/python.txt").read_text() and index in PUBLISHED
    assert driver.torch_index() == (index and f"https://download.pytorch.org/whl/{index}")


@pytest.mark.parametrize(
    ("card", "named", "flags"),
    [
        ("RTX 5060 Ti, 575.64, 12.0", "", f"--index-url={driver.INDEXES}cu129 torch==2.13.0"),
        ("", "", "-c envs/python.txt torch==2.13.0"),
        ("T4, 470.82, 7.5", "cpu", f"--force-reinstall --index-url={driver.INDEXES}cpu torch"),
        ("T4, 470.82, 7.5", "", None),
    ],
)
def test_make_installs_that_one_or_the_one_named(machine, tmp_path, card, named, flags):
    """pip only records its arguments."""
    machine(card)
    for name in ("Makefile", "pyproject.toml", "envs", "scripts"):
        (tmp_path / name).symlink_to(BUNDLE / name)
    recorder = f'[ "$2" = pip ] && echo "$*" >> asked || exec {sys.executable} "$@"'
    for name in ("python", "pip"):
        script(tmp_path / ".venv/bin" / name, recorder)
    command = ["make", "install", f"TORCH_INDEX={named}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    if flags:
        assert not done.returncode and flags in (tmp_path / "asked").read_text(), done.stderr
    else:
        assert done.returncode and "Upgrade the driver" in done.stderr


def test_the_box_installs_the_torch_for_its_own_driver(machine, tmp_path):
    machine("RTX 4090, 550.144.03, 8.9")
    shutil.copytree(BUNDLE / "envs", code := tmp_path / "code")
    (code / "shelftune").symlink_to(BUNDLE / "scripts/shelftune")
    script(tmp_path / "bin/python3", f'[ "$2" = venv ] || exec {sys.executable} "$@"')
    script(python := tmp_path / "venv/bin/python", f'echo "$*" >> {tmp_path}/asked')
    given = {"PYTHON": str(python), "MANAGED": "1", "CODE": str(code), "TORCH_INDEX": ""}
    subprocess.run(
        ["sh", code / "shelftune/workflow/remote/prepare.sh"], env=os.environ | given, check=True
    )
    first = (tmp_path / "asked").read_text().splitlines()[0]
    assert first.endswith(f"check --index-url {driver.INDEXES}cu126 torch==2.13.0")


@pytest.mark.parametrize(("card", "builds"), [("", ["cpu*"]), ("T4, 580, 7.5", ["cuda*", "cpu*"])])
def test_a_card_gets_ollamas_gpu_build_if_that_can_be_had(machine, monkeypatch, card, builds):
    def fetch(name, channels, specs):
        asked.append(specs[0].split()[-1])
        if "cuda" in name:
            raise UserError("No build suits this driver.")

    asked = []
    machine(card)
    monkeypatch.setattr(programs, "fetch_packages", fetch)
    programs.fetch_environment("ollama")
    assert asked == builds


def no_kernels(*_, **__):
    raise RuntimeError("CUDA error: no kernel image is available\nand more")


@pytest.mark.parametrize(
    ("card", "available", "said"),
    [
        ("", False, "there is no GPU"),
        ("RTX 5060 Ti, 575.64, 12.0", False, "does not find the card, RTX 5060 Ti"),
        ("RTX 5060 Ti, 575.64, 12.0", True, "no kernel image"),
    ],
)
def test_doctor_fails_a_gpu_preset_without_a_card_that_torch_can_use(
    machine, monkeypatch, capsys, tmp_path, card, available, said
):
    from shelftune.cli import doctor

    machine(card)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.yaml").write_text("preset: gpt-oss-20b")
    monkeypatch.setattr(doctor, "CHECKS", {"GPU": doctor.CHECKS["GPU"]})
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    monkeypatch.setattr(torch, "ones", no_kernels)
    assert main(["doctor"]) == 1
    assert said in capsys.readouterr().out.partition("FIX   GPU")[2]


def test_a_gpu_preset_takes_a_macs_gpu_and_never_the_cpu(monkeypatch, tmp_path):
    from shelftune.compute.device import choose_kind
    from shelftune.config.layers import load_config

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for preset in {path.stem for path in BUNDLE.glob("presets/*.yaml")} - {"small", "smollm2-1.7b"}:
        wanted = load_config({"preset": preset}).train.device
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
        assert choose_kind(wanted) == "mps"
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        with pytest.raises(UserError, match="finds only cpu"):
            choose_kind(wanted)
