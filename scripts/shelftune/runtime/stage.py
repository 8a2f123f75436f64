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
from typing import Any

import psutil

from shelftune.errors import UserError
from shelftune.runtime.files import read_json, write_json
from shelftune.runtime.invocation import as_typed, remember_call
from shelftune.runtime.progress import log, logging_to, progress, say

ERROR_PREFIX = "Error: "
STOPPED = "Stopped. Run the same command to go on."
INTERRUPTED = 130
FREE_SOME_DISK = "Free some disk space (`shelftune clean` lists what can go), and run again."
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
    """A stage that outlived a killed build would go on unseen, and hold the GPU."""

    def wait() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(owner)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(GRACE_SECONDS)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def advice(error: Exception) -> str | None:
    """The cause and the next step for a failure of the machine. None for any other error."""
    cause = " ".join(str(error).split()) or type(error).__name__
    number = getattr(error, "errno", None)
    if isinstance(error, UserError):
        return None
    if number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or _FULL_DISK.search(cause):
        return f"{cause}. {FREE_SOME_DISK}"
    if isinstance(error, MemoryError):
        return f"{cause}. Memory ran out. Close other programs, or run with --cores 1."
    if isinstance(error, OSError):
        return f"{cause}. Check the path, its permissions and the free disk space."
    return None


def say_error(message: str, stage: str | None) -> None:
    """Several stages share the console in a build, so the error names its stage there."""
    log(f"{ERROR_PREFIX}{message}")
    which = f"The {stage} stage stopped. " if stage else ""
    print(f"{ERROR_PREFIX}{which}{as_typed(message)}", file=sys.stderr, flush=True)


def _parse_flags(stage: Callable[..., object]) -> dict[str, Any]:
    parameters = dict(inspect.signature(stage, eval_str=True).parameters)
    config = parameters.pop("config", None)
    parser = argparse.ArgumentParser(description=stage.__doc__)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--build", type=Path, help="a file with the resolved config")
    parser.add_argument("--owner", type=int, help="stop when this process ends")
    for name, parameter in parameters.items():
        flag, default = f"--{name.replace('_', '-')}", parameter.default
        if parameter.kind == parameter.KEYWORD_ONLY:
            continue
        if parameter.annotation is bool:
            parser.add_argument(flag, action="store_true")
        else:
            required = default is parameter.empty
            parser.add_argument(flag, type=parameter.annotation, default=default, required=required)
    arguments = vars(parser.parse_args())
    build = read_json(path) if (path := arguments.pop("build")) else {}
    if "called_from" in build:
        remember_call(Path(build["called_from"]), build["flags"])
    if config:
        arguments["config"] = config.annotation.model_validate(build.get("config", {}))
    return arguments


def run_stage(stage: Callable[..., Mapping[str, float] | None]) -> None:
    """Call `stage` as a rule's command.

    A `config` parameter gets the config that the Snakefile resolved. Each other parameter
    becomes a flag of its annotated type, which is required unless it has a default. A stage whose
    work was done on another machine returns the time and memory that it took there.
    """
    arguments, started = _parse_flags(stage), time.monotonic()
    log_path, owner = arguments.pop("log"), arguments.pop("owner")
    if owner:
        _end_with(owner)
    with ExitStack() as stack:
        try:
            stack.enter_context(logging_to(log_path))
            with progress(stage.__name__.replace("_", " ").capitalize()):
                elsewhere = stage(**arguments)
            usage = {"seconds": round(time.monotonic() - started, 1), "peak_bytes": peak_bytes()}
            write_json(log_path.with_suffix(USAGE_SUFFIX), elsewhere or usage)
        except UserError as error:
            say_error(str(error), log_path.stem if owner else None)
            sys.exit(1)
        except KeyboardInterrupt:
            (log if owner else say)(STOPPED)  # A build says it once for all its stages.
            sys.exit(INTERRUPTED)
        except Exception as error:
            log(traceback.format_exc())
            if (message := advice(error)) is None:
                raise
            say_error(message, log_path.stem if owner else None)
            sys.exit(1)
