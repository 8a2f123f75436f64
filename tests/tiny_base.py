"""Real models of each family, small enough to train in seconds. They can only greet, and stop."""

import json
from random import Random

import torch
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.messages import message
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.train.rehearsal.tools import simple_conversations
from shelftune.train.rehearsal.wording import any_system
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
ZEPHYR = (
    "{% for m in messages %}<|{{ m.role }}|>\n{{ m.content + eos_token }}\n{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>\n{% endif %}"
)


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

# Each one's model type, tokenizer and own settings. Only tinyllama has a chat template.
KINDS = {
    "smollm": ("llama", CHATML | {"kind": "smollm"}, {"tie_word_embeddings": True}),
    "llama2": ("llama", _pieces(), {"num_key_value_heads": 4}),
    "tinyllama": ("llama", _pieces(template=ZEPHYR), {}),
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
        QWEN,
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

THINK = ["<think>", "</think>"]
GRANITE = {
    "kind": "dbrx",
    "special": _marks("end_of_text start_of_role end_of_role"),
    "eos": "<|end_of_text|>",
    "whole": QWEN["whole"],
}
GRANITE_FACTORS = {
    "attention_multiplier": 0.1,
    "embedding_multiplier": 3.0,
    "residual_multiplier": 0.5,
    "logits_scaling": 0.5,
}
GEMMA = {"kind": "gemma", "eos": "<eos>"}
GEMMA_SHAPE = {"head_dim": 64, "sliding_window": 32, "tie_word_embeddings": True}
GEMMA_SHAPE |= {"hidden_size": 64, "intermediate_size": 128}
GEMMA_SHAPE |= {"num_attention_heads": 2, "num_key_value_heads": 1}
GEMMA4_MARKS = [
    f
    for n in ("turn", "tool", "tool_call", "tool_response", "channel")
    for f in (f"<|{n}>", f"<{n}|>")
]
TOWER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
TOWER |= {"num_attention_heads": 1}

# Each of these has its makers' template, or for Gemma 3 that of Gemma 2, which has the same turns.
PUBLISHED_KINDS = {
    "qwen3.5": (
        "qwen3_5_text",
        QWEN | {"kind": "qwen35", "whole": QWEN["whole"] + THINK, "published": "Qwen3.5"},
        {
            "head_dim": 64,
            "layer_types": ["linear_attention", "full_attention"],
            "full_attention_interval": 2,
            "rope_parameters": {"rope_type": "default", "mrope_section": [3, 3, 2]},
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 4,
            "linear_key_head_dim": 32,
            "linear_value_head_dim": 32,
            "whole": (
                "qwen3_5",
                {
                    "hidden_size": 16,
                    "intermediate_size": 16,
                    "depth": 1,
                    "num_heads": 1,
                    "out_hidden_size": 128,
                },
            ),
        },
    ),
    "qwen3-moe": (
        "qwen3_moe",
        QWEN | {"whole": QWEN["whole"] + THINK, "published": "Qwen-Qwen3-0.6B"},
        {
            "head_dim": 64,
            "num_experts": 4,
            "num_experts_per_tok": 2,
            "moe_intermediate_size": 64,
            "norm_topk_prob": True,
        },
    ),
    "gemma3": (
        "gemma3_text",
        GEMMA
        | {
            "special": ["<pad>", "<eos>", "<bos>", "<unk>", "<start_of_turn>", "<end_of_turn>"],
            "bos": "<bos>",
            "published": "google-gemma-2",
        },
        GEMMA_SHAPE
        | {
            "num_hidden_layers": 6,
            "query_pre_attn_scalar": 64,
            "rope_scaling": {"rope_type": "linear", "factor": 8.0},
            "whole": ("gemma3", TOWER | {"image_size": 32, "patch_size": 2}),
        },
    ),
    "gemma4": (
        "gemma4_text",
        GEMMA
        | {
            "special": ["<bos>", "<eos>", "<pad>", "<unk>", "<|think|>", '<|"|>', *GEMMA4_MARKS],
            "published": "google-gemma-4",
        },
        GEMMA_SHAPE
        | {
            "num_hidden_layers": 4,
            "layer_types": ["sliding_attention", "full_attention"] * 2,
            "hidden_size": 128,
            "head_dim": 32,
            "global_head_dim": 64,
            "pad_token_id": 2,
            "num_kv_shared_layers": 2,
            "use_double_wide_mlp": True,
            "hidden_size_per_layer_input": 32,
            "vocab_size_per_layer_input": 1024,
            "final_logit_softcapping": 30.0,
            "whole": ("gemma4", TOWER | {"num_key_value_heads": 1, "position_embedding_size": 8}),
        },
    ),
    "smollm3": (
        "smollm3",
        CHATML
        | {"kind": "llama-bpe", "whole": QWEN["whole"] + THINK, "published": "HuggingFaceTB"},
        {"num_hidden_layers": 4, "tie_word_embeddings": True},
    ),
    "granite": ("granite", GRANITE | {"published": "ibm-granite-granite-4.1"}, GRANITE_FACTORS),
    "nemo": (
        "mistral",
        KINDS["mistral"][1] | {"kind": "tekken", "published": "mistralai-Mistral-Nemo"},
        {"sliding_window": None, "head_dim": 64},
    ),
    "phi4": (
        "phi3",
        CHATML
        | {"kind": "dbrx", "special": [*CHATML["special"], "<|im_sep|>"], "published": "phi-4"},
        {},
    ),
    # shelftune has no family for it, so llama.cpp's converter takes it.
    "granite-hybrid": (
        "granitemoehybrid",
        GRANITE | {"published": "ibm-granite-granite-4.0"},
        GRANITE_FACTORS
        | {
            "layer_types": ["mamba", "attention"],
            "position_embedding_type": "nope",
            "num_local_experts": 0,
            "num_experts_per_tok": 0,
            "shared_intermediate_size": 192,
            "mamba_n_heads": 4,
            "mamba_d_head": 64,
            "mamba_d_state": 16,
            "mamba_chunk_size": 32,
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
        tools = simple_conversations(1, random)[0].tools[: random.randint(0, 1)]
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


def _vary_norms(model):
    """They start all alike, at which one that is misplaced would not show."""
    for name, values in model.state_dict().items():
        if name.endswith(("norm.weight", "layer_scalar")):
            values += 0.1 * torch.randn_like(values)
        elif name.endswith("A_log"):  # A state that lasts, so that a leak between rows would show.
            values -= 4


def _with_a_vision_tower(text, model_type, tower):
    tied = text.config.tie_word_embeddings
    config = AutoConfig.for_model(
        model_type, text_config=text.config.to_dict(), vision_config=tower, tie_word_embeddings=tied
    )
    model = AutoModelForImageTextToText.from_config(config)
    model.model.language_model.load_state_dict(text.model.state_dict())
    model.lm_head.load_state_dict(text.lm_head.state_dict())
    return model


def make_base(folder, kind="smollm", *, greets=True, seed=0, dtype=torch.bfloat16, **settings):
    model_type, tokenizer, own = (KINDS | PUBLISHED_KINDS)[kind]
    settings = SHAPE | own | settings
    shard, whole = settings.pop("shard", "1GB"), settings.pop("whole", None)
    tokenizer = tokenizer | {"published": settings.pop("published", tokenizer.get("published"))}
    if settings.pop("offline", False):
        tokenizer = tokenizer | {"published": None}
    folder.mkdir(parents=True, exist_ok=True)
    write_tokenizer(folder, **tokenizer, size=settings.pop("tokens", 1000))
    config = AutoConfig.for_model(model_type, **json.loads(json.dumps(settings)))
    config.save_pretrained(folder)
    torch.manual_seed(seed)
    model = AutoModelForCausalLM.from_config(config)
    for name, weight in model.named_parameters():
        if name.endswith(("bias", "sinks")):  # At zero, one that is misplaced would not show.
            torch.nn.init.normal_(weight, std=1 if name.endswith("sinks") else 0.1)
    if kind in PUBLISHED_KINDS:
        _vary_norms(model)
    packed = _draw_experts(model) if kind == "gpt-oss" else {}
    if greets:
        _teach_to_greet(model, folder)
    if packed:
        _save_packed(model.to(dtype), packed, folder)
    else:
        model = _with_a_vision_tower(model, *whole) if whole else model
        model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    return Checkpoint(str(folder), folder, f"tiny-{seed}")


def plain_model(base):
    """In float32, with nothing of shelftune's in it."""
    if not base.quantization:
        return AutoModelForCausalLM.from_pretrained(
            base.folder, dtype=torch.float32, use_kernels=False
        )
    config = AutoConfig.from_pretrained(base.folder / "unpacked")
    config.rope_parameters["truncate"] = True  # As ggml computes it.
    return AutoModelForCausalLM.from_pretrained(
        base.folder / "unpacked", config=config, dtype=torch.float32, use_kernels=False
    )
