import os

import pytest

from shelftune.cli.entry import main
from shelftune.compute.hardware import suggestion
from shelftune.compute.hardware.size import GIB


@pytest.mark.parametrize(
    ("card_mib", "ram_gib", "best"),
    [
        (24_564, 32, "qwen3.5-27b"),
        (16_311, 32, "qwen3.5-9b"),
        (8_188, 16, "qwen3.5-4b"),
        (4_096, 16, "smollm2-1.7b"),
        (2_048, 16, "small"),
        (0, 16, "smollm2-1.7b"),
        (0, 8, "small"),
    ],
)
def test_the_best_preset_is_the_largest_that_fits(card_mib, ram_gib, best):
    assert suggestion.best_preset(card_mib << 20, ram_gib * GIB) == best


@pytest.mark.parametrize("maker", ["NVIDIA", "AMD"])
def test_init_suggests_it_and_leaves_the_choice(maker, tmp_path, monkeypatch, capsys):
    program = tmp_path / "nvidia-smi"
    program.write_text("#!/bin/sh\n" + ("echo 4096; echo 16311" if maker == "NVIDIA" else "exit 9"))
    program.chmod(0o755)
    (device := tmp_path / "card1/device").mkdir(parents=True)
    (device / "mem_info_vram_total").write_text(f"{16 * GIB if maker == 'AMD' else GIB}\n")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(suggestion, "DRM", tmp_path)
    assert main(["init", str(tmp_path / "new")]) == 0
    said = "".join(capsys.readouterr())
    assert "set `preset: qwen3.5-9b`" in said and "each doubling" in said and "smollm3-3b" in said
    assert "preset: small" in (tmp_path / "new/config.yaml").read_text()
    assert main(["init", str(tmp_path / "other"), "--preset", "small"]) == 0
    assert "qwen" not in "".join(capsys.readouterr())
