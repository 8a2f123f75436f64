import functools
import subprocess

import pytest

from servers import require
from shelftune.folders import BUNDLE
from workdir import Installed


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """A release, whole, by its commit."""

    @functools.cache
    def unpack(commit):
        folder = tmp_path_factory.mktemp("release")
        archive = subprocess.run(["git", "archive", commit], cwd=BUNDLE, capture_output=True)
        require(archive.returncode == 0, f"a clone that has commit {commit}")
        subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
        return Installed(folder)

    return unpack


@pytest.fixture(params=["1a2c15b", "3ae4cbc"])
def release(request, released):
    return released(request.param)
