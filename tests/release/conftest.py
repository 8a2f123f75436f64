import subprocess

import pytest

from servers import require
from shelftune.folders import BUNDLE
from workdir import Installed

RELEASE = "1a2c15b"


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The first release, whole."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=BUNDLE, capture_output=True)
    require(archive.returncode == 0, f"a clone that has commit {RELEASE}")
    subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
    return Installed(folder)
