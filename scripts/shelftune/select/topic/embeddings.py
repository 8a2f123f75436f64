"""Sentence embeddings from a small model, cached so that each text is embedded once."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from shelftune.compute.encoders import MEAN_POOLED, MEAN_POOLED_TOKENS, SentenceEncoder
from shelftune.folders import STORE
from shelftune.runtime.files import digest, remove
from shelftune.runtime.progress import advance

SAVE_EVERY = 64


class Embedder:
    """torch is imported, and the model loaded, only when a text is not in the cache."""

    def __init__(self, model: str) -> None:
        self._encoder = SentenceEncoder(model)
        pooling = MEAN_POOLED_TOKENS if model == MEAN_POOLED else "own pooling"
        self._cache = STORE / "embeddings" / f"{digest(self._encoder.name, pooling)}.sqlite"

    def embed(self, texts: Sequence[str], is_query: bool = False) -> NDArray[np.float32]:
        """One unit vector for each text."""
        self._cache.parent.mkdir(parents=True, exist_ok=True)
        try:
            vectors = self._through_cache(texts, is_query)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                raise
            remove(self._cache)  # It is damaged, and everything in it can be computed again.
            vectors = self._through_cache(texts, is_query)
        return np.array([np.frombuffer(vector, np.float16) for vector in vectors], np.float32)

    def _through_cache(self, texts: Sequence[str], is_query: bool) -> list[bytes]:
        vectors = []
        with closing(sqlite3.connect(self._cache)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS vectors (text PRIMARY KEY, vector)")
            for count, text in enumerate(texts, 1):
                key = digest("query", text) if is_query else digest(text)
                found = store.execute("SELECT vector FROM vectors WHERE text = ?", [key]).fetchone()
                if not found:
                    found = [self._encoder.vector(text, is_query).tobytes()]
                    store.execute("INSERT INTO vectors VALUES (?, ?)", [key, *found])
                vectors += found
                if count % SAVE_EVERY == 0:
                    store.commit()
                advance(len(text))
            store.commit()
        return vectors
