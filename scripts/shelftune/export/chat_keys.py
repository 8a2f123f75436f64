"""The GGUF keys that carry a chat format."""

from pathlib import Path
from typing import Any

from shelftune.models.chat.format import FILE, ChatFormat
from shelftune.models.chat.tokens import ChatTokenizer

# llama-server moves a system message into the first question, unless it sees the template print or
# compare its text. It does not follow that text through a filter.
READS_SYSTEM = '{%- if messages[0]["content"] == "" %}{% endif -%}\n'


def end_keys(folder: Path, chat: ChatFormat) -> dict[str, Any]:
    """Without all its end tokens, a model runs on past its tool call, which then does not parse."""
    special = ChatTokenizer(folder, chat).special
    ends = [special[end] for end in chat.ends]
    return {"tokenizer.ggml.eos_token_id": ends[0], "tokenizer.ggml.eos_token_ids": ends}


def trained_chat_keys(adapter: Path) -> dict[str, Any]:
    """Empty for an adapter that shelftune did not train."""
    if not (adapter / FILE).exists():
        return {}
    chat = ChatFormat.load(adapter)
    return end_keys(adapter, chat) | {"tokenizer.chat_template": READS_SYSTEM + chat.jinja}
