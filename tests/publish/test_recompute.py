import pytest
import torch

from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.to_gguf import ToGguf
from shelftune.publish.recompute import recomputed
from shelftune.train.reference import Probe
from tiny_base import KINDS, make_base, plain_model
from tiny_tokenizers import HANDBOOK


@pytest.mark.parametrize(
    "kind",
    [kind for kind in KINDS if kind != "gpt-oss"]
    + [pytest.param(k, marks=pytest.mark.slow) for k in ("qwen3.5", "gemma3", "gemma4", "granite")],
)
def test_gguf_tensors_in_one_pass_give_what_transformers_gives_each_prompt(kind, tmp_path):
    base = make_base(tmp_path, kind, greets=False, dtype=torch.float16)
    tokenizer, model = ChatTokenizer(base.folder, format_for(base)), plain_model(base)
    probes = []
    for prompt in (HANDBOOK[:90], HANDBOOK[200:230], HANDBOOK[300:500]):
        ids = tokenizer.start + tokenizer.rendered(prompt)
        top = model(input_ids=torch.tensor([ids])).logits[0, -1].log_softmax(-1).max(0)
        piece = tokenizer.piece(int(top.indices))
        probes.append(Probe(prompt, len(ids), [piece], [0.0], [top.values.item()]))
    to_gguf = ToGguf(base)
    for probe in recomputed(probes, tokenizer, to_gguf, {t.name: t for t in to_gguf.tensors()}):
        assert probe.trained == pytest.approx(probe.base, abs=1e-4)
