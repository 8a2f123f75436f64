"""docs/api.md is the public Python interface."""

import ast
import re
import subprocess
import sys
from importlib import import_module

from shelftune.folders import BUNDLE
from shelftune.runtime.digests import PACKAGE

PAGE = (BUNDLE / "docs/api.md").read_text()


def test_the_page_lists_what_the_modules_export():
    listed, module = set(), ""
    for named, name in re.findall(
        r"^\| (?:`(shelftune[\w.]*)` )?\| `(\w+)` \|", PAGE, re.MULTILINE
    ):
        module = named or module
        listed.add((module, name))
    exported = set()
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        for names in re.findall(
            r"^__all__ = (\[.*?\])", path.read_text(), re.MULTILINE | re.DOTALL
        ):
            module = ".".join(parts).removesuffix(".__init__")
            exported |= {(module, name) for name in ast.literal_eval(names)}
    assert listed == exported
    assert all(hasattr(import_module(module), name) for module, name in listed)


def test_its_example_runs(built):
    example = PAGE.partition("```python\n")[2].partition("```")[0]
    printed = subprocess.check_output([sys.executable, "-c", example], cwd=built.path, text=True)
    assert "growing-tomatoes.txt 0\n" in printed and "(options-handbook." in printed
