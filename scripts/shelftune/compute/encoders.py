"""Small text encoders on the CPU. torch is imported only when one is first used."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shelftune.errors import UserError
from shelftune.progress import progress

NEEDED_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
MODEL_FILES = [*NEEDED_FILES, "special_tokens_map.json", "vocab.txt"]
MAX_TOKENS = 256
"""What the default embedding model was trained on. The start of a longer text stands for it all."""
PAIR_TOKENS = 384
PAIRS_AT_ONCE = 6


class _Encoder:
    head: str
    wanted: str

    def __init__(self, model: str, key: str) -> None:
        """`key` is the config key that names the model, for errors."""
        folder = Path(model).expanduser()
        self.name, self._key = str(folder) if folder.is_dir() else model, key

    def fetch(self) -> Path:
        """The network is used only while the model is not on this machine."""
        if Path(self.name).is_dir():
            return Path(self.name)
        from shelftune import hub

        cached = hub.cached_snapshot(self.name, None, MODEL_FILES)
        if cached and all((cached / name).exists() for name in NEEDED_FILES):
            return cached
        return hub.download_snapshot(self.name, None, MODEL_FILES, self._key)

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        folder = self.fetch()
        with progress(f"Loading {self.name}"):
            import transformers

            transformers.logging.set_verbosity_error()
            transformers.logging.disable_progress_bar()
            try:
                tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
                model = getattr(transformers, self.head).from_pretrained(folder, dtype="float32")
            except (OSError, ValueError) as error:
                cause = str(error).strip().splitlines()[0].rstrip(".")
                raise self._unfit(f"could not be loaded ({cause})") from error
        return tokenizer, model.eval()

    def _unfit(self, cause: str) -> UserError:
        return UserError(
            f"`{self._key}` is {self.name}, which {cause}. "
            f"Name a {self.wanted} that has safetensors weights."
        )


class SentenceEncoder(_Encoder):
    head, wanted = "AutoModel", "sentence-transformers model"

    def vector(self, text: str) -> NDArray[np.float16]:
        """Of length 1. One text at a time: in a batch, padding would change its last digits."""
        import torch

        tokenizer, model = self._loaded
        tokens = tokenizer(text, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
        with torch.inference_mode():
            mean = model(**tokens).last_hidden_state[0].mean(dim=0)
            return torch.nn.functional.normalize(mean, dim=0).half().numpy()


class CrossEncoder(_Encoder):
    head, wanted = "AutoModelForSequenceClassification", "cross-encoder"

    def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        """A logit for how well each text answers the query."""
        import torch

        tokenizer, model = self._loaded
        if model.config.num_labels != 1:
            raise self._unfit("does not give one score for a pair of texts")
        by_length = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        found: dict[int, float] = {}
        for first in range(0, len(texts), PAIRS_AT_ONCE):
            batch = by_length[first : first + PAIRS_AT_ONCE]
            tokens = tokenizer(
                [query] * len(batch),
                [texts[index] for index in batch],
                padding=True,
                truncation=True,
                max_length=PAIR_TOKENS,
                return_tensors="pt",
            )
            with torch.inference_mode():
                found |= zip(batch, model(**tokens).logits[:, 0].tolist(), strict=True)
        return [found[index] for index in range(len(texts))]
