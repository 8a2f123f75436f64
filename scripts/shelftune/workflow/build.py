"""One run of the Snakefile: its resolved config, what makes each rule stale, and its hooks."""

import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from shelftune.config.layers import load_config
from shelftune.errors import UserError
from shelftune.library import library_fingerprint
from shelftune.progress import say
from shelftune.stage import CONFIG_VARIABLE, ERROR_PREFIX
from shelftune.workflow import guards
from shelftune.workflow.fingerprints import code_fingerprint, file_fingerprint


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        say(f"{ERROR_PREFIX}{error}")
        sys.exit(1)


class Build:
    def __init__(self, overrides: Mapping[str, Any]) -> None:
        with _plain_errors():
            self.config = load_config(overrides)
            self.library
        os.environ[CONFIG_VARIABLE] = self.config.model_dump_json()
        self.python = f"{shlex.quote(sys.executable)} -P"

    @cached_property
    def library(self) -> Path:
        return guards.resolve_library(self.config)

    def recipe(self, rule: str) -> dict[str, Any]:
        config = self.config.model_dump(mode="json")
        found = {
            "books": library_fingerprint(self.library, self.config.extract),
            "extract": [config["extract"], code_fingerprint("extract")],
        }
        if rule != "extract":
            curation = file_fingerprint(self.config.select.curation)
            found["select"] = [
                config["topic"],
                config["select"],
                curation,
                code_fingerprint("select"),
            ]
        if rule == "dataset":
            found["dataset"] = [config["dataset"], code_fingerprint("dataset")]
        return found
