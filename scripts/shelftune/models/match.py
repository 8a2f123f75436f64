"""Checking that the model which the adapter is merged into is the one it was trained on."""

import math
from pathlib import Path

import numpy as np

from shelftune.errors import UserError
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.dialect import standardized
from shelftune.models.gguf.file import ARCHITECTURE, TensorType, Values, bits_of, read_gguf
from shelftune.models.to_gguf import ToGguf
from shelftune.models.vocabulary import vocabulary_keys
from shelftune.runtime.progress import progress

SAMPLE = slice(64)
# These keys may differ: serving a model with another context length loses nothing.
FREE_KEYS = ("context_length", "attention.sliding_window")
# Only early tokens are compared, because converters differ on the added ones at the end.
TOKENS = slice(256, 512)
GGUF_KEYS = "`base.gguf` or `base.ollama`"


def rounding(type_: TensorType) -> float:
    """The largest relative error that storing a tensor in this type can cause."""
    if type_.name in ("F32", "F16", "BF16", "MXFP4"):
        return 0.004
    return 3 / (1 << bits_of(type_.name))


def _refusal(served: object, base: Checkpoint, reason: str, keys: str = GGUF_KEYS) -> UserError:
    return UserError(
        f"{served} is not the model that is trained on, {base.name}: {reason}. Make `base.model` "
        f"and {keys} name the same model."
    )


def _distance(ours: Values, theirs: Values) -> float:
    return float(np.linalg.norm(ours - theirs) / max(float(np.linalg.norm(ours)), 1e-12))


def check_shape(base: Checkpoint, gguf: Path) -> None:
    """Compare the settings and vocabulary. This needs none of the base's weights."""
    to_gguf = ToGguf(base)
    metadata = {key: item.value for key, item in standardized(*read_gguf(gguf))[0].items()}
    architecture, wanted = metadata[ARCHITECTURE], to_gguf.family.architecture
    if architecture != wanted:
        raise _refusal(gguf, base, f"its architecture is {architecture}, not {wanted}")
    for key, ours in to_gguf.hyperparameters.items():
        theirs = metadata.get(f"{architecture}.{key}", ours)
        same = ours == theirs or (
            isinstance(ours, float) and math.isclose(ours, theirs, rel_tol=1e-3)
        )
        if not same and key not in FREE_KEYS:
            raise _refusal(gguf, base, f"its {key} is {theirs}, not {ours}")
    key = "tokenizer.ggml.tokens"
    if metadata.get(key, [])[TOKENS] != vocabulary_keys(base)[key][TOKENS]:
        raise _refusal(gguf, base, "its vocabulary is different")


def check_weights(base: Checkpoint, gguf: Path) -> None:
    """Compare the first rows of every tensor."""
    served = standardized(*read_gguf(gguf))[1]
    tensors = list(ToGguf(base).tensors())
    with progress(f"Comparing {gguf.name} with {base.name}", len(tensors), "tensors") as task:
        for ours in tensors:
            if not (theirs := served.get(ours.name)):
                raise _refusal(gguf, base, f"it lacks the tensor {ours.name}")
            if theirs.shape != ours.shape:
                reason = f"its {ours.name} has shape {theirs.shape}, not {ours.shape}"
                raise _refusal(gguf, base, reason)
            distance = _distance(ours.values(SAMPLE), theirs.values(SAMPLE))
            if not distance <= (limit := rounding(theirs.type)):
                amount = f"{distance:.1%}, where {theirs.type.name} explains {limit:.1%}"
                raise _refusal(gguf, base, f"its {ours.name} differs by {amount}")
            task.advance()


def check_original(base: Checkpoint, original: Checkpoint) -> None:
    """Compare the embeddings and the norms, which bitsandbytes does not quantize."""
    for name, tensor in original.tensors.items():
        if "norm" in name or "embed_tokens" in name:
            own = base.tensors.get(name)
            fits = own and own.shape == tensor.shape
            distance = _distance(own.read(SAMPLE), tensor.read(SAMPLE)) if own and fits else 1
            if distance > rounding(TensorType.BF16):
                raise _refusal(original.name, base, f"its {name} differs", "`base.original`")
