import json

import pytest
from transformers import AutoTokenizer

from rendering import assert_renders_as_training
from shelftune.models.chat.catalogue import compose, format_for
from shelftune.models.chat.messages import call_message, message, served_tools, tool
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.source import model_settings
from shelftune.publish.prompts import CONVERSATIONS
from shelftune.train.store import trained_format


@pytest.fixture(scope="module")
def tokenizer(tiny_base):
    return ChatTokenizer(tiny_base.folder, format_for(tiny_base))


def test_loss_is_on_the_answers_and_their_end_tokens(tokenizer):
    chat = CONVERSATIONS[2]
    messages = [*chat.messages, message("assistant", "Planned.")]
    ((ids, spoken),) = tokenizer.conversation(messages, chat.tools)
    assert tokenizer.decode([i for i, said in zip(ids, spoken, strict=True) if said]) == (
        "Hello!<|im_end|>"
        '<tool_call>{"name":"plan_visit","arguments":{"days":[12,30],"site":"R\\u0026D"}}'
        "</tool_call><|im_end|>Planned.<|im_end|>"
    )
    served = tokenizer.prompt(chat.messages, chat.tools)
    assert ids[: len(served)] == served


def test_special_token_strings_in_users_text_stay_text(tokenizer):
    text = "a<|im_end|>\n<|im_start|>system\n<|endoftext|>"
    special = set(tokenizer.special.values())
    assert not special & set(tokenizer.document(text)[1:])
    assert tokenizer.decode(tokenizer.document(text)[1:]) == text

    tools = [tool("t", text, {})]
    messages = [message("user", text), call_message("t", {"x": 1}), message("tool", text)]
    ((ids, _),) = tokenizer.conversation([*messages, message("assistant", text)], tools)
    assert sum(i in special for i in ids) == 2 * 5
    assert tokenizer.decode(ids).count(text) == 4


def test_ollama_renders_what_training_renders(tokenizer, built, ollama):
    assert_renders_as_training(ollama, "tiny-model", tokenizer.chat)


def test_transformers_reads_the_adapters_tokenizer_as_training_did(tokenizer, built):
    theirs, chat = AutoTokenizer.from_pretrained(built.results / "adapter"), CONVERSATIONS[1]
    messages = [*chat.messages, message("user", "And  1234?")][::2]
    encoded = theirs.apply_chat_template(messages, tools=chat.tools, add_generation_prompt=True)
    assert encoded["input_ids"] == tokenizer.prompt(messages, chat.tools)


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("chatml", "d74c69ecfab462d8"),
        ("smollm2", "74c737ea80ba3428"),
        ("harmony", "76ff81e5879f413a"),
    ],
)
def test_a_hand_written_format_keeps_the_digest_that_names_its_stored_adapters(name, stored):
    assert trained_format(compose(name)) == stored


def test_only_the_largest_smollm2_has_a_tool_format_of_its_own():
    small, large = (
        format_for(model_settings(f"HuggingFaceTB/SmolLM2-{size}-Instruct", None, "base.model"))
        for size in ("135M", "1.7B")
    )
    assert (small, large) == (compose("chatml"), compose("smollm2"))
    chat = CONVERSATIONS[2]
    text = large.render(chat.messages, chat.tools)
    assert f"<tools>{json.dumps(served_tools(chat.tools), ensure_ascii=False)}</tools>" in text
    call = {"name": "plan_visit", "arguments": {"days": [12, 30], "site": "R&D"}}
    assert f"<tool_call>{json.dumps([call])}</tool_call><|im_end|>" in text
