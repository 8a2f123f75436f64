"""The files of the last model that passed its checks.

Snakemake deletes a result before it makes the next. These hard links cost no disk until then, and
keep the files if that build fails.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

from shelftune.folders import STORE
from shelftune.runtime.files import link_or_copy, replacing

VERIFIED = STORE / "verified"


def keep_verified(results: Sequence[Path]) -> None:
    with replacing(VERIFIED) as scratch:
        scratch.mkdir()
        for path in results:
            if path.is_dir():
                shutil.copytree(path, scratch / path.name, copy_function=link_or_copy)
            else:
                link_or_copy(path, scratch / path.name)
