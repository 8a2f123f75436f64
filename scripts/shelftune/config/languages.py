"""The programming languages that are read, by suffix."""

from pathlib import Path

LANGUAGES = {
    suffix: language
    for language, *suffixes in map(
        str.split, Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines()
    )
    if language != "#"
    for suffix in suffixes
}


def language_of(name: str) -> str | None:
    return LANGUAGES.get(name[name.rfind(".") :].lower())
