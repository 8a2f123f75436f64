from contextlib import nullcontext
from dataclasses import replace
from tempfile import TemporaryFile

import torch

from shelftune.compute.device import Device
from shelftune.compute.model import load_model
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.train import probes
from shelftune.train.attention import attend_within_examples
from shelftune.train.examples import Encoder, TokenFile
from shelftune.train.schedule import Schedule
from tiny_tokenizers import HANDBOOK

CPU = Device("cpu", torch.float32)


def test_a_special_token_in_second_place_matters_only_if_it_could_win(untrained):
    """SmolLM3 ranks <|im_start|> second after most questions, 11 nats behind <think>."""
    base = untrained("smollm")
    tokenizer = ChatTokenizer(base.folder, format_for(base))
    logprobs = torch.full([base.config["vocab_size"]], -30.0)
    logprobs[word := tokenizer.plain("a")[0]] = 0
    logprobs[tokenizer.special["<|im_start|>"]] = -11
    assert word in probes._likeliest(logprobs, tokenizer)
    logprobs[tokenizer.end] = -1
    assert not probes._likeliest(logprobs, tokenizer)


def test_raw_text_cannot_crowd_out_chats_and_the_search_takes_few_passes(tiny_base):
    tokenizer = ChatTokenizer(tiny_base.folder, format_for(tiny_base))
    model, passes = load_model(tiny_base, CPU), []
    attend_within_examples(model)
    model.get_decoder().register_forward_hook(lambda *_: passes.append(1))
    with TemporaryFile() as file:
        rows = TokenFile(file)
        order = rows.add(Encoder(tokenizer, 32).row("text", {"text": HANDBOOK}))
        found = probes.measure_probes(
            model, CPU, tokenizer, Schedule(rows, order, 8), nullcontext()
        )
    assert len(order) > 30 and len(passes) <= 6
    chats = [probe.prompt for probe in found if probe.chat]
    assert chats and all("<|im_start|>assistant\n" in prompt for prompt in chats)
    assert len(chats) < len(found)


def test_a_template_that_is_not_ascii_still_gives_chat_prompts(tiny_base):
    """DeepSeek's role tokens have full-width bars. Publishing fails without a chat probe."""
    chat = format_for(tiny_base)
    tokenizer = ChatTokenizer(tiny_base.folder, replace(chat, jinja="\uff5c" + chat.jinja))
    found = probes._candidates(Schedule(None, [], 8), tokenizer)
    assert len(found) == 8 and all(found.values())
    assert all(prompt.startswith("\uff5c") for prompt in found)
