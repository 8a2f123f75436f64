"""Counting the words and phrases of a list in a text, quickly."""

import string
from collections import Counter, defaultdict
from collections.abc import Iterable

_ALPHANUMERIC = (string.ascii_letters + string.digits).encode()
_TO_WORDS = bytes(byte if byte in _ALPHANUMERIC else 32 for byte in range(256)).lower()


class EnglishTerms:
    """Terms in ASCII letters. Case, punctuation and a plural "s" are ignored."""

    def __init__(self, terms: Iterable[str]) -> None:
        self._words: dict[bytes, str] = {}
        self._phrases: dict[bytes, list[tuple[frozenset[bytes], bytes, str]]] = defaultdict(list)
        for term in terms:
            for spelling in (term.encode(), term.encode() + b"s"):
                words = spelling.split()
                if len(words) == 1:
                    self._words[spelling] = term
                else:
                    # The longest word is the rarest, as a rule, so few phrases are looked for.
                    entry = (frozenset(words), b" %b " % spelling, term)
                    self._phrases[max(words, key=len)].append(entry)
        self._vocabulary = frozenset(self._words.keys() | self._phrases.keys())

    def count(self, text: str) -> Counter[str]:
        words = text.encode("ascii", "replace").translate(_TO_WORDS).split()
        present = set(words)
        joined = b" %b " % b" ".join(words)
        counts: Counter[str] = Counter()
        for word in present & self._vocabulary:
            if word in self._words:
                counts[self._words[word]] += joined.count(b" %b " % word)
            for parts, phrase, term in self._phrases.get(word, ()):
                if parts <= present and (found := joined.count(phrase)):
                    counts[term] += found
        return counts
