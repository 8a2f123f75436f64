"""Sentence embeddings from a small model, remembered so that each text is embedded once."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shelftune.errors import UserError
from shelftune.files import digest, remove
from shelftune.folders import STORE
from shelftune.progress import progress

MAX_TOKENS = 256
"""What the default model was trained on. The start of a longer text stands for the whole."""
SAVE_EVERY = 64
KEY = "select.embedding_model"
NEEDED_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
MODEL_FILES = [*NEEDED_FILES, "special_tokens_map.json", "vocab.txt"]


class Embedder:
    """torch is imported, and the model loaded, only when a text is not in the cache."""

    def __init__(self, model: str) -> None:
        folder = Path(model).expanduser()
        self._name = str(folder) if folder.is_dir() else model

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector for each text."""
        cache = STORE / "embeddings" / f"{digest(self._name, MAX_TOKENS)}.sqlite"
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
        with (
            closing(sqlite3.connect(cache)) as store,
            progress("Reading a book for the topic", len(texts), "texts") as task,
        ):
            store.execute("CREATE TABLE IF NOT EXISTS vectors (text PRIMARY KEY, vector)")
            for count, text in enumerate(texts, 1):
                key = digest(text)
                found = store.execute("SELECT vector FROM vectors WHERE text = ?", [key]).fetchone()
                vectors.append(found[0] if found else self._vector(text))
                if not found:
                    store.execute("INSERT INTO vectors VALUES (?, ?)", [key, vectors[-1]])
                if count % SAVE_EVERY == 0:
                    store.commit()
                task.advance()
            store.commit()
        return vectors

    def _vector(self, text: str) -> bytes:
        """One text at a time: in a batch, the others' padding would change its last digits."""
        import torch

        tokenizer, model = self._loaded
        tokens = tokenizer(text, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
        with torch.inference_mode():
            mean = model(**tokens).last_hidden_state[0].mean(dim=0)
            return torch.nn.functional.normalize(mean, dim=0).half().numpy().tobytes()

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        folder = self._folder()
        with progress(f"Loading {self._name}"):
            from transformers import AutoModel, AutoTokenizer
            from transformers.utils import logging

            logging.set_verbosity_error()
            logging.disable_progress_bar()
            try:
                tokenizer = AutoTokenizer.from_pretrained(folder)
                return tokenizer, AutoModel.from_pretrained(folder, dtype="float32").eval()
            except (OSError, ValueError) as error:
                cause = str(error).strip().splitlines()[0].rstrip(".")
                raise UserError(
                    f"`{KEY}` is {self._name}, which could not be loaded ({cause}). "
                    "Name a sentence-transformers model that has safetensors weights."
                ) from error

    def _folder(self) -> Path:
        """The network is used only while the model is not on this machine."""
        from shelftune import hub

        if Path(self._name).is_dir():
            return Path(self._name)
        cached = hub.cached_snapshot(self._name, None, MODEL_FILES)
        if cached and all((cached / name).exists() for name in NEEDED_FILES):
            return cached
        return hub.download_snapshot(self._name, None, MODEL_FILES, KEY)
