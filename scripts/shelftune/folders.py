"""Where shelftune keeps things. Relative paths are relative to the working folder."""

import os
from pathlib import Path

import platformdirs

__all__ = ["BUNDLE"]

_PACKAGE = Path(__file__).resolve().parent
BUNDLE = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parents[1]
"""The folder that holds the Snakefile, presets, pinned environments and the sample.

A wheel carries them inside the package.
"""

STORE = Path(".shelftune")
"""One working folder's caches and checkpoints, kept out of Snakemake's sight."""
BUILD_LOCK = STORE / "build.lock"
BUILD_FILE = STORE / "build.json"
"""The resolved config of the running build, and how the user called it."""
PLAN_FILE = STORE / "plan.json"
"""The stale stages, as the last dry run found them."""


def user_cache() -> Path:
    """What all of a user's working folders share, such as fetched programs."""
    return Path(os.environ.get("SHELFTUNE_CACHE") or platformdirs.user_cache_dir("shelftune"))
