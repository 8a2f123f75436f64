"""Kernel launches in training and in study, for each GPU preset. SIMULATED.

    python benchmarks/launches.py [PRESET ...]

It needs no GPU, no weights and no network. Each model has its true depth and is narrow, which
changes no count. Its batches are planned for the true size, on the preset's card. Every kernel is
counted, the optimizer's too, with no CUDA graph. Training's launches are those of the
median step. It takes about two minutes, and the last line of output is JSON.

The simulated GPU lacks bitsandbytes and flash-linear-attention. So 4-bit weights and the 8-bit
optimizer are counted as their plain forms, and Qwen3.5's delta rule as transformers' own code.
"""

import argparse
import gc
import json
import sys
import tempfile
from contextlib import chdir
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from random import Random
from typing import Any
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from simulated_gpu import NAME, card  # isort: skip

import decoding
import numpy as np
import torch
import transformers

from shelftune.compute.device import Device
from shelftune.compute.hardware.gpus import preset_gpu, published_base
from shelftune.compute.hardware.memory import GpuMemory, choose_quant
from shelftune.compute.hardware.size import GPU_OVERHEAD, Size
from shelftune.config.layers import load_config
from shelftune.config.model import Train
from shelftune.folders import BUNDLE
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.messages import message
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.runtime.files import write_jsonl
from shelftune.text.sentences import split_sentences
from shelftune.train.batch_plan import BatchPlan, padded_size, plan_batches
from shelftune.train.examples import TOP_LOGPROBS, Encoder, Example, TokenFile, as_targets
from shelftune.train.inputs import read_examples
from shelftune.train.loop import Run
from shelftune.train.methods import load_for, trainable
from shelftune.train.packs import computed_tokens
from shelftune.train.rehearsal.general import Exchange, stock_questions
from shelftune.train.schedule import make_schedule
from shelftune.train.whitening import whiten
from tiny_base import KINDS, PUBLISHED_KINDS, make_base
from tiny_tokenizers import HANDBOOK

GPU = Device(NAME, torch.bfloat16)
STEPS = 50
STEP_ROWS = 16
STUDY_ROWS = STEPS * STEP_ROWS
VOCABULARY = 4096
"""With this many tokens, the handbook's text is about as long as with a published tokenizer."""
NARROW = {"hidden_size": 32, "intermediate_size": 32, "head_dim": 16, "num_attention_heads": 2}
NARROW |= {"num_key_value_heads": 1, "vocab_size": VOCABULARY + 8, "tokens": VOCABULARY}
KEPT_KEYS = ("num_hidden_layers", "sliding_window", "num_local_experts", "num_experts_per_tok")
SENTENCES = split_sentences(HANDBOOK)


def narrow_base(true: Checkpoint, folder: Path) -> Checkpoint:
    config, kinds = true.config, KINDS | PUBLISHED_KINDS
    kind = next(name for name, row in kinds.items() if row[0] == config["model_type"])
    keys = NARROW | {key: config[key] for key in KEPT_KEYS if key in config}
    if Size.of(true).recurrent.layers:
        keys |= {"layer_types": None, "full_attention_interval": 4, "whole": None}
        keys |= {"linear_num_key_heads": 1, "linear_num_value_heads": 2}
        keys |= {"linear_key_head_dim": 8, "linear_value_head_dim": 8}
    base: Checkpoint = make_base(folder, kind, greets=False, offline=True, **keys)
    return base


def real_steps(base: Checkpoint, settings: Train) -> list[list[Example]]:
    """The first steps of a schedule. The handbook stands in for all that a model would write."""
    settings = settings.model_copy(update={"on_policy": False, "max_steps": STEPS})
    random = Random(0)

    def text(most: int) -> str:
        start = random.randrange(len(SENTENCES))
        return " ".join(islice(cycle(SENTENCES), start, start + random.randint(1, most)))

    def study_row(number: int) -> dict[str, Any]:
        if number % 2:
            return {"text": text(16)}
        return {"messages": [message("user", text(1)), message("assistant", text(3))]}

    dataset, study = Path("dataset.jsonl"), Path("study.jsonl")
    write_jsonl(dataset, [{"text": HANDBOOK}])
    write_jsonl(study, map(study_row, range(STUDY_ROWS)))
    general = [Exchange(asked, text(4), True) for asked in islice(stock_questions(random), 200)]
    encoder = Encoder(ChatTokenizer(base.folder, format_for(base)), settings.max_length)
    with tempfile.TemporaryFile() as file:
        inputs = read_examples(dataset, study, encoder, TokenFile(file), settings)
        schedule = make_schedule(inputs, general, encoder, settings)
        for place in schedule.unscored:
            example = inputs.token_file[schedule.order[place]]
            shape = example.trained.sum(), TOP_LOGPROBS
            targets = as_targets(np.zeros(shape), np.full(shape, -9))
            (schedule.order[place],) = inputs.token_file.add([replace(example, targets=targets)])
        return list(schedule.part(0, STEPS).steps())


