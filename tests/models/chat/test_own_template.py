"""A base is trained as its own template renders, or is refused with the difference."""

import json
import re
import shutil
from dataclasses import replace
from random import Random

import pytest
from transformers import AutoTokenizer

from published import template, templates
from rendering import NESTED, assert_renders_as_training
from shelftune.errors import UserError
from shelftune.export.base_gguf import convert_base
from shelftune.export.chat_keys import READS_SYSTEM
from shelftune.models.chat.catalogue import compose, format_for
from shelftune.models.chat.messages import call_message, message, served_messages, served_tools
from shelftune.models.chat.own_template import OwnTemplate
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.source import model_files, model_identity, record_model
from shelftune.publish.definition import Definition
from shelftune.publish.release import staged
from shelftune.train.rehearsal.tools import simple_conversations
from tiny_tokenizers import write_tokenizer

TURNS = (
    "{% for m in messages %}«{{ m.role | upper }}» {{ m.content | trim }}BODY<|over|>\n{% endfor %}"
)
PROMPT = "{% if add_generation_prompt %}«ASSISTANT» {% endif %}"
CALLS = "{% for c in m.tool_calls or [] %}<|do|>{{ c.function | tojson }};{% endfor %}"
LISTING = "{% for t in tools or [] %}«TOOL» {{ t | string }}\n{% endfor %}"
PLAIN = TURNS.replace("BODY", "") + PROMPT
WITH_TOOLS = LISTING + TURNS.replace("BODY", CALLS) + PROMPT
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SENTENCEPIECE = ("mistralai/Mistral-7B", "Mistral-Large", "microsoft-Phi-3.5")

# Whether each lists tools, and whether it shows calls.
PUBLISHED = {
    "Qwen-Qwen2.5": (True, True),
    "Qwen-Qwen3-0.6B": (True, True),
    "Qwen3.5": (True, True),
    "Qwen-QwQ": (True, True),
    "meta-llama-Llama-3.2": (True, True),
    "mistralai-Mistral-Nemo": (True, True),
    "Mistral-Large-Instruct-2407": (True, True),
    "ibm-granite-granite-4.1": (True, True),
    "ibm-granite-granite-3.3": (True, False),
    "google-gemma-4": (True, True),
    "deepseek-ai-DeepSeek-R1-Distill-Llama": (False, False),
    "deepseek-ai-DeepSeek-R1-Distill-Qwen": (False, False),
    "HuggingFaceTB-SmolLM3": (False, False),
    "phi-4": (False, False),
    "microsoft-Phi-3.5": (False, False),
    "mistralai/Mistral-7B-Instruct-v0.2 (mistralai": (False, False),
    "openai-gpt-oss": (True, True),
}


