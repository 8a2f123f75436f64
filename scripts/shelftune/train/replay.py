"""The base's own answers to general questions, cached for every folder that uses that base."""

from collections.abc import Sequence
from pathlib import Path

from shelftune.chat.messages import Message
from shelftune.chat.tokens import ChatTokenizer
from shelftune.compute.model import Model, continue_prompts
from shelftune.files import digest, read_cached, write_json
from shelftune.folders import user_cache
from shelftune.models.checkpoint import Checkpoint
from shelftune.progress import progress

ANSWER_TOKENS = 32


def base_answers(
    base: Checkpoint,
    model: Model,
    tokenizer: ChatTokenizer,
    asked: Sequence[list[Message]],
    kept: Path,
) -> list[tuple[str, bool]]:
    """A copy is `kept` with the checkpoints: another machine would answer a little differently."""
    prompts = [tokenizer.direct_prompt(messages) for messages in asked]
    path = user_cache() / "replay" / f"{digest(base.identity, prompts, ANSWER_TOKENS)}.json"
    if cached := read_cached(kept) or read_cached(path):
        written = cached["answers"]
    else:
        with progress("Asking the base general questions", len(prompts), "questions") as task:
            written = continue_prompts(model, prompts, tokenizer.end, ANSWER_TOKENS, task.advance)
        write_json(path, {"answers": written})
    write_json(kept, {"answers": written})
    special = set(tokenizer.special.values())
    return [
        (tokenizer.decode([i for i in ids if i not in special]).strip(), ids[-1] == tokenizer.end)
        for ids in written
    ]
