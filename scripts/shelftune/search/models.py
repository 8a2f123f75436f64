"""Running the embedding model and the rerankers.

Importing sentence-transformers takes ten times as long as a search. So each default model is traced
once into the user's cache, and from then on needs only torch and its tokenizer.
"""

import logging
import shutil
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer

from shelftune.compute.device import choose_kind, has_bfloat16
from shelftune.compute.encoders import Encoder
from shelftune.config.model import EMBEDDING_MODEL, ENGLISH_RERANKER, MULTILINGUAL_RERANKER
from shelftune.folders import user_cache
from shelftune.runtime.files import digest, replacing
from shelftune.runtime.progress import say

MOST_TOKENS = 512
LENGTH_STEP = 32
"""torch keeps a kernel for each shape that it has seen, so few shapes give memory a ceiling."""
BATCH_TOKENS = 512
"""On a CPU, a larger batch is no faster."""
LIBRARY_BATCH = 64
_TRACED = (EMBEDDING_MODEL, ENGLISH_RERANKER, MULTILINGUAL_RERANKER)
_INPUTS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}


def _dtype(kind: str) -> str:
    return "bfloat16" if has_bfloat16(kind) else "float32"


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)


class _Forward(torch.nn.Module):
    def __init__(self, model: Any, output: str) -> None:
        super().__init__()
        self.model, self.output = model, output

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(dict(zip(_INPUTS, inputs, strict=True)))[self.output].float()


class _SearchModel(Encoder):
    output: str
    """The name of the result among the features that the library's model returns."""

    @cached_property
    def _model(self) -> Any:
        return self.load(dtype=_dtype("cpu"))

    @cached_property
    def _traced(self) -> tuple[Any, Tokenizer]:
        folder = user_cache() / "search" / digest(self.name, torch.__version__, _dtype("cpu"))
        graph, vocabulary = folder / "model.pt", folder / "tokenizer.json"
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            try:
                return torch.jit.load(graph), Tokenizer.from_file(str(vocabulary))
            except Exception:  # It is missing or damaged, and tokenizers raises no narrower class.
                forward = _Forward(self._model, self.output).eval()
            logging.getLogger("sentence_transformers").setLevel(logging.ERROR)
            # With padding, and longer than a local attention window, so that no mask is skipped.
            ids = torch.ones(2, MOST_TOKENS // 2, dtype=torch.long)
            traced = torch.jit.trace(forward, (ids, ids.triu(), ids * 0), check_trace=False)
            tokenizer = Tokenizer.from_file(str(self.fetch() / vocabulary.name))
            # If the cache cannot be written, the next start is only slower.
            with suppress(OSError), replacing(graph) as model, replacing(vocabulary) as words:
                traced.save(model)
                shutil.copyfile(self.fetch() / vocabulary.name, words)
        return traced, tokenizer

    def prepare(self) -> None:
        """Do now what would otherwise delay the first search."""
        _ = self._traced if self.name in _TRACED else self.fetch()

    def _run_traced(self, texts: Sequence[str | tuple[str, str]]) -> NDArray[np.float32]:
        model, tokenizer = self._traced
        tokenizer.enable_truncation(MOST_TOKENS)
        tokenizer.no_padding()
        encoded = [tokenizer.encode(*([text] if isinstance(text, str) else text)) for text in texts]
        lengths = [-(-len(each) // LENGTH_STEP) * LENGTH_STEP for each in encoded]
        results: dict[int, NDArray[np.float32]] = {}
        for length in set(lengths):
            places, size = np.flatnonzero(np.equal(lengths, length)), BATCH_TOKENS // length
            for batch in np.split(places, range(size, len(places), size)):
                for place in batch:
                    encoded[place].pad(length)
                rows = ([getattr(encoded[at], name) for at in batch] for name in _INPUTS.values())
                with torch.inference_mode(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
                    results.update(zip(batch, model(*map(torch.tensor, rows)).numpy(), strict=True))
        return np.array([results[place] for place in range(len(texts))])


class SearchEncoder(_SearchModel):
    kind, key, output = "SentenceTransformer", "search.embedding_model", "sentence_embedding"

    def __init__(self, model: str, use_gpu: bool = False) -> None:
        super().__init__(model)
        self._kind = choose_kind("auto" if use_gpu else "cpu")

    @cached_property
    def _on_gpu(self) -> Any:
        return self.load("cuda" if self._kind == "rocm" else self._kind, _dtype(self._kind))

    def vectors(self, texts: Sequence[str], is_query: bool = False) -> NDArray[np.float32]:
        """A unit vector for each text."""
        if self._kind != "cpu":
            try:
                return self._encode(self._on_gpu, texts, is_query)
            except RuntimeError as error:  # Ollama may hold all of the GPU's memory.
                say(f"Embedding on the CPU, since the GPU failed: {str(error).splitlines()[0]}")
                self._kind = "cpu"
        if self.name not in _TRACED:
            return self._encode(self._model, texts, is_query)
        return _unit(self._run_traced(texts))

    def _encode(self, model: Any, texts: Sequence[str], is_query: bool) -> NDArray[np.float32]:
        model.max_seq_length = min(model.max_seq_length, MOST_TOKENS)
        encode = model.encode_query if is_query else model.encode_document
        return _unit(encode(list(texts), batch_size=LIBRARY_BATCH, show_progress_bar=False))


class Reranker(_SearchModel):
    kind, key, output = "CrossEncoder", "search.reranker", "scores"

    def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        """A logit for how well each text answers the query."""
        pairs = [(query, text) for text in texts]
        if self.name in _TRACED:
            return [float(logit) for logit in self._run_traced(pairs).flat]
        model = self._model
        # The library would give an embedding model a new head with random weights.
        heads = ("ForSequenceClassification", "ForCausalLM")
        has_head = any(name.endswith(heads) for name in model.config.architectures or ())
        if model.num_labels != 1 or not has_head:
            raise self.unusable("does not give one score for a pair of texts")
        model.max_seq_length = MOST_TOKENS
        logits = model.predict(pairs, activation_fn=lambda logit: logit, show_progress_bar=False)
        return [float(logit) for logit in logits]