def base_with(folder, source, kind="qwen2", model_type="llama"):
    """It has no weights, as a base has none when it is checked."""
    marks = r"<[|｜][\w▁/]+[|｜]>|<\|\w+>|<\w+\|>"
    marks += r"|\[/?[A-Z_]{4,}\]" if "[TOOL_CALLS]" in source else ""
    bos = "<bos>" if model_type == "gemma4_text" else "<s>"
    special = [*dict.fromkeys([bos, "<unk>", "</s>", *re.findall(marks, source)])]
    folder.mkdir(exist_ok=True)
    write_tokenizer(folder, kind, special, "</s>", template=source)
    if kind == "sentencepiece":  # As Mistral's and Phi-3's are.
        tokenizer = json.loads((folder / "tokenizer.json").read_text())
        spacing = {"type": "Metaspace", "replacement": "▁", "split": False}
        first = "always" if "<|end|>" in special else "first"
        tokenizer |= {"normalizer": None, "pre_tokenizer": spacing | {"prepend_scheme": first}}
        for token in tokenizer["added_tokens"]:
            token["rstrip"] = "|" in token["content"]
        (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
    return Checkpoint("own", folder, "")


def published_base(folder, name):
    kind = "sentencepiece" if name.startswith(SENTENCEPIECE) else "qwen2"
    return base_with(folder, template(name), kind, "gemma4_text" if "gemma-4" in name else "llama")


def for_transformers(messages):
    """With the ids that some templates demand, and without keys that others take for a call."""
    shown = [
        {key: value for key, value in m.items() if value != []} for m in served_messages(messages)
    ]
    for entry in shown:
        entry["tool_call_id"] = "call00000"
        for call in entry.get("tool_calls", []):
            call |= {"id": "call00000", "type": "function"}
    return shown


def assert_renders_as_transformers(base, lists_tools, shows_calls):
    """On other conversations than those by which the format was chosen."""
    (settings := base.folder / "tokenizer_config.json").write_text(
        json.dumps(
            json.loads(settings.read_text()) | {"tokenizer_class": "PreTrainedTokenizerFast"}
        )
    )
    ours, theirs = (
        ChatTokenizer(base.folder, format_for(base)),
        AutoTokenizer.from_pretrained(base.folder),
    )
    random = Random(2)
    for tools in (simple_conversations(1 + n, random)[0].tools for n in range(3)):
        name = tools[0]["function"]["name"]
        called = call_message(name, {"at": "a <b> é", "n": [1.5, {"k": None}], "on": False})
        messages = [message("system", "Mind the shop."), message("user", "Who's there?")]
        messages += [message("assistant", "I am.\nAnd you?"), message("user", "A buyer.")]
        messages += [called, message("tool", '"Done"') | {"tool_name": name}] * shows_calls
        for count in range(2, len(messages) + 1, 2):
            for think in (True, False):
                offered = tools if lists_tools and count != 4 else []
                text = theirs.apply_chat_template(
                    for_transformers(messages[:count]),
                    tools=served_tools(offered) or None,
                    add_generation_prompt=True,
                    tokenize=False,
                    enable_thinking=think,
                )
                text = re.sub(r"(?m)^(Today Date|Current date): .*\n", "", text)
                if not think and text.endswith("<think>\n"):  # It has no switch of its own.
                    text += "\n</think>\n\n"
                rendered = ours.rendered(ours.chat.render(messages[:count], offered, think=think))
                wanted = theirs.encode(text, add_special_tokens=False)
                assert rendered == wanted, set(ours.decode(rendered).split("\n")) ^ set(
                    text.split("\n")
                )


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_template_gives_the_tokens_that_transformers_gives(name, tmp_path):
    assert_renders_as_transformers(published_base(tmp_path, name), *PUBLISHED[name])


@pytest.mark.slow
def test_harmony_spells_nested_types_as_the_published_template_does(tmp_path):
    base = published_base(tmp_path, "openai-gpt-oss")
    asked = [message("user", "Hi")]
    assert format_for(base) == compose("harmony")
    assert compose("harmony").render(asked, [NESTED]) == OwnTemplate(base).render(asked, [NESTED])


@pytest.mark.parametrize("source", [PLAIN, WITH_TOOLS], ids=["plain", "with tools"])
def test_a_made_up_template_is_trained_in(source, tmp_path):
    base = base_with(tmp_path, source)
    assert_renders_as_transformers(base, *[source == WITH_TOOLS] * 2)
    tokenizer = ChatTokenizer(base.folder, format_for(base))
    ((ids, said),) = tokenizer.conversation([message("user", "Hi"), message("assistant", "Ho")])
    assert tokenizer.decode(ids) == "«USER» Hi<|over|>\n«ASSISTANT» Ho<|over|>"
    assert tokenizer.decode(ids[said.index(True) :]) == "Ho<|over|>"


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        (PLAIN.replace("»", " {{ loop.index }}»", 1), "its template has '.*\n *shelftune has"),
        (
            PLAIN.replace("| trim", "| upper"),
            "changes or leaves out",
        ),
        (WITH_TOOLS.replace("t | string", "t.function.name"), "lists a tool as '.*«TOOL»"),
        (WITH_TOOLS.replace("c.function | tojson", "c.function"), "writes a call as .*<|do|>"),
        (PLAIN.replace("<|over|>", ""), "holds no special token"),
        ("{% for m in messages %}", "It fails: Unexpected end of template"),
        ("<|im_start|>{{ raise_exception('Never') }}<|im_end|>", "It fails: Never"),
    ],
)
def test_a_template_that_ollama_cannot_follow_is_refused_with_the_difference(
    source, shown, tmp_path
):
    with pytest.raises(UserError, match=shown):
        format_for(base_with(tmp_path, source))


def test_a_template_that_renders_as_a_listed_format_keeps_that_and_its_stored_adapters(tmp_path):
    assert format_for(base_with(tmp_path, CHATML)) == compose("chatml")
    assert format_for(base_with(tmp_path, re.sub("(}}|nt)\n", r"\1<|im_sep|>", CHATML))) != compose(
        "chatml"
    )


def test_a_base_with_no_template_is_trained_in_chatml_and_ends_with_its_eos_token(tmp_path):
    tokenizer = ChatTokenizer(tmp_path, format_for(base_with(tmp_path, "", "sentencepiece")))
    ((ids, said),) = tokenizer.conversation([message("user", "Hi"), message("assistant", "Ho")])
    assert tokenizer.decode(ids) == "<|im_start|>user\nHi</s>\n<|im_start|>assistant\nHo</s>"
    assert ids[-1] == tokenizer.special["</s>"] and said[-1]


