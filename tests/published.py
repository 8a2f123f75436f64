"""Real chat templates and vocabularies, from llama.cpp's sources."""

import ast
import re
from functools import cache

from shelftune.models.llama_cpp_source import llama_cpp_source

VOCABULARIES = ("qwen35", "llama-bpe", "gemma-4")
CASES = "tests/test-chat-template.cpp"


@cache
def _source():
    vocabularies = [f"models/ggml-vocab-{name}.gguf" for name in VOCABULARIES]
    return llama_cpp_source(["models/templates/", CASES, *vocabularies])


@cache
def templates():
    found = {path.stem: path.read_text() for path in _source().glob("models/templates/*.jinja")}
    cases = r'\.name= \*/ "(.*?)",\s*/\* \.template_str= \*/ (".*?"),\n'
    for name, text in re.findall(cases, (_source() / CASES).read_text()):
        found[name] = ast.literal_eval(text)
    return found


def template(name):
    """By the start of its name."""
    return next(text for known, text in templates().items() if known.startswith(name))


def vocabulary(name):
    return _source() / f"models/ggml-vocab-{name}.gguf"
