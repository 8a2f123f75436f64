"""What shapes the study rows. It is apart so that the Snakefile can read it without torch."""

from functools import cache

from shelftune.digests import parsed_fingerprint

RECIPE_VERSION = 1
"""Raise it only when a change to study's code is worth every user's studying and training again."""
DATA_FILES = ("study/prompts.yaml", "study/words.yaml")
PASSAGE_FILES = ("study/passage_prompts.yaml", "study/requests.yaml")
"""These shape every method but `sentences`."""


def study_data(by_passage: bool = False) -> dict[str, str]:
    return {name: parsed_fingerprint(name) for name in DATA_FILES + PASSAGE_FILES * by_passage}


@cache
def words_key() -> tuple[str, ...]:
    """The word lists' part of a cache key. The first release's keys have none."""
    found = parsed_fingerprint("study/words.yaml")
    return () if found == "3472f2230c9a2572" else (found,)