def test_a_base_that_shelftune_trained_keeps_its_stored_format_here_and_on_the_box(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    base = base_with(tmp_path / "here", PLAIN)
    stored = replace(compose("chatml"), jinja="{{ 'A format of an earlier release' }}")
    stored.save(base.folder)
    (box := tmp_path / "box").mkdir()
    for file in model_files(base.folder):
        shutil.copy(file, box)
    assert format_for(base) == format_for(Checkpoint("sent", box, "")) == stored
    (box / "chat_format.json").unlink()
    assert model_identity(str(box)) == model_identity(str(base.folder))


def test_a_gguf_from_shelftune_is_a_base_though_its_format_is_not_listed(tmp_path):
    """Its template has other turns than ChatML's, and shelftune's short tool format."""
    source = READS_SYSTEM + compose("chatml").jinja.replace("<|im_start|>", "<|turn|>")
    chat = format_for(base_with(tmp_path, source))
    assert chat.render([message("user", "Hi")]) == "<|turn|>user\nHi<|im_end|>\n<|turn|>assistant\n"
    assert "<tools>" in chat.render([message("user", "Hi")], [NESTED])


@pytest.mark.parametrize("model_type", ["qwen2", "qwen3"])
def test_a_qwen_whose_template_has_no_tools_gets_qwens_tool_format(model_type, tmp_path):
    chat = format_for(base_with(tmp_path, CHATML, model_type=model_type))
    messages = [message("user", "Go."), call_message("nested", {"f": "x"}), message("tool", "Done")]
    assert chat.render(messages, [NESTED]).endswith(
        '<tool_call>\n{"name": "nested", "arguments": {"f": "x"}}\n</tool_call><|im_end|>\n'
        "<|im_start|>user\n<tool_response>\nDone\n</tool_response><|im_end|>\n"
        "<|im_start|>assistant\n"
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Qwen-QwQ", "deepseek-ai-DeepSeek-R1-Distill-Llama", "Qwen3.5"])
def test_a_model_whose_prompt_opens_its_thinking_is_given_the_closing(name, tmp_path):
    base = published_base(tmp_path, name)
    tokenizer, asked = ChatTokenizer(base.folder, format_for(base)), [message("user", "Hi")]
    for thinking, trained in (("", "Ho"), ("Hm.", "Hm.\n</think>\n\nHo")):
        answer = message("assistant", "Ho") | {"thinking": thinking}
        ((ids, said),) = tokenizer.conversation([*asked, answer])
        given = tokenizer.prompt(asked) if thinking else tokenizer.direct_prompt(asked)
        assert ids[: said.index(True)] == given
        assert tokenizer.decode(ids[len(given) : -1]) == trained


@pytest.mark.slow
def test_every_template_that_llama_cpp_has_is_followed_or_refused(tmp_path):
    followed = []
    for name, source in templates().items():
        added = [{"content": text} for text in {"</s>", *re.findall(r"<[^<>\s]+>", source)}]
        (tmp_path / "tokenizer.json").write_text(json.dumps({"added_tokens": added}))
        settings = {"chat_template": source, "bos_token": "<s>", "eos_token": "</s>"}
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
        try:
            format_for(Checkpoint(name, tmp_path, ""))
            followed.append(name)
        except UserError as refusal:
            assert "Choose another base" in str(refusal)
    assert len(followed) > len(templates()) / 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["meta-llama-Llama-3.2", "ibm-granite-granite-3.3", "Qwen-QwQ", "made up", "smollm2"]
)
def test_ollama_renders_each_spelling_as_training_does(name, tmp_path, untrained, ollama):
    """Those that no family of tests/models has."""
    if name == "smollm2":
        chat = compose(name)
    else:
        made_up = name == "made up"
        chat = format_for(
            base_with(tmp_path, WITH_TOOLS) if made_up else published_base(tmp_path, name)
        )
    definition = Definition("spelling", "", chat.go, chat.stops, {"num_thread": 1})
    record_model(tmp_path / "base.json", untrained("qwen2"))
    convert_base(tmp_path / "base.json", tmp_path / "base.gguf")
    with staged(ollama, definition, tmp_path / "base.gguf") as model:
        assert_renders_as_training(ollama, model, chat)


def test_a_tool_format_that_the_template_only_hints_at_is_its_makers(tmp_path):
    """Phi-4-mini's template takes tools as a field of the system message, and shows no calls."""
    hint = "{% if m.tools %}<|tool|>{{ m.tools }}<|/tool|>{% endif %}"
    chat = format_for(base_with(tmp_path, TURNS.replace("BODY", hint) + PROMPT))
    tools, asked = served_tools([NESTED]), [message("system", "Be brief."), message("user", "Go.")]
    text = chat.render([*asked, call_message("nested", {"f": "x"})], tools, prompt=False)
    assert f"Be brief.<|tool|>{json.dumps(tools)}<|/tool|><|over|>" in text
    call = '<|tool_call|>[{"name": "nested", "arguments": {"f": "x"}}]<|/tool_call|>'
    assert text.endswith(f"«ASSISTANT» {call}<|over|>")
