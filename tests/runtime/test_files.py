from pathlib import Path

import pytest

from shelftune.errors import UserError
from shelftune.runtime.files import read_cached, read_json, recover, replacing, write_json


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    path = tmp_path / "kept"
    path.write_text("old")
    with pytest.raises(RuntimeError), replacing(path) as scratch:
        scratch.write_text("half")
        raise RuntimeError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_newer_and_damaged_files_are_errors_but_only_misses_in_a_cache(tmp_path):
    path = tmp_path / "state.json"
    write_json(path, {"a": 1}, version=2)
    assert read_json(path, version=2) == {"a": 1}
    with pytest.raises(UserError, match="newer shelftune"):
        read_json(path)
    path.write_text('{"format_ver')
    with pytest.raises(UserError, match="damaged"):
        read_json(path)
    assert read_cached(path) is None


@pytest.mark.parametrize("step", ["rename", "replace", "unlink"])
def test_a_kill_while_a_folder_is_replaced_leaves_the_old_one_or_the_new(
    tmp_path, monkeypatch, step
):
    def kill(*_, **__):
        raise KeyboardInterrupt

    (folder := tmp_path / "adapter").mkdir()
    (folder / "weights").write_text("old")
    with pytest.raises(KeyboardInterrupt), monkeypatch.context() as patch, replacing(folder) as new:
        new.mkdir()
        (new / "weights").write_text("new")
        patch.setattr(Path, step, kill)
    recover(folder)
    assert (folder / "weights").read_text() in ("old", "new")
