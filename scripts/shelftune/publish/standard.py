"""What a served model is held to, worked out from its files before it is uploaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shelftune.chat.tokens import ChatTokenizer
from shelftune.files import read_json
from shelftune.gguf.file import ARCHITECTURE, read_gguf
from shelftune.models.checkpoint import expert_counts
from shelftune.models.families import has_family
from shelftune.models.record import open_original, read_serving
from shelftune.models.to_gguf import ToGguf
from shelftune.publish.expected import expected_weights
from shelftune.publish.finding import Check
from shelftune.publish.tolerance import EXACT, PACKED, engine_tolerance, tolerance
from shelftune.publish.weights import compare_weights, same_weights
from shelftune.train.reference import Probe, load_reference


@dataclass(frozen=True)
class Reference:
    probes: Sequence[Probe]
    tolerance: float


@dataclass(frozen=True)
class Standard:
    weights: Check
    reference: Reference
    recorded: Reference | None = None
    """What training recorded, where roundings make that too loose to be the reference."""


def standard_for(
    gguf: Path, adapter: Path, base: Path, quantize: str, tokenizer: ChatTokenizer
) -> Standard:
    metadata, served = read_gguf(gguf)
    original, serving = open_original(base), read_serving(base)
    types = {tensor.type.name for tensor in served.values()}
    trained_in = read_json(adapter / "training_summary.json")["quant"]
    allowed = tolerance([trained_in, serving.rounded_to, quantize], types)
    recorded = Reference(load_reference(adapter), allowed)

    expected = expected_weights(original, serving.gguf, adapter, metadata[ARCHITECTURE].value)
    comparisons = compare_weights(served, expected, whole=allowed > EXACT)
    passed, detail, figures = same_weights(comparisons, len(expected.trained))
    weights = Check(same_weights.__name__, passed, True, detail, figures)
    is_close = allowed <= round(EXACT + PACKED, 2) and trained_in not in ("4bit", "8bit")
    # gpt-oss is trained on the very MXFP4 values that are served. Other experts are too many to
    # hold in float32, and only llama.cpp knows the tensors of a model that has no family here.
    opaque = expert_counts(original.config)[0] or not has_family(original.config)
    if is_close or opaque or not recorded.probes:
        return Standard(weights, recorded)

    from shelftune.publish.recompute import recomputed

    # A served tensor stands for the trained one only once it is shown to be its rounding.
    right = {one.name: served[one.name] for one in comparisons if not one.fault}
    tensors = {**expected.base, **expected.trained, **right}
    probes = recomputed(recorded.probes, tokenizer, ToGguf(original), tensors)
    return Standard(weights, Reference(probes, engine_tolerance(types)), recorded)
