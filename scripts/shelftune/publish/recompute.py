"""The probes' log-probabilities, worked out again by transformers from given GGUF tensors.

The values that training recorded include its 4-bit base's rounding, but not the export's. These
include exactly the served file's, so the tolerance can be tight. Computing them takes one pass on
the CPU, with a few rows of one matrix in memory.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from accelerate import init_empty_weights
from transformers import AutoModelForCausalLM

from shelftune.compute.device import Device
from shelftune.compute.model import Model, model_config
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.gguf.file import Tensor
from shelftune.models.to_gguf import ToGguf
from shelftune.runtime.progress import progress
from shelftune.train.attention import attend_within_examples
from shelftune.train.probes import next_token_logprobs
from shelftune.train.reference import Probe

# Tokens are recorded as text, and are found again among this many of the likeliest.
CANDIDATES = 1000


class _Linear(torch.nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, to_gguf: ToGguf) -> None:
        super().__init__()
        self._weight, self._bias = weight, bias
        self._order = torch.from_numpy(np.argsort(to_gguf.order(weight.name, weight.shape[0])))
        self._columns = to_gguf.columns(weight.name)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        inputs = inputs[..., self._columns]
        parts = (torch.tensor(self._weight.values(rows)) for rows in self._weight.blocks())
        outputs = torch.cat([inputs @ part.T for part in parts], -1)
        if self._bias:
            outputs += torch.tensor(self._bias.values()[0])
        return outputs.index_select(-1, self._order)


def _keep_rows(embedding: torch.nn.Embedding, table: Tensor, ids: list[int]) -> None:
    """Load only the rows for `ids`, which must be sorted."""
    rows = np.concatenate([table.values(slice(i, i + 1)) for i in ids])
    embedding.weight, embedding.padding_idx = torch.nn.Parameter(torch.from_numpy(rows)), None
    embedding.register_forward_pre_hook(lambda _, x: torch.searchsorted(torch.tensor(ids), x[0]))


def _model(to_gguf: ToGguf, weights: Mapping[str, Tensor], ids: list[int]) -> Model:
    """Build the model from `weights`, with embeddings only for `ids`."""
    with init_empty_weights(include_buffers=False):
        model = AutoModelForCausalLM.from_config(model_config(to_gguf.base), dtype=torch.float32)
    tensors = {"output.weight": weights["token_embd.weight"], **weights}
    for path, module in list(model.named_modules()):
        weight, bias = (tensors.get(to_gguf.name(f"{path}.{p}") or "") for p in ("weight", "bias"))
        if weight and isinstance(module, torch.nn.Linear):
            model.set_submodule(path, _Linear(weight, bias, to_gguf))
        elif weight and isinstance(module, torch.nn.Embedding):
            _keep_rows(module, weight, ids)
    small = {
        name: torch.tensor(to_gguf.restored(tensor)).view(own.shape)
        for name, own in model.state_dict().items()
        if "embed_tokens" not in name and (tensor := tensors.get(to_gguf.name(name) or ""))
    }
    model.load_state_dict(small, strict=False, assign=True)
    attend_within_examples(model)
    return model.eval()


def _replaced(probe: Probe, predicted: torch.Tensor, tokenizer: ChatTokenizer) -> Probe:
    top = predicted.topk(min(CANDIDATES, len(predicted)))
    pairs = list(zip(top.indices.tolist(), top.values.tolist(), strict=True))
    by_text = {tokenizer.piece(index): value for index, value in reversed(pairs)}
    return replace(probe, trained=[by_text.get(token, pairs[-1][1]) for token in probe.tokens])


def recomputed(
    probes: Sequence[Probe],
    tokenizer: ChatTokenizer,
    to_gguf: ToGguf,
    weights: Mapping[str, Tensor],
) -> list[Probe]:
    prompts = [tokenizer.start + tokenizer.rendered(probe.prompt) for probe in probes]
    model = _model(to_gguf, weights, sorted({token for ids in prompts for token in ids}))
    with progress("Computing reference values", len(model.model.layers), "layers") as task:
        for layer in model.model.layers:
            layer.register_forward_hook(lambda *_: task.advance())
        predictions = next_token_logprobs(model, Device("cpu", torch.float32), prompts)
    rows = zip(probes, predictions, strict=True)
    return [_replaced(probe, predicted, tokenizer) for probe, predicted in rows]
