"""The probes' log-probabilities, worked out again by transformers from given GGUF tensors.

Those that training recorded carry its own 4-bit base's rounding, and not the export's. These carry
just what the served file does, so the served model can be held close to them. It takes one pass on
the CPU, with a few rows of one matrix in memory.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from accelerate import init_empty_weights
from transformers import AutoConfig, AutoModelForCausalLM

from shelftune.chat.tokens import ChatTokenizer
from shelftune.compute.model import Model
from shelftune.gguf.file import Tensor
from shelftune.models.to_gguf import ToGguf
from shelftune.progress import progress
from shelftune.train.reference import Probe

# Tokens are recorded as text, and are found again among this many of the likeliest.
CANDIDATES = 1000


class _Linear(torch.nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, to_gguf: ToGguf) -> None:
        super().__init__()
        self._weight, self._bias = weight, bias
        self._order = torch.from_numpy(np.argsort(to_gguf.order(weight.name, weight.shape[0])))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        parts = (torch.tensor(self._weight.values(rows)) for rows in self._weight.blocks())
        outputs = torch.cat([inputs @ part.T for part in parts], -1)
        if self._bias:
            outputs += torch.tensor(self._bias.values()[0])
        return outputs.index_select(-1, self._order)


def _model(to_gguf: ToGguf, weights: Mapping[str, Tensor]) -> Model:
    """Without its embeddings."""
    config = AutoConfig.from_pretrained(to_gguf.base.folder, trust_remote_code=False)
    with init_empty_weights(include_buffers=False):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    tensors = {"output.weight": weights["token_embd.weight"], **weights}
    for path, module in list(model.named_modules()):
        weight, bias = (tensors.get(to_gguf.name(f"{path}.{p}") or "") for p in ("weight", "bias"))
        if weight and isinstance(module, torch.nn.Linear):
            model.set_submodule(path, _Linear(weight, bias, to_gguf))
        elif weight and len(weight.shape) == 1:
            module.weight = torch.nn.Parameter(torch.tensor(weight.values()[0]))
    return model.eval()


def _replaced(probe: Probe, predicted: torch.Tensor, tokenizer: ChatTokenizer) -> Probe:
    top = predicted.topk(min(CANDIDATES, len(predicted)))
    pairs = list(zip(top.indices.tolist(), top.values.tolist(), strict=True))
    by_text = {tokenizer.piece(index): value for index, value in reversed(pairs)}
    return replace(probe, trained=[by_text.get(token, pairs[-1][1]) for token in probe.tokens])


@torch.no_grad()
def recomputed(
    probes: Sequence[Probe],
    tokenizer: ChatTokenizer,
    to_gguf: ToGguf,
    weights: Mapping[str, Tensor],
) -> list[Probe]:
    prompts = [tokenizer.start + tokenizer.rendered(probe.prompt) for probe in probes]
    table = weights["token_embd.weight"]
    embedded = np.concatenate([table.values(slice(i, i + 1)) for ids in prompts for i in ids])
    model = _model(to_gguf, weights)
    with progress("Computing reference values", len(model.model.layers), "layers") as task:
        for layer in model.model.layers:
            layer.register_forward_hook(lambda *_: task.advance())
        # The prompts go in one row. transformers keeps them apart where the positions start again.
        logits = model(
            inputs_embeds=torch.from_numpy(embedded)[None],
            position_ids=torch.cat([torch.arange(len(ids)) for ids in prompts])[None],
            logits_to_keep=torch.tensor([len(ids) for ids in prompts]).cumsum(0) - 1,
            use_cache=False,
        ).logits[0]
    rows = zip(probes, logits.log_softmax(-1), strict=True)
    return [_replaced(probe, predicted, tokenizer) for probe, predicted in rows]
