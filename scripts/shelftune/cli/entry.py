"""The shelftune command. A sub-command is imported only when it runs, so that --help is instant."""

import argparse
import gc
import importlib
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from shelftune.errors import UserError
from shelftune.runtime.invocation import CALL, as_typed, program, remember_call

KINDS = ("leftovers", "adapters", "caches", "tags", "checkpoints", "study")
"""What `clean` can delete. It is here so that --help need not import that command."""
ONLY_BY_NAME = ("checkpoints", "study")
"""These hold hours of GPU work that the next build would use."""
BRIEF = ("doctor", "plan", "search")
"""These import torch and soon end, so collecting garbage would only cost them half a second."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="shelftune",
        description="Turn your eBooks into an Ollama model that learns from them and calls tools.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if name != "init":
            added.add_argument("-d", "--directory", type=Path, help="the build's folder")
        return added

    init = command("init", "make a folder with a config and a place for books")
    init.add_argument("folder", type=Path, nargs="?", default=Path(), metavar="DIR")
    init.add_argument("--preset", metavar="NAME", help="the base and its settings; small if unset")
    init.add_argument("--topic", metavar="TEXT", help="the books' subject, in a line")
    run = command("run", "build the model; targets and other flags go to Snakemake")
    run.add_argument("--profile", help="slurm, ssh, or a profile's folder")
    command("doctor", "check the config, books, base, GPU, memory, disk and Ollama")
    plan = command("plan", "say what a build would run and study, and its hours, memory and disk")
    plan.add_argument("--json", action="store_true", dest="as_json", help="print it as JSON")
    plan.add_argument("--preset", metavar="NAME", help="plan for this preset, not the config's")
    plan.add_argument("--card", metavar="NAME", help="plan for this GPU, such as 'RTX 4090'")
    review = command(
        "review", "choose the books and chapters to keep, on a page that saves at once"
    )
    review.add_argument(
        "--host", default="127.0.0.1", help="any address but loopback needs SHELFTUNE_API_KEY"
    )
    review.add_argument(
        "--port", type=int, default=11481, metavar="N", help="%(default)s, or 0 for any free one"
    )
    review.add_argument("--no-browser", action="store_true", help="only print the page's address")
    review.epilog = "Other flags, such as --config and --configfile, go to Snakemake."
    search = command("search", "find passages in the books, with their chapter and page")
    search.add_argument("query", nargs="+", help="a question, or some words")
    search.add_argument("--json", action="store_true", help="print the sources as a JSON list")
    search.add_argument(
        "--count", type=int, choices=range(1, 21), default=0, metavar="N", help="at most so many"
    )
    search.add_argument(
        "--book", action="append", default=[], metavar="NAME", help="keep to this title or author"
    )
    chat = command("chat", "ask the model, which is shown what the books say and lists its sources")
    searched = chat.add_mutually_exclusive_group()
    searched.add_argument("--no-search", action="store_true", help="answer from the weights alone")
    searched.add_argument(
        "--book",
        action="append",
        default=[],
        dest="books",
        metavar="NAME",
        help="keep to this book; may be repeated",
    )
    chat.add_argument("--think", action="store_true", help="let a model that can think do so first")
    chat.add_argument("question", nargs="*", help="ask this and exit, instead of conversing")
    chat.add_argument("--model", help="another model in Ollama than the one last published here")
    serve = command("serve", "answer over HTTP: an OpenAI-compatible API, MCP, and a page")
    serve.add_argument(
        "--host", default="127.0.0.1", help="any address but loopback needs SHELFTUNE_API_KEY"
    )
    serve.add_argument(
        "--port", type=int, default=11480, metavar="N", help="%(default)s, or 0 for any free one"
    )
    serve.add_argument("--model", help="the default, in place of the model last published here")
    serve.add_argument(
        "--max-requests", type=int, default=16, metavar="N", help="refuse more than so many at once"
    )
    command("mcp", "give an MCP client, on stdio, tools to search and read the books")
    clean = command("clean", "list what builds have left behind, and delete it after a yes")
    clean.add_argument("kinds", nargs="*", metavar="KIND", help=f"only these: {', '.join(KINDS)}")
    clean.add_argument("--yes", action="store_true", help="do not ask")
    command("rollback", "give the model's name back to the build before")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    known, rest = parser.parse_known_args(argv)
    arguments = vars(known)
    name = arguments.pop("command")
    if name in ("run", "review"):
        arguments["passed_on"] = rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if name in BRIEF:
        gc.disable()
    try:
        directory = arguments.get("directory")
        if directory and not directory.is_dir():
            raise UserError(
                f"{directory} is not a folder. Make it with: "
                f"{program(Path.cwd())} init {shlex.quote(str(directory))}"
            )
        if any(argument.startswith("--configfile") for argument in rest):
            importlib.import_module("shelftune.config.layers").check_configfiles(rest)
        if name != "run":
            remember_call(Path.cwd())
            os.chdir(arguments.pop("directory", None) or ".")
        getattr(importlib.import_module(f"shelftune.cli.{name}"), name)(**arguments)
    except BrokenPipeError:  # The reader has had enough, as `head` soon has.
        return 141
    except (UserError, OSError) as error:
        print(as_typed(f"Error: {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 130
    finally:
        CALL.clear()
        if name in BRIEF:
            gc.freeze()
            gc.enable()
    return 0
