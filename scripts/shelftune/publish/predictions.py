"""The checks that a served model's log-probabilities are the trained model's, not the base's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import expert_counts
from shelftune.models.families import has_family
from shelftune.models.gguf.file import ARCHITECTURE, bits_of, read_gguf
from shelftune.models.record import open_original, read_serving
from shelftune.models.to_gguf import ToGguf
from shelftune.ollama.client import Client
from shelftune.publish.asking import raw_request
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
# The error must also be under this share of the distance to the base. Rounding adds to both, and
# brings a correct QLoRA export to a half. For the base or a scrambled adapter it is over 1.
MAX_ERROR_SHARE = 0.75


@dataclass(frozen=True)
class Reference:
    probes: Sequence[Probe]
    tolerance: float
    whose: str
    """Where the probes' values came from, as a message says it."""


def _tolerance(roundings: Iterable[str | None]) -> float:
    """`roundings` name each quantization between training and serving, such as 4bit or Q8_0."""
    lossy = [name for name in roundings if name and name not in (*FLOATS, "mxfp4", "MXFP4")]
    return round(EXACT + sum(ADDED_BY_BITS[bits_of(name)] for name in lossy), 2)


def examine_file(
    gguf: Path, adapter: Path, base: Path, quantize: str, tokenizer: ChatTokenizer
) -> tuple[Outcome, dict[str, Reference]]:
    """Compare the file's weights. Also returns what it must predict, by the name of each check."""
    metadata, served = read_gguf(gguf)
    original, serving = open_original(base), read_serving(base)
    engine = EXACT if all(tensor.type.name in FLOATS for tensor in served.values()) else QUANTIZED
    trained_in = read_json(adapter / "training_summary.json")["quant"]
    allowed = max(_tolerance([trained_in, serving.rounded_to, quantize]), engine)
    recorded = load_reference(adapter)

    expected = expected_weights(original, serving.gguf, adapter, metadata[ARCHITECTURE].value)
    comparisons = compare_weights(served, expected)
    weights = same_weights(comparisons, len(expected.trained))
    is_close = allowed <= QUANTIZED and trained_in not in ("4bit", "8bit")
    # gpt-oss is trained on the very MXFP4 values that are served. Other experts are too many to
    # hold in float32, and only llama.cpp knows the tensors of a model that has no family here.
    opaque = expert_counts(original.config)[0] or not has_family(original.config)
    if is_close or opaque or not recorded:
        reference = Reference(recorded, allowed, "the trained model's")
        return weights, {"same_log_probabilities": reference}

    from shelftune.publish.recompute import recomputed

    # Use a served tensor in place of the trained one only if it passed the comparison.
    right = {one.name: served[one.name] for one in comparisons if not one.fault}
    tensors = {**expected.base, **expected.trained, **right}
    probes = recomputed(recorded, tokenizer, ToGguf(original), tensors)
    return weights, {
        "same_log_probabilities": Reference(probes, engine, "those its weights should give"),
        # Correctly quantized weights may still be too coarse to keep the fine-tuning.
        "survives_rounding": Reference(recorded, allowed, "training's own"),
    }


def same_predictions(reference: Reference, ollama: Client, model: str) -> Outcome:
    # An adapter that does not say which probes are chats is checked on those that it has.
    if all(probe.chat is False for probe in reference.probes):
        return False, "training recorded no reference values for a chat prompt", {}
    to_trained, to_base, ended = [], [], 0
    for probe in reference.probes:
        reply = ollama.ask("generate", model=model, **raw_request(probe.prompt, 3))
        if (counted := reply.get("prompt_eval_count")) != probe.token_count:
            detail = f"Ollama counts {counted} tokens where training counts {probe.token_count}"
            return False, detail, {"prompt": probe.prompt}
        if not reply.get("logprobs"):
            ended += 1
            continue
        top = reply["logprobs"][0]["top_logprobs"]
        served = {entry["token"]: entry["logprob"] for entry in reversed(top)}
        # Of a token outside the top 20, only an upper bound is known.
        floor = top[-1]["logprob"]
        for token, trained, base in zip(probe.tokens, probe.trained, probe.base, strict=True):
            to_trained.append(abs(served.get(token, min(floor, trained)) - trained))
            to_base.append(abs(served.get(token, min(floor, base)) - base))
    if not to_trained:
        return False, "it ends every text that the trained model continues", {}
    error, distance = fmean(to_trained), fmean(to_base)
    detail = (
        f"log-probabilities are {error:.3f} from {reference.whose} (at most "
        f"{reference.tolerance}) and {distance:.3f} from the base's"
    )
    figures = {
        "error_to_trained": error,
        "error_to_base": distance,
        "tolerance": reference.tolerance,
        "values": len(to_trained),
    }
    if ended:
        return False, f"it ends {ended} texts that the trained model continues; {detail}", figures
    return error <= reference.tolerance and error < MAX_ERROR_SHARE * distance, detail, figures
