"""The `shelftune` command, with a module for each sub-command."""

from shelftune.cli.entry import main as main
