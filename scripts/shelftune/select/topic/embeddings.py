"""Sentence embeddings from a small model, remembered so that each text is embedded once."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shelftune.compute.encoders import MAX_TOKENS, SentenceEncoder
from shelftune.files import digest, remove
from shelftune.folders import STORE
from shelftune.progress import advance

SAVE_EVERY = 64
KEY = "select.embedding_model"


class Embedder:
    """torch is imported, and the model loaded, only when a text is not in the cache."""

    def __init__(self, model: str) -> None:
        self._encoder = SentenceEncoder(model, KEY)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector for each text."""
        cache = STORE / "embeddings" / f"{digest(self._encoder.name, MAX_TOKENS)}.sqlite"
        cache.parent.mkdir(parents=True, exist_ok=True)
        try:
            vectors = self._through_cache(texts, cache)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                raise
            remove(cache)  # It is damaged, and holds nothing that cannot be made again.
            vectors = self._through_cache(texts, cache)
        return np.array([np.frombuffer(vector, np.float16) for vector in vectors], np.float32)

    def _through_cache(self, texts: Sequence[str], cache: Path) -> list[bytes]:
        vectors = []
        with closing(sqlite3.connect(cache)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS vectors (text PRIMARY KEY, vector)")
            for count, text in enumerate(texts, 1):
                key = digest(text)
                found = store.execute("SELECT vector FROM vectors WHERE text = ?", [key]).fetchone()
                vectors.append(found[0] if found else self._vector(text))
                if not found:
                    store.execute("INSERT INTO vectors VALUES (?, ?)", [key, vectors[-1]])
                if count % SAVE_EVERY == 0:
                    store.commit()
                advance(len(text))
            store.commit()
        return vectors

    def _vector(self, text: str) -> bytes:
        return self._encoder.vector(text).tobytes()