def true_plan(true: Checkpoint, settings: Train) -> BatchPlan:
    size, total = Size.of(true), preset_gpu(true.name).memory
    quant = choose_quant(true, settings, GpuMemory(total, total))
    weights = size.weight_bytes(quant, 4 if settings.method == "full" else 2)
    with patch.object(Device, "free_bytes", return_value=total - GPU_OVERHEAD - weights):
        return plan_batches(None, size, settings, GPU)


def training(true: Checkpoint, base: Checkpoint, settings: Train) -> dict[str, Any]:
    settings = settings.model_copy(update={"batch_size": STEP_ROWS})
    plan, steps = true_plan(true, settings), real_steps(base, settings)
    optimizer = settings.optimizer.removesuffix("_8bit")
    settings = settings.model_copy(update={"rank": 2, "optimizer": optimizer})
    run = Run(trainable(load_for(base, settings, GPU, None), settings, plan), settings, GPU, plan)
    if optimizer == "adamw_whitened":
        whiten(run, (example for step in steps for example in step))
    run.model.train()
    with run.accelerated(steps):
        typical = sorted(steps, key=lambda step: computed_tokens(step).total())[STEPS // 2]
        with card.counting() as counts:
            run.take(typical, 1.0)
        launches = counts.launches / Size.of(true).layers
        print(f"  Micro-batches in the median step: {len(run.batch_plan.cut(typical, settings))}")
        # These layers have every kind of attention that the model has.
        decoder, size = run.model.get_decoder(), Size.of(true)
        decoder.layers = decoder.layers[2 if size.sliding_layers else 3 : 4]
        packs = [pack for step in steps for pack in run.batch_plan.cut(step, settings)]
        with card.counting() as counts, torch.no_grad():
            for pack in packs:
                run.step.forward(pack)
        padded = sum(padded_size(len(pack.ids), run.step.sizes or ()) for pack in packs)
    tokens = sum(len(pack.ids) for pack in packs)
    print(f"  {tokens / STEPS:,.0f} tokens a step, in {len(packs) / STEPS:.2f} micro-batches")
    print(f"  {padded / tokens - 1:.0%} more in padding; {run.batch_plan}")
    return {
        "train_launches_per_layer": round(launches),
        "train_shapes": len(counts.attention_shapes),
    }


def measure(preset: str) -> dict[str, Any]:
    config = load_config({"preset": preset})
    true = published_base(config.base.model)
    assert true, f"bases.yaml lacks {config.base.model}"
    base = narrow_base(true, Path("base"))
    # The loss takes as many labels at once as with the true vocabulary. The checks at start-up
    # are skipped, as the kernels only count here.
    with (
        patch(
            "shelftune.train.loss.LOGITS_AT_ONCE",
            (1 << 23) * VOCABULARY // true.config["vocab_size"],
        ),
        patch("shelftune.compute.gpt_oss.kernel_error", return_value=0),
        patch("shelftune.compute.delta_net.passes", return_value=False),
        patch.multiple("shelftune.train.whitening", SAMPLE_TOKENS=1, FEWEST_TOKENS=1),
        patch("shelftune.train.gpu_step.passes", lambda name, *_: "graph" not in name),
    ):
        return training(true, base, config.train) | decoding.measure(true, base, config)


def main() -> None:
    names = sorted(path.stem for path in (BUNDLE / "presets").glob("*.yaml"))
    on_gpu = [name for name in names if load_config({"preset": name}).train.device == "gpu"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("presets", nargs="*", metavar="PRESET", help=f"of {', '.join(on_gpu)}")
    wanted = parser.parse_args().presets or on_gpu
    if unknown := set(wanted) - set(on_gpu):
        parser.error(f"{', '.join(unknown)} is no GPU preset. Choose among {', '.join(on_gpu)}.")
    transformers.logging.disable_progress_bar()
    card.counts_only, card.capacity = True, 1 << 40
    results = {}
    for preset in wanted:
        print(preset, flush=True)
        gc.freeze()  # Or each collection would go through all that was imported.
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            results[preset] = measure(preset)
        print(*(f"  {key:28}{value}" for key, value in results[preset].items()), sep="\n")
    print(json.dumps(results))


if __name__ == "__main__":
    main()
