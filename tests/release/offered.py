"""Prints, as JSON, the flags of each entry named on the command line, under any shelftune.

offered.py MODULE...   ->   {"MODULE [SUB-COMMAND]": {FLAG: whether it is required}}
"""

import argparse
import json
import runpy
import sys
from contextlib import suppress

found = {}


def note(parser, name):
    found[name] = {}
    for action in parser._actions:
        found[name] |= dict.fromkeys(action.option_strings, action.required)
        if isinstance(action, argparse._SubParsersAction):
            for command, inner in action.choices.items():
                note(inner, f"{name} {command}")


def stop_at_parsing(parser, *_):
    note(parser, module)
    raise SystemExit


argparse.ArgumentParser.parse_known_args = argparse.ArgumentParser.parse_args = stop_at_parsing
for module in sys.argv[1:]:
    with suppress(SystemExit):
        runpy.run_module(module, run_name="__main__").get("main")()
print(json.dumps(found))
