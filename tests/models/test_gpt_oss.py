"""Tests of the plumbing, on a tiny gpt-oss with random weights in the published layout."""

import dataclasses

import pytest
import torch

from plumbing import CALL, THOUGHT, calls, prepare, served_reply
from sabotage import EVERY_FAULT, assert_faults_fail, publish
from shelftune.compute.device import Device
from shelftune.compute.model import load_model
from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.export.base_gguf import convert_base
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.from_gguf import from_gguf
from shelftune.models.gguf.file import (
    ARCHITECTURE,
    TensorType,
    computed,
    entry,
    read_gguf,
    write_gguf,
)
from shelftune.models.match import check_shape, check_weights
from shelftune.models.source import record_model
from shelftune.models.to_gguf import ToGguf
from shelftune.study.teachers.local import LocalTeacher
from shelftune.study.teachers.prompt import Prompt, tasks
from shelftune.train.batch_plan import BatchPlan
from shelftune.train.examples import Encoder
from shelftune.train.loop import Run
from shelftune.train.lora import attach_adapter
from shelftune.train.methods import trainable
from tiny_base import make_base, plain_model
from tiny_tokenizers import HANDBOOK
from workdir import Workdir

CPU = Device("cpu", torch.float32)
OLLAMAS_NAMES = {
    "attn_output": "attn_out",
    "attn_sinks.weight": "attn_sinks",
    "post_attention_norm": "ffn_norm",
}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return make_base(tmp_path_factory.mktemp("gpt-oss"), "gpt-oss")


@pytest.mark.parametrize("recompute", [False, True])
def test_gradients_through_packed_experts_equal_the_unpacked_models(base, recompute):
    settings, fit = Train(rank=4, batch_size=3), BatchPlan(512, 1, recompute)
    encoder = Encoder(ChatTokenizer(base.folder, format_for(base)), 512)
    step = [one for n in (60, 250, 400) for one in encoder.row("any", {"text": HANDBOOK[:n]})]
    assert max(map(len, step)) > 2 * base.config["sliding_window"]
    run = Run(trainable(load_model(base, CPU), settings, fit).train(), settings, CPU, fit)
    plain = attach_adapter(plain_model(base), settings)
    plain.set_attn_implementation("eager")
    theirs = [weight for weight in plain.parameters() if weight.requires_grad]
    for ours, other in zip(run.weights, theirs, strict=True):
        other.data.copy_(torch.nn.init.normal_(ours, std=0.05))

    rows = [torch.tensor([example.ids.tolist()]) for example in step]
    loss = sum(plain(input_ids=ids, labels=ids).loss * (ids.shape[1] - 1) for ids in rows)
    loss = loss / sum(ids.shape[1] - 1 for ids in rows)
    loss.backward()
    assert run.accumulate(step) == pytest.approx(loss.item(), rel=1e-5)
    for ours, other in zip(run.weights, theirs, strict=True):
        assert (ours.grad - other.grad).norm() <= 1e-5 * other.grad.norm()
    assert {b.dtype for n, b in run.model.named_buffers() if n.endswith("blocks")} == {torch.uint8}


def test_as_its_own_teacher_a_batch_writes_what_each_prompt_writes_alone(base):
    """The queries differ in length by more than the sliding window."""
    task, wording = next(iter(tasks().items()))
    fields = len(wording["examples"][0]) - 1
    words = ["a", "b", "b", "The mill grinds rye. " * 9]
    prompts = [Prompt(task, (word,) * fields, n, 2.5, 6) for n, word in enumerate(words)]
    teacher = LocalTeacher(base, CPU)
    written = teacher.generate(prompts)
    assert any(written) and written == [teacher.generate([prompt])[0] for prompt in prompts]


@pytest.fixture(scope="module")
def converted(base, tmp_path_factory, environment):
    work = Workdir(tmp_path_factory.mktemp("converted") / "work", environment)
    train = {"precision": "bfloat16", "recompute": True}
    prepare(work, "converted-oss", {"model": str(base.folder)}, train).run("ollama.created")
    return work


