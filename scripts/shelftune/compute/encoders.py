"""The search and topic models, run by sentence-transformers on the CPU.

That library takes seconds to import, so it is imported when a model is first used.
"""

from collections.abc import Sequence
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
PAIR_TOKENS = 384
PAIRS_AT_ONCE = 6


class _Encoder:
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

    @cached_property
    def _model(self) -> Any:
        folder = self.fetch()
        with progress(f"Loading {self.name}"):
            import sentence_transformers
            import transformers

            transformers.logging.set_verbosity_error()
            transformers.logging.disable_progress_bar()
            load = getattr(sentence_transformers, self.kind)
            weights = {"dtype": "float32"}
            try:
                return load(str(folder), device="cpu", local_files_only=True, model_kwargs=weights)
            except (OSError, ValueError) as error:
                cause = str(error).strip().splitlines()[0].rstrip(".")
                raise self._unusable(f"could not be loaded ({cause})") from error

    def _unusable(self, cause: str) -> UserError:
        return UserError(
            f"`{self.key}` is {self.name}, which {cause}. "
            f"Name a {self.kind} model that has safetensors weights."
        )


class SentenceEncoder(_Encoder):
    kind, key = "SentenceTransformer", "select.embedding_model"

    def vector(self, text: str, is_query: bool = False) -> NDArray[np.float16]:
        """A unit vector. Texts go one at a time: a batch's padding would change the last digits."""
        if self.name == MEAN_POOLED:
            self._model.max_seq_length = MEAN_POOLED_TOKENS
        encode = self._model.encode_query if is_query else self._model.encode_document
        vector = encode(text, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vector, np.float16)


class Reranker(_Encoder):
    kind, key = "CrossEncoder", "search.reranker"

    def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        """A logit for how well each text answers the query."""
        model = self._model
        # The library would give an embedding model a new head with random weights.
        heads = ("ForSequenceClassification", "ForCausalLM")
        has_head = any(name.endswith(heads) for name in model.config.architectures or ())
        if model.num_labels != 1 or not has_head:
            raise self._unusable("does not give one score for a pair of texts")
        model.max_seq_length = PAIR_TOKENS
        logits = model.predict(
            [(query, text) for text in texts],
            batch_size=PAIRS_AT_ONCE,
            activation_fn=lambda logit: logit,
            show_progress_bar=False,
        )
        return [float(logit) for logit in logits]
