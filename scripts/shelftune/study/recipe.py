"""What shapes the study rows. It is apart so that the Snakefile can read it without torch."""

from shelftune.digests import parsed_fingerprint

RECIPE_VERSION = 1
"""Raise it only when a change to study's code is worth every user's studying and training again."""
DATA_FILES = ("study/prompts.yaml", "study/words.yaml")


def study_data() -> dict[str, str]:
    return {name: parsed_fingerprint(name) for name in DATA_FILES}
