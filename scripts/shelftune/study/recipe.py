"""What study's fingerprint and cache are keyed by. The Snakefile can import this without torch."""

from functools import cache
from pathlib import Path

from shelftune.config.study import METHODS
from shelftune.folders import STORE
from shelftune.runtime.digests import parsed_fingerprint
from shelftune.runtime.files import digest

RECIPE_VERSION = 1
"""Raise this only when a change to study's code is worth every user studying and training again."""
DATA_FILES = ("study/prompts.yaml", "study/words.yaml", "study/requests.yaml")
CACHE = STORE / "study"


def study_data() -> dict[str, str]:
    prompts = [method.prompts for method in METHODS.values() if method.prompts]
    return {name: parsed_fingerprint(name) for name in [*DATA_FILES, *prompts]}


def cache_path(*made_from: object) -> Path:
    key = digest(*made_from)
    return CACHE / key[:2] / f"{key}.json"


@cache
def words_key() -> tuple[str, ...]:
    """The word lists' part of a cache key. Stored keys leave out the original lists' digest."""
    found = parsed_fingerprint("study/words.yaml")
    return () if found == "3472f2230c9a2572" else (found,)
