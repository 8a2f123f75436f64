"""The edge of every stage: its flags, its config, its log and how its errors end."""

import argparse
import inspect
import os
import resource
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.files import write_json
from shelftune.progress import log, logging_to, progress, say

CONFIG_VARIABLE = "SHELFTUNE_RESOLVED_CONFIG"
ERROR_PREFIX = "Error: "
USAGE_SUFFIX = ".usage.json"


def _peak_bytes() -> int:
    """The resident memory of this process or of its largest child, whichever was more."""
    whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    peak = max(resource.getrusage(who).ru_maxrss for who in whose)
    return peak if sys.platform == "darwin" else peak * 1024


def run_stage(stage: Callable[..., None]) -> None:
    """Call `stage` as a rule's command.

    A `config` parameter gets the config that the Snakefile resolved. Each other parameter
    becomes a flag of its annotated type, which is required unless it has a default.
    """
    parameters = inspect.signature(stage, eval_str=True).parameters
    parser = argparse.ArgumentParser(description=stage.__doc__)
    parser.add_argument("--log", type=Path, required=True)
    for name, parameter in parameters.items():
        if name != "config":
            parser.add_argument(
                f"--{name.replace('_', '-')}",
                type=parameter.annotation,
                default=parameter.default,
                required=parameter.default is parameter.empty,
            )
    arguments = vars(parser.parse_args())
    if "config" in parameters:
        arguments["config"] = Config.model_validate_json(os.environ.get(CONFIG_VARIABLE, "{}"))
    log_path, started = arguments.pop("log"), time.monotonic()
    with logging_to(log_path):
        try:
            with progress(stage.__name__.replace("_", " ").capitalize()):
                stage(**arguments)
            usage = {"seconds": round(time.monotonic() - started, 1), "peak_bytes": _peak_bytes()}
            write_json(log_path.with_suffix(USAGE_SUFFIX), usage)
        except UserError as error:
            say(f"{ERROR_PREFIX}{error}")
            sys.exit(1)
        except OSError as error:
            log(traceback.format_exc())
            say(f"{ERROR_PREFIX}{error}. Check the path, its permissions and the free disk space.")
            sys.exit(1)
        except KeyboardInterrupt:
            say("Stopped. Run the same command to go on.")
            sys.exit(130)
        except Exception:
            log(traceback.format_exc())
            raise
