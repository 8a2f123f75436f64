"""What needs a real sshd, and no build."""

import os
import shutil
import sys

import pytest
import yaml

from servers import sshd
from shelftune.cli import doctor
from shelftune.cli.entry import main
from shelftune.config.model import Ssh
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.workflow.remote.link import Link
from shelftune.workflow.remote.ready import check_ollama_from_box

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with sshd(folder := tmp_path_factory.mktemp("box")) as (_, keys):
        yield folder, keys | {"folder": "~/worker"}


def test_an_rsync_like_a_macs_reaches_a_folder_with_any_name(box, tmp_path, monkeypatch):
    """It lacks --protect-args, and leaves paths to the login shell, as --old-args does."""
    (old := tmp_path / "rsync").write_text(
        '#!/bin/sh\ncase " $* " in *" --protect-args "* | *" -s "*) exit 1;; esac\n'
        f'RSYNC_OLD_ARGS=2 exec {shutil.which("rsync")} "$@"\n'
    )
    old.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    folder, keys = box
    link, name = Link(Ssh(**keys)), "it's [our] $(echo folder)"
    there = link.absolute(f"~/{name}") / "file"
    link.send(old, there)
    link.fetch(there, tmp_path / "back")
    assert (folder / name / "file").read_text() == old.read_text()
    assert (tmp_path / "back/file").read_text() == old.read_text()


@pytest.mark.parametrize("python", [None, sys.executable], ids=["not set up", "with torch"])
def test_doctor_fails_a_gpu_preset_on_a_box_with_no_card(
    box, tmp_path, monkeypatch, capsys, python
):
    if shutil.which("nvidia-smi") or shutil.which("rocm_agent_enumerator"):
        pytest.skip("This machine may have a card.")
    config = {"preset": "gpt-oss-20b", "ssh": box[1] | {"python": python}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(doctor, "CHECKS", {"GPU": doctor.CHECKS["GPU"]})
    assert main(["doctor"]) == 1
    assert "@127.0.0.1: there is no GPU" in capsys.readouterr().out


def test_an_ollama_that_the_box_cannot_reach_is_found_first(box, closed_url):
    with pytest.raises(UserError, match=r"does not reach Ollama.*`ssh\.ollama`"):
        check_ollama_from_box(Config(ssh=box[1], ollama={"host": closed_url}))


def test_run_takes_the_ssh_profile_from_the_host(box, tmp_path, monkeypatch):
    commands = []
    monkeypatch.setattr(os, "execv", lambda _, command: commands.append(command))
    for config, flags in (({}, []), ({"ssh": box[1]}, []), ({"ssh": box[1]}, ["-e", "local"])):
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
        main(["run", "-n", "-d", str(tmp_path), *flags])
    assert [command[-1].endswith("profiles/ssh") for command in commands] == [False, True, False]
