"""The values that a served model must match, computed from its files before it is uploaded."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import expert_counts
from shelftune.models.families import has_family
from shelftune.models.gguf.file import ARCHITECTURE, bits_of, read_gguf
from shelftune.models.record import open_original, read_serving
from shelftune.models.to_gguf import ToGguf
from shelftune.publish.expected import expected_weights
from shelftune.publish.finding import Outcome
from shelftune.publish.weights import compare_weights, same_weights
from shelftune.runtime.files import read_json
from shelftune.train.reference import Probe, load_reference

FLOATS = ("F32", "F16", "BF16")
# Tolerances, as mean errors in log-probability. docs/publishing.md has the measurements.
EXACT = 0.05
ADDED_BY_BITS = {8: 0.25, 6: 0.55, 5: 1.05, 4: 1.75, 3: 2.0, 2: 2.0, 1: 2.0}
# Ollama rounds its inputs to 8 bits before it multiplies them by quantized weights.
QUANTIZED = round(EXACT + ADDED_BY_BITS[8], 2)


@dataclass(frozen=True)
class Reference:
    probes: Sequence[Probe]
    tolerance: float


@dataclass(frozen=True)
class Standard:
    weights: Outcome
    reference: Reference
    recorded: Reference | None = None
    """What training recorded, if quantization made it necessary to compute `reference` again."""


def _tolerance(roundings: Iterable[str | None]) -> float:
    """`roundings` name each quantization between training and serving, such as 4bit or Q8_0."""
    lossy = [name for name in roundings if name and name not in (*FLOATS, "mxfp4", "MXFP4")]
    return round(EXACT + sum(ADDED_BY_BITS[bits_of(name)] for name in lossy), 2)


def standard_for(
    gguf: Path, adapter: Path, base: Path, quantize: str, tokenizer: ChatTokenizer
) -> Standard:
    metadata, served = read_gguf(gguf)
    original, serving = open_original(base), read_serving(base)
    engine = EXACT if all(tensor.type.name in FLOATS for tensor in served.values()) else QUANTIZED
    trained_in = read_json(adapter / "training_summary.json")["quant"]
    allowed = max(_tolerance([trained_in, serving.rounded_to, quantize]), engine)
    recorded = Reference(load_reference(adapter), allowed)

    expected = expected_weights(original, serving.gguf, adapter, metadata[ARCHITECTURE].value)
    comparisons = compare_weights(served, expected, whole=allowed > EXACT)
    weights = same_weights(comparisons, len(expected.trained))
    is_close = allowed <= QUANTIZED and trained_in not in ("4bit", "8bit")
    # gpt-oss is trained on the very MXFP4 values that are served. Other experts are too many to
    # hold in float32, and only llama.cpp knows the tensors of a model that has no family here.
    opaque = expert_counts(original.config)[0] or not has_family(original.config)
    if is_close or opaque or not recorded.probes:
        return Standard(weights, recorded)

    from shelftune.publish.recompute import recomputed

    # Use a served tensor in place of the trained one only if it passed the comparison.
    right = {one.name: served[one.name] for one in comparisons if not one.fault}
    tensors = {**expected.base, **expected.trained, **right}
    probes = recomputed(recorded.probes, tokenizer, ToGguf(original), tensors)
    return Standard(weights, Reference(probes, engine), recorded)
