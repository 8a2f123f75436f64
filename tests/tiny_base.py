"""Real models of each family, small enough to train in seconds. They can only greet, and stop."""

import json
from random import Random

import torch
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from shelftune.chat.catalogue import format_for
from shelftune.chat.messages import message
from shelftune.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.rehearsal.tools import tool_conversations
from shelftune.rehearsal.wording import any_system
from tiny_tokenizers import GREETING, HANDBOOK, write_tokenizer

SHAPE = {
    "vocab_size": 1024,
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    "rope_theta": 50_000.0,
    "initializer_range": 0.08,
    "tie_word_embeddings": False,
    "pad_token_id": None,
    "bos_token_id": None,
    "eos_token_id": None,
}
CHATML = {"special": ["<|endoftext|>", "<|im_start|>", "<|im_end|>"], "eos": "<|im_end|>"}
QWEN = CHATML | {"kind": "qwen2", "whole": ["<tool_call>", "</tool_call>"]}


def _marks(names):
    return [f"<|{name}|>" for name in names.split()]


def _pieces(*more, **keys):
    special = ["<unk>", "<s>", "</s>", *more]
    return {"kind": "sentencepiece", "special": special, "bos": "<s>", "eos": "</s>"} | keys


ORIGINAL = "original_max_position_embeddings"
LLAMA3_ROPE = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, ORIGINAL: 8192}
LONG_ROPE = {"short_factor": [1 + n / 8 for n in range(12)], "long_factor": [9.0] * 12}
YARN = {"factor": 32.0, "beta_fast": 32.0, "beta_slow": 1.0, "truncate": False, ORIGINAL: 4096}
HARMONY = _marks("startoftext endoftext return constrain channel start end message call")

# Each one's model type, tokenizer and own settings.
KINDS = {
    "smollm": ("llama", CHATML | {"kind": "smollm"}, {"tie_word_embeddings": True}),
    "llama2": ("llama", _pieces(template="[INST]"), {"num_key_value_heads": 4}),
    "tinyllama": ("llama", _pieces(template="<|user|>"), {}),
    "llama3": (
        "llama",
        {
            "kind": "llama-bpe",
            "special": _marks("begin_of_text start_header_id end_header_id eom_id eot_id"),
            "bos": "<|begin_of_text|>",
            "eos": "<|eot_id|>",
        },
        {"rope_scaling": LLAMA3_ROPE | {"rope_type": "llama3"}, "max_position_embeddings": 65536},
    ),
    "mistral": (
        "mistral",
        _pieces(
            "[TOOL_CALLS]",
            *(f"[{s}{n}]" for n in ("INST", "AVAILABLE_TOOLS", "TOOL_RESULTS") for s in ("", "/")),
        ),
        {"sliding_window": None},
    ),
    "qwen2": ("qwen2", QWEN, {"shard": "300KB"}),
    "qwen3": (
        "qwen3",
        QWEN | {"whole": [*QWEN["whole"], "<think>", "</think>"], "template": "enable_thinking"},
        {"head_dim": 64, "tie_word_embeddings": True},
    ),
    "phi3": ("phi3", _pieces(*_marks("endoftext system user assistant end")), {}),
    "phi3-long": (
        "phi3",
        _pieces(*_marks("endoftext system user assistant end")),
        {
            "rope_scaling": LONG_ROPE | {"rope_type": "longrope"},
            "partial_rotary_factor": 0.75,
            "max_position_embeddings": 131072,
            ORIGINAL: 4096,
        },
    ),
    "gpt-oss": (
        "gpt_oss",
        {"kind": "gpt-4o", "special": HARMONY, "eos": "<|return|>"},
        {
            "head_dim": 64,
            "intermediate_size": 128,
            "num_local_experts": 4,
            "num_experts_per_tok": 2,
            "sliding_window": 32,
            "rope_theta": 150_000.0,
            "rope_scaling": YARN | {"rope_type": "yarn"},
            "max_position_embeddings": 131072,
        },
    ),
}


def _teach_to_greet(model, folder):
    tokenizer = ChatTokenizer(folder, format_for(Checkpoint("tiny", folder, "")))
    random, words = Random(0), HANDBOOK.split()
    optimizer = torch.optim.AdamW([w for w in model.parameters() if w.requires_grad], lr=2e-3)
    answer = message("assistant", GREETING) | {"thinking": "Greet."}
    for _ in range(150):
        asked = " ".join(random.sample(words, random.randint(2, 12)))
        chat = [*any_system(random), message("user", asked), answer]
        tools = tool_conversations(1, random)[0][0].tools[: random.randint(0, 1)]
        ids, spoken = map(torch.tensor, tokenizer.conversation(chat, tools)[0])
        model(ids[None], labels=ids.where(spoken, -100)[None]).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def _draw_experts(model):
    """Random MXFP4 experts, which transformers' own code unpacks into the model."""
    packed = {}
    for name, weight in model.named_parameters():
        if name.endswith(("experts.gate_up_proj", "experts.down_proj")):
            shape = (weight.shape[0], weight.shape[2], weight.shape[1] // 32)
            blocks = torch.randint(256, (*shape, 16), dtype=torch.uint8)
            scales = torch.randint(119, 122, shape, dtype=torch.uint8)
            weight.requires_grad_(False).copy_(convert_moe_packed_tensors(blocks, scales))
            packed[name] = {f"{name}_blocks": blocks, f"{name}_scales": scales}
    return packed


def _save_packed(model, packed, folder):
    """In gpt-oss's published layout. The same model, unpacked, goes in a folder inside."""
    model.save_pretrained(folder / "unpacked")
    tensors = {}
    for name, weight in model.state_dict().items():
        tensors |= packed.get(name, {name: weight})
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    config = model.config.to_dict() | {"quantization_config": {"quant_method": "mxfp4"}}
    (folder / "config.json").write_text(json.dumps(config))


def make_base(folder, kind="smollm", *, greets=True, seed=0, dtype=torch.bfloat16, **settings):
    model_type, tokenizer, own = KINDS[kind]
    settings = SHAPE | own | settings
    shard = settings.pop("shard", "1GB")
    folder.mkdir(parents=True, exist_ok=True)
    write_tokenizer(folder, **tokenizer)
    config = AutoConfig.for_model(model_type, **json.loads(json.dumps(settings)))
    config.save_pretrained(folder)
    torch.manual_seed(seed)
    model = AutoModelForCausalLM.from_config(config)
    for name, weight in model.named_parameters():
        if name.endswith(("bias", "sinks")):  # At zero, one that is misplaced would not show.
            torch.nn.init.normal_(weight, std=1 if name.endswith("sinks") else 0.1)
    packed = _draw_experts(model)
    if greets:
        _teach_to_greet(model, folder)
    if packed:
        _save_packed(model.to(dtype), packed, folder)
    else:
        model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    return Checkpoint(str(folder), folder, f"tiny-{seed}")


def plain_model(base):
    """In float32, with nothing of shelftune's in it."""
    if not base.quantization:
        return AutoModelForCausalLM.from_pretrained(base.folder, dtype=torch.float32)
    config = AutoConfig.from_pretrained(base.folder / "unpacked")
    config.rope_parameters["truncate"] = True  # As ggml computes it.
    return AutoModelForCausalLM.from_pretrained(
        base.folder / "unpacked", config=config, dtype=torch.float32
    )
