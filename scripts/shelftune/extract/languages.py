"""The programming languages that are read, by suffix."""

from shelftune.extract.wordlists import wordlist

LANGUAGES = {
    suffix: language
    for language, *suffixes in map(str.split, wordlist("languages"))
    for suffix in suffixes
}


def language_of(name: str) -> str | None:
    return LANGUAGES.get(name[name.rfind(".") :].lower())
