"""What study's fingerprint and cache are keyed by. The Snakefile can import this without torch."""

from functools import cache
from pathlib import Path

from shelftune.folders import STORE
from shelftune.runtime.digests import parsed_fingerprint
from shelftune.runtime.files import digest

RECIPE_VERSION = 1
"""Raise this only when a change to study's code is worth every user studying and training again."""
RETIRED_PROMPTS = "study/passage_prompts.yaml"
WRITTEN_PROMPTS = "study/written_prompts.yaml"
JUDGE_PROMPT = "study/judge_prompt.yaml"
LANGUAGES = "study/languages.yaml"
DATA_FILES = ("study/prompts.yaml", "study/words.yaml", "study/requests.yaml", RETIRED_PROMPTS)
WRITTEN_FILES = (WRITTEN_PROMPTS, JUDGE_PROMPT, LANGUAGES, "study/written_patterns.yaml")
"""These count only for a teacher that writes its own answers."""
CACHE = STORE / "study"


def cache_path(*made_from: object) -> Path:
    key = digest(*made_from)
    return CACHE / key[:2] / f"{key}.json"


@cache
def words_key() -> tuple[str, ...]:
    """The word lists' part of a cache key. Stored keys leave out the original lists' digest."""
    found = parsed_fingerprint("study/words.yaml")
    return () if found == "3472f2230c9a2572" else (found,)
