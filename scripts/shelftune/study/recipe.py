"""What shapes the study rows. It is apart so that the Snakefile can read it without torch."""

from functools import cache

from shelftune.digests import parsed_fingerprint

RECIPE_VERSION = 1
"""Raise it only when a change to study's code is worth every user's studying and training again."""
DATA_FILES = ("study/prompts.yaml", "study/words.yaml")


def study_data() -> dict[str, str]:
    return {name: parsed_fingerprint(name) for name in DATA_FILES}


@cache
def words_key() -> tuple[str, ...]:
    """The word lists' part of a cache key. The first release's keys have none."""
    found = parsed_fingerprint("study/words.yaml")
    return () if found == "3472f2230c9a2572" else (found,)
