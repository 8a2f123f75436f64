"""Keys of the stages that make and serve the model, and of the GPU box that they may run on."""

from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from shelftune.config.section import Section

MOST_FRESH_REHEARSAL = 2


class Base(Section):
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    revision: str | None = None
    original: str | None = None
    gguf: str | None = None
    ollama: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _gguf_may_stand_alone(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        if str(keys.get("model")).lower().endswith(".gguf"):
            keys = keys | {"gguf": keys["model"]}
        if keys.get("gguf") and keys.get("ollama"):
            raise ValueError("set `gguf` or `ollama`, not both")
        named = keys.get("gguf") or (keys.get("ollama") and f"ollama:{keys['ollama']}")
        return {"model": named} | keys if named else keys

    @property
    def gguf_alone(self) -> bool:
        """Whether training starts from the GGUF too, as no other model is named."""
        return self.model in (self.gguf, f"ollama:{self.ollama}")


class Train(Section):
    method: Literal["lora", "full"] = "lora"
    device: Literal["auto", "gpu", "cuda", "rocm", "mps", "cpu"] = "auto"
    quant: Literal["auto", "none", "4bit", "8bit"] = "auto"
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    max_length: Annotated[int, Field(ge=16)] = 1024
    epochs: PositiveInt = 1
    text_epochs: NonNegativeInt = 0
    max_steps: PositiveInt | None = None
    learning_rate: PositiveFloat = 2e-4
    full_rate_steps: NonNegativeInt = 0
    rank: PositiveInt = 32
    alpha: PositiveFloat | None = None
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    batch_size: PositiveInt = 16
    grad_accum: PositiveInt = 1
    target_modules: Annotated[list[str], Field(min_length=1)] | None = None
    optimizer: Literal["adamw", "adamw_whitened", "adamw_8bit"] = "adamw"
    adam_beta1: Annotated[float, Field(ge=0, lt=1)] = 0.9
    loraplus_ratio: PositiveFloat = 1.0
    scheduler: Literal["linear", "cosine", "constant"] = "linear"
    warmup: Annotated[float, Field(ge=0, le=1)] = 0.05
    weight_decay: NonNegativeFloat = 0.0
    max_grad_norm: NonNegativeFloat = 1.0
    validation: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    seed: NonNegativeInt = 0
    tool_rows: NonNegativeInt = 100
    general_rows: NonNegativeInt = 192
    reading_rows: NonNegativeInt = 200
    reading_chars: NonNegativeInt = 800
    fresh_rehearsal: Annotated[float, Field(ge=0, le=MOST_FRESH_REHEARSAL)] = 0.15
    decoys: Annotated[float, Field(ge=0, le=4)] = 1.0
    tool_kl: bool = False
    on_policy: bool = False
    question_loss: bool = False
    gpus: PositiveInt = 1
    recompute: bool | Literal["auto"] = "auto"
    log_seconds: Annotated[float, Field(gt=0, le=120)] = 30
    log_steps: PositiveInt | None = None
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 120
    keep_checkpoints: PositiveInt = 2
    tensorboard: bool = False

    def hyperparameters(self) -> dict[str, Any]:
        """The keys that shape the adapter. A new one needs a row in train.store.NEUTRAL."""
        hardware = {"device", "gpus", "recompute"}
        keeping = {"checkpoint_seconds", "keep_checkpoints"}
        return self.model_dump(
            exclude=hardware | keeping | {"log_seconds", "log_steps", "tensorboard"}
        )


class TrialSettings(Section):
    enabled: bool = False
    steps: PositiveInt = 40


class Eval(Section):
    questions: str | None = None
    general: Annotated[int, Field(ge=1, le=200)] = 200


class Export(Section):
    quantize: Annotated[
        Literal["F16", "Q8_0", "Q6_K", "Q5_K_M", "Q5_K_S", "Q5_0", "Q4_K_M", "Q4_K_S", "Q4_0"],
        BeforeValidator(lambda v: str(v).upper()),
    ] = "F16"

    @property
    def needs_llama_cpp(self) -> bool:
        """Merge writes F16 and Q8_0 itself, and leaves the other types to llama-quantize."""
        return self.quantize not in ("F16", "Q8_0")


class Ollama(Section):
    host: str | None = None
    overwrite: bool = False
    require_tools: bool = True
    accept_worse: bool = False
    parameters: dict[
        Annotated[str, Field(pattern=r"^[a-z_]+$")],
        Annotated[int | float | bool, Field(union_mode="left_to_right")],
    ] = Field(default_factory=dict)


EMBEDDING_MODEL = "ibm-granite/granite-embedding-97m-multilingual-r2"
ENGLISH_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
MULTILINGUAL_RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"


class Search(Section):
    sources: Annotated[int, Field(ge=1, le=20)] = 8
    min_score: float = -3.0
    reranker: str = ENGLISH_RERANKER
    embedding_model: str = EMBEDDING_MODEL
    dense: bool = True
    off_topic: bool = False
    excerpt_chars: Annotated[int, Field(ge=0, le=8000)] | None = None


class Ssh(Section):
    host: Annotated[str, Field(pattern=r"^\w[\w.@:%-]*$")] | None = None
    port: Annotated[int, Field(gt=0, lt=65536)] | None = None
    key: str | None = None
    config: str | None = None
    folder: Annotated[str, Field(min_length=1)] = "shelftune-worker"
    cache: str | None = None
    prefix: str = ""
    python: str | None = None
    torch_index: str | None = None
    ollama: Annotated[str, Field(min_length=1)] = "auto"
    patience: Annotated[float, Field(ge=0)] = 1800
