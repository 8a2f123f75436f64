"""The edge of every stage: its flags, its config, its log and how its errors end."""

import argparse
import errno
import inspect
import os
import re
import resource
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.files import write_json
from shelftune.invocation import as_typed
from shelftune.progress import log, logging_to, progress, say

CONFIG_VARIABLE = "SHELFTUNE_RESOLVED_CONFIG"
ERROR_PREFIX = "Error: "
STOPPED = "Stopped. Run the same command to go on."
OWNER_VARIABLE = "SHELFTUNE_OWNER"
FILES_VARIABLE = "SHELFTUNE_GPU_RULE_FILES"
TRAINS_HERE = "SHELFTUNE_TRAINS_HERE"
"""Set when the GPU rules are part of the run, and run on this machine."""
RETRAIN_VARIABLE = "SHELFTUNE_RETRAIN"
"""Set when the user has forced the train rule, which a stored adapter then does not satisfy."""
USAGE_SUFFIX = ".usage.json"
GRACE_SECONDS = 10

# How safetensors, SQLite, torch and NumPy say it, none of them with an error number.
_FULL_DISK = re.compile(
    r"no space left|quota exceeded|file too large|disk is full|disk I/O error|file write failed"
    r"|unexpected pos \d+ vs|requested and \d+ written",
    re.IGNORECASE,
)


def peak_bytes() -> int:
    """The resident memory of this process or of its largest child, whichever was more."""
    whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    peak = max(resource.getrusage(who).ru_maxrss for who in whose)
    return peak if sys.platform == "darwin" else peak * 1024


def _end_with(owner: int) -> None:
    """A stage that outlived a killed build would go on unseen, and hold the card."""

    def wait() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(owner)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(GRACE_SECONDS)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _advice(error: Exception) -> str | None:
    """None for an error that is a bug."""
    number = getattr(error, "errno", None)
    if number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or _FULL_DISK.search(str(error)):
        return "Free some disk space (`shelftune clean` lists what can go), and run again."
    if isinstance(error, MemoryError):
        return "Memory ran out. Close other programs, or run with --cores 1."
    if not isinstance(error, OSError):
        return None
    return "Check the path, its permissions and the free disk space."


def _say_error(message: str, stage: str | None) -> None:
    """In a build other stages speak too, so the console is told which one this is."""
    log(f"{ERROR_PREFIX}{message}")
    which = f"The {stage} stage stopped. " if stage else ""
    print(f"{ERROR_PREFIX}{which}{as_typed(message)}", file=sys.stderr, flush=True)


def run_stage(stage: Callable[..., Mapping[str, float] | None]) -> None:
    """Call `stage` as a rule's command.

    A `config` parameter gets the config that the Snakefile resolved. Each other parameter
    becomes a flag of its annotated type, which is required unless it has a default. A stage whose
    work was done on another machine returns the time and memory that it took there.
    """
    parameters = inspect.signature(stage, eval_str=True).parameters
    parser = argparse.ArgumentParser(description=stage.__doc__)
    parser.add_argument("--log", type=Path, required=True)
    for name, parameter in parameters.items():
        if name != "config" and parameter.kind != parameter.KEYWORD_ONLY:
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
    if owner := os.environ.get(OWNER_VARIABLE):
        _end_with(int(owner))
    with ExitStack() as stack:
        try:
            stack.enter_context(logging_to(log_path))
            with progress(stage.__name__.replace("_", " ").capitalize()):
                elsewhere = stage(**arguments)
            usage = {"seconds": round(time.monotonic() - started, 1), "peak_bytes": peak_bytes()}
            write_json(log_path.with_suffix(USAGE_SUFFIX), elsewhere or usage)
        except UserError as error:
            _say_error(str(error), log_path.stem if owner else None)
            sys.exit(1)
        except KeyboardInterrupt:
            (log if owner else say)(STOPPED)  # A build says it once for all its stages.
            sys.exit(130)
        except Exception as error:
            log(traceback.format_exc())
            if (advice := _advice(error)) is None:
                raise
            cause = " ".join(str(error).split()) or type(error).__name__
            _say_error(f"{cause}. {advice}", log_path.stem if owner else None)
            sys.exit(1)
