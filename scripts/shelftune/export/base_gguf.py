"""The base_gguf rule: safetensors to an F16 GGUF."""

from functools import partial
from pathlib import Path

from gguf import GGML_QUANT_VERSION, LlamaFileType, TokenType

from shelftune.base.checkpoint import Checkpoint
from shelftune.base.source import open_model
from shelftune.base.vocabulary import read_vocabulary
from shelftune.errors import UserError
from shelftune.export.gguf_file import ARCHITECTURE, Tensor, TensorType, computed, entry, write_gguf
from shelftune.export.layout import Layout
from shelftune.progress import say
from shelftune.stage import run_stage

TOKEN_KEYS = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding"}


def _tokenizer_keys(base: Checkpoint) -> dict[str, object]:
    vocabulary = read_vocabulary(base)
    ids = range(base.config["vocab_size"])
    if max(vocabulary.tokens) >= len(ids):
        raise UserError(
            f"The tokenizer of {base.name} has more tokens than the model's {len(ids)} embeddings. "
            "Put the model's own tokenizer.json back."
        )

    def token_type(index: int) -> TokenType:
        if index in vocabulary.added:
            return TokenType.CONTROL if vocabulary.added[index] else TokenType.USER_DEFINED
        return TokenType.NORMAL if index in vocabulary.tokens else TokenType.UNUSED

    keys = {
        "ggml.model": "gpt2",
        "ggml.pre": vocabulary.pre_tokenizer,
        "ggml.tokens": [vocabulary.tokens.get(index, f"[PAD{index}]") for index in ids],
        "ggml.token_type": [int(token_type(index)) for index in ids],
        "ggml.merges": vocabulary.merges,
        "ggml.add_bos_token": vocabulary.adds_bos,
        **{f"ggml.{TOKEN_KEYS[role]}_token_id": id_ for role, id_ in vocabulary.roles.items()},
    }
    template = base.folder / "chat_template.jinja"
    if template.exists():
        keys["chat_template"] = template.read_text("utf-8")
    elif isinstance(own := base.settings("tokenizer_config.json").get("chat_template"), str):
        keys["chat_template"] = own
    return {f"tokenizer.{key}": value for key, value in keys.items()}


def _tensors(base: Checkpoint, layout: Layout) -> list[Tensor]:
    tensors = []
    for original, stored in sorted(base.tensors.items()):
        # With no output tensor, llama.cpp uses the embeddings, as tied weights do.
        tied = original == "lm_head.weight" and base.config.get("tie_word_embeddings")
        if tied or original.endswith("rotary_emb.inv_freq"):
            continue
        name = layout.name(original)
        if name is None:
            raise UserError(
                f"Tensor {original} of {base.name} has no place in a {layout.family.architecture} "
                "GGUF. Choose a base without additions to its architecture."
            )
        type_ = TensorType.F16 if len(stored.shape) > 1 else TensorType.F32
        tensors.append(computed(name, stored.shape, type_, partial(layout.rows, name, stored)))
    return tensors


def convert_base(base: Path, output: Path) -> None:
    checkpoint = open_model(base)
    layout = Layout(checkpoint)
    architecture = layout.family.architecture
    keys = {
        ARCHITECTURE: architecture,
        "general.type": "model",
        "general.name": Path(checkpoint.name).name,
        "general.file_type": int(LlamaFileType.MOSTLY_F16),
        "general.quantization_version": GGML_QUANT_VERSION,
        **{f"{architecture}.{key}": value for key, value in layout.hyperparameters.items()},
        **_tokenizer_keys(checkpoint),
    }
    tensors = _tensors(checkpoint, layout)
    write_gguf(output, {key: entry(value) for key, value in keys.items()}, tensors)
    say(f"Converted the base: {len(tensors)} tensors in {output}.")


if __name__ == "__main__":
    run_stage(convert_base)
