"""The search and topic models, loaded by sentence-transformers.

That library takes seconds to import, so it is imported when a model is first used.
"""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shelftune.errors import UserError
from shelftune.runtime.progress import progress

MODEL_FILES = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]
MEAN_POOLED = "sentence-transformers/all-MiniLM-L6-v2"
"""Earlier releases mean-pooled 256 tokens with any model. For this one that is correct, so the
vectors that they stored and the files that they downloaded are still good."""
MEAN_POOLED_TOKENS = 256
MEAN_POOLED_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


class Encoder:
    kind: str
    """The class in sentence_transformers."""
    key: str
    """The config key that names the model, for errors."""

    def __init__(self, model: str) -> None:
        folder = Path(model).expanduser()
        self.name = str(folder) if folder.is_dir() else model

    def fetch(self) -> Path:
        """Return the model's folder. The network is used only if the model is not cached."""
        if Path(self.name).is_dir():
            return Path(self.name)
        from shelftune.models import hub

        needed = MEAN_POOLED_FILES if self.name == MEAN_POOLED else MODEL_FILES
        cached = hub.cached_snapshot(self.name, None, needed)
        if cached and any(cached.rglob("*.safetensors")):
            return cached
        return hub.download_snapshot(self.name, None, MODEL_FILES, self.key)

    def load(self, device: str = "cpu", dtype: str = "float32") -> Any:
        folder = self.fetch()
        with progress(f"Loading {self.name}"):
            import sentence_transformers
            import transformers

            transformers.logging.set_verbosity_error()
            transformers.logging.disable_progress_bar()
            load = getattr(sentence_transformers, self.kind)
            weights = {"dtype": dtype}
            try:
                return load(str(folder), device=device, local_files_only=True, model_kwargs=weights)
            except (OSError, ValueError) as error:
                cause = str(error).strip().splitlines()[0].rstrip(".")
                raise self.unusable(f"could not be loaded ({cause})") from error

    def unusable(self, cause: str) -> UserError:
        return UserError(
            f"`{self.key}` is {self.name}, which {cause}. "
            f"Name a {self.kind} model that has safetensors weights."
        )


class SentenceEncoder(Encoder):
    """The topic's model. Its scores decide what is trained, so they must repeat exactly."""

    kind, key = "SentenceTransformer", "select.embedding_model"

    @cached_property
    def _model(self) -> Any:
        return self.load()

    def vector(self, text: str, is_query: bool = False) -> NDArray[np.float16]:
        """A unit vector. Texts go one at a time: a batch's padding would change the last digits."""
        if self.name == MEAN_POOLED:
            self._model.max_seq_length = MEAN_POOLED_TOKENS
        encode = self._model.encode_query if is_query else self._model.encode_document
        vector = encode(text, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vector, np.float16)
