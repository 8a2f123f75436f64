"""A teacher that runs a checkpoint in a private Ollama, with parallel slots."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Any

from shelftune.compute.device import Device
from shelftune.compute.hardware.memory import USABLE
from shelftune.compute.hardware.size import GPU_OVERHEAD, Size
from shelftune.folders import STORE
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.messages import message
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.to_gguf import ToGguf
from shelftune.ollama.client import Client
from shelftune.ollama.server import ollama_program, started_server
from shelftune.study.teachers.local import TOP_TOKENS
from shelftune.study.teachers.prompt import Prompt
from shelftune.study.teachers.served import ServedTeacher, sampling_options

MODEL = "teacher"
LOG = Path("logs/teacher-ollama.log")
CONTEXT = 2048
MOST_SLOTS = 64
CPU_SLOTS = 4
"""Each slot reads a task's preamble again, which is slow on a CPU."""


def slots_that_fit(size: Size, quant: str | None, device: Device) -> int:
    """Each slot has a whole context's KV cache from the start."""
    weights = size.weight_bytes(quant or "8bit", 2) + GPU_OVERHEAD
    each = 2 * size.layers * size.key_width * CONTEXT * 2
    fitting = int(USABLE * (device.free_bytes() - weights) / each)
    return max(1, min(fitting, CPU_SLOTS if device.kind == "cpu" else MOST_SLOTS))


class EngineTeacher(ServedTeacher):
    """Its prompts are the same as LocalTeacher's. The server starts only when there is work."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        device: Device,
        quant: str | None,
        slots: int | None,
        threads: int | None,
    ) -> None:
        self.name, self.identity = checkpoint.name, checkpoint.identity
        self.parameters = checkpoint.parameters
        self._checkpoint = checkpoint
        self._quant = checkpoint.quantization or quant
        super().__init__(slots or slots_that_fit(Size.of(checkpoint), self._quant, device))
        self._options = {"num_ctx": CONTEXT, "top_k": TOP_TOKENS, "top_p": 1, "repeat_penalty": 1}
        self._options |= {"num_gpu": 0} if device.kind == "cpu" else {}
        self._options |= {"num_thread": threads} if threads else {}
        self._stack = ExitStack()

    @cached_property
    def _ollama(self) -> Client:
        STORE.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix="teacher-", dir=STORE)
        home = Path(self._stack.enter_context(scratch)).absolute()
        ToGguf(self._checkpoint).write(home / "teacher.gguf", {})
        environment = os.environ | {
            "HOME": str(home),
            "OLLAMA_MODELS": str(home / "models"),
            "OLLAMA_NUM_PARALLEL": str(self.slots),
            # Ollama 0.24 crashes when it copies a shared prefix from slot to slot.
            "OLLAMA_MULTIUSER_CACHE": "0",
            "OLLAMA_KEEP_ALIVE": "-1",
        }
        server = started_server(ollama_program(), LOG, environment)
        ollama = Client(self._stack.enter_context(server))
        files = {"teacher.gguf": ollama.upload(home / "teacher.gguf")}
        (home / "teacher.gguf").unlink()
        # Ollama would turn MXFP4 experts into Q8_0, which doubles them.
        packing = {"mxfp4": None, "4bit": "q4_K_M"}.get(self._quant or "", "q8_0")
        ollama.create(MODEL, files=files, quantize=packing)
        return ollama

    @cached_property
    def _chat(self) -> ChatTokenizer:
        return ChatTokenizer(self._checkpoint.folder, format_for(self._checkpoint))

    def _text(self, prompt: Prompt) -> str:
        if not self._checkpoint.family.needs_chat_format:
            return prompt.preamble + prompt.query
        instruction, _, examples = prompt.preamble.partition("\n\n")
        frame = self._chat.decode(self._chat.direct_prompt([message("user", instruction)]))
        return frame + examples + prompt.query

    def load(self) -> None:
        self._ollama.ask("generate", model=MODEL, options=self._options)

    def generate(self, prompts: Sequence[Prompt]) -> list[str | None]:
        """Start the server here, so that the threads that ask it do not each start one."""
        return super().generate(prompts) if prompts and self._ollama else []

    def _ask(self, prompt: Prompt) -> Any:
        """A stop string would be cut from the reply, so the reply is ended by hanging up."""
        options = self._options | sampling_options(prompt)
        pieces = self._ollama.stream(
            "generate", model=MODEL, prompt=self._text(prompt), raw=True, options=options
        )
        reply = ""
        with closing(pieces):
            for piece in pieces:
                reply += piece.get("response", "")
                if prompt.is_answered(reply):
                    break
        return {"content": reply}

    def close(self) -> None:
        self._stack.close()