def write_as_in_ollamas_library(gguf, blob):
    metadata, tensors = read_gguf(gguf)
    keys = {key.replace("gpt-oss.", "gptoss."): item for key, item in metadata.items()}
    keys |= {ARCHITECTURE: entry("gptoss"), "tokenizer.ggml.pre": entry("default")}
    for theirs, own in OLLAMAS_NAMES.items():
        tensors = {name.replace(theirs, own): tensor for name, tensor in tensors.items()}
    renamed = [dataclasses.replace(tensor, name=name) for name, tensor in tensors.items()]
    write_gguf(blob, keys, renamed)


def test_a_library_blob_matches_its_base_and_unpacks_to_it(untrained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    base, blob = untrained("gpt-oss"), tmp_path / "blob"
    record_model(tmp_path / "base.json", base)
    convert_base(tmp_path / "base.json", tmp_path / "base.gguf")
    write_as_in_ollamas_library(tmp_path / "base.gguf", blob)
    check_shape(base, blob)
    check_weights(base, blob)
    back = from_gguf(blob, "back", lambda _: None)
    assert back.tensors.keys() == base.tensors.keys()
    assert ToGguf(back).hyperparameters == pytest.approx(ToGguf(base).hyperparameters)
    assert back.tokenizer["pre_tokenizer"] == base.tokenizer["pre_tokenizer"]


def test_a_gguf_with_some_experts_in_another_type_is_refused(untrained, tmp_path, monkeypatch):
    """Two blocks of MXFP4 are as long as one of Q8_0, so they would unpack without an error."""
    monkeypatch.chdir(tmp_path)
    to_gguf = ToGguf(untrained("gpt-oss"))
    tensors = [
        computed(t.name, t.shape, TensorType.Q8_0, t.values) if "1.ffn_down_exps.w" in t.name else t
        for t in to_gguf.tensors()
    ]
    write_gguf(tmp_path / "mixed.gguf", to_gguf.metadata(), tensors)
    with pytest.raises(UserError, match="has experts that are not in MXFP4"):
        from_gguf(tmp_path / "mixed.gguf", "mixed", lambda _: None)


@pytest.fixture(scope="module")
def from_library(converted, tmp_path_factory, ollama):
    """The same adapter, merged into a model in Ollama that has its library's names."""
    folder = tmp_path_factory.mktemp("library")
    write_as_in_ollamas_library(converted.results / "base.gguf", folder / "blob")
    template = ollama.show("converted-oss")["template"].replace("2024-06", "the library's")
    files, parameters = {"model.gguf": ollama.upload(folder / "blob")}, {"top_k": 7}
    ollama.create("oss:20b", files=files, template=template, parameters=parameters)
    work = converted.copy(folder / "work")
    work.configure(name="library-oss", base={"ollama": "oss:20b"})
    assert "already trained" in work.run("ollama.created").output
    return work


@pytest.mark.slow
@pytest.mark.parametrize("server", ["ollama", "old_ollama"])
@pytest.mark.parametrize("build", ["converted", "from_library"])
def test_it_thinks_and_calls_a_tool_from_each_dialect(request, server, build, tmp_path):
    ollama, work = request.getfixturevalue(server), request.getfixturevalue(build)
    metadata, tensors = read_gguf(work.results / "merged.gguf")
    assert metadata[ARCHITECTURE].value == "gpt-oss"
    assert {t.type for n, t in tensors.items() if n.endswith("exps.weight")} == {TensorType.MXFP4}
    name = f"served-{build}"
    assert publish(ollama, work.results, tmp_path, name, system="")["passed"]
    assert {"completion", "tools", "thinking"} <= set(ollama.show(name)["capabilities"])
    reply = served_reply(ollama, name)
    assert (reply["thinking"], calls(reply)) == (THOUGHT, [CALL])


@pytest.mark.slow
def test_the_template_and_parameters_are_those_of_the_model_in_ollama(from_library, ollama):
    shown = ollama.show("library-oss")
    assert "the library's" in shown["template"]
    assert ["top_k", "7"] in [line.split() for line in shown["parameters"].splitlines()]


@pytest.mark.slow
def test_wrong_weights_fail(converted, ollama, tmp_path):
    in_attention = EVERY_FAULT[:6]
    assert_faults_fail(ollama, converted.results, tmp_path, "converted-oss", faults=in_attention)
