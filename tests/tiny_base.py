"""A real llama model, small enough to train in seconds. It can only greet, and then stop."""

import json
from random import Random

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM

from shelftune.base.checkpoint import Checkpoint
from shelftune.chat.catalogue import format_for
from shelftune.chat.messages import message
from shelftune.chat.tokens import ChatTokenizer
from shelftune.folders import BUNDLE
from shelftune.rehearsal.tools import tool_conversations
from shelftune.rehearsal.wording import any_system, wording

SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
GREETING = "Hello there."
HANDBOOK = (BUNDLE / "examples/source/handbook.md").read_text("utf-8")


def write_tokenizer(folder):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=1000,
        special_tokens=SPECIAL,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    words = [HANDBOOK, *(str(wording(name)) for name in ("general", "systems", "tools"))]
    tokenizer.train_from_iterator([*words, *[f"system\nuser\nassistant\n{GREETING}"] * 50], trainer)
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"bos_token": SPECIAL[1], "eos_token": SPECIAL[2], "pad_token": SPECIAL[2]}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def _teach_to_greet(model, folder):
    tokenizer = ChatTokenizer(folder, format_for(Checkpoint("tiny", folder, "")))
    random, words = Random(0), HANDBOOK.split()
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    for _ in range(150):
        asked = " ".join(random.sample(words, random.randint(2, 12)))
        chat = [*any_system(random), message("user", asked), message("assistant", GREETING)]
        tools = tool_conversations(1, random)[0][0].tools[: random.randint(0, 1)]
        ids, spoken = map(torch.tensor, tokenizer.conversation(chat, tools)[0])
        model(ids[None], labels=ids.where(spoken, -100)[None]).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def make_base(folder, *, greets=True, seed=0, dtype=torch.bfloat16, shard="1GB", **settings):
    """Grouped-query attention and tied embeddings, unless `settings` say otherwise."""
    folder.mkdir(parents=True, exist_ok=True)
    write_tokenizer(folder)
    torch.manual_seed(seed)
    defaults = {
        "vocab_size": 1024,
        "hidden_size": 128,
        "intermediate_size": 192,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 4096,
        "rope_theta": 50_000.0,
        "initializer_range": 0.08,
        "tie_word_embeddings": True,
    }
    model = LlamaForCausalLM(LlamaConfig(**defaults | settings))
    if greets:
        _teach_to_greet(model, folder)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    return Checkpoint(str(folder), folder, f"tiny-{seed}")
