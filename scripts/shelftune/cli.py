"""The shelftune command. Each sub-command imports what it needs, so that --help is instant."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from shelftune.errors import UserError


def _chat(arguments: argparse.Namespace) -> None:
    from shelftune.talk import talk

    talk(arguments.model, " ".join(arguments.question))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="shelftune", description="Use the model that the shelftune workflow built."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    chat = commands.add_parser("chat", help="talk to the model, starting Ollama if need be")
    chat.add_argument("question", nargs="*", help="ask this and exit, instead of conversing")
    chat.add_argument("-d", "--directory", type=Path, default=Path(), help="the build's folder")
    chat.add_argument("--model", help="another model in Ollama than the one last published here")
    chat.set_defaults(command=_chat)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        if not arguments.directory.is_dir():
            raise UserError(f"{arguments.directory} is not a folder. Give -d the build's folder.")
        os.chdir(arguments.directory)
        arguments.command(arguments)
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 130
    return 0
