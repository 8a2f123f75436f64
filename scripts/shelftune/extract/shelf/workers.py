"""Running each job in a process that may crash, hang or use too much memory, and fail alone."""

import contextlib
import errno
import gc
import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, wait
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import psutil
from pebble import ProcessExpired, ProcessPool

from shelftune.errors import UserError

Job = TypeVar("Job")
Result = TypeVar("Result")
Report = Callable[[str], None]
Cause = Literal["time", "memory", "crash", "error"]

POLL_SECONDS = 0.2
STOPS_EVERY_JOB = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
# A worker over a limit is killed by a signal, which works inside C code too.
CAUSES: dict[int, Cause] = {-signal.SIGALRM: "time", -signal.SIGUSR1: "memory"}

_note: Any = None
"""In a worker, the shared memory that holds the latest progress note."""


@dataclass(frozen=True, slots=True)
class Failure:
    cause: Cause
    detail: str = ""
    """For an error, its traceback."""


def run_isolated(
    work: Callable[[Job, Report], Result],
    jobs: Sequence[Job],
    workers: int,
    seconds: float,
    megabytes: float,
    report: Report,
    retry: bool = True,
) -> Iterator[tuple[Job, Result | Failure]]:
    """Yield each job as it ends. A job's clock restarts each time that it reports.

    A job whose process died is tried once more, alone: the others may have used up the memory.
    """
    if not jobs:
        return
    # Not fork: the progress display runs in threads, whose locks a child would inherit.
    context = multiprocessing.get_context("spawn")
    note = context.RawArray("c", 200)
    pool = ProcessPool(min(max(workers, 1), len(jobs)), 0, _start_worker, [note], context)
    crashed = []
    try:
        pending: dict[Future[Any], Job] = {
            pool.schedule(_run_job, [work, job, seconds]): job for job in jobs
        }
        while pending:
            for future in wait(pending, POLL_SECONDS).done:
                job = pending.pop(future)
                try:
                    outcome = future.result()
                except ProcessExpired as error:
                    outcome = Failure(CAUSES.get(error.exitcode, "crash"))
                except BrokenExecutor:
                    outcome = Failure("crash")
                if retry and outcome == Failure("crash"):
                    crashed.append(job)
                else:
                    yield job, outcome
            report(note.value.decode(errors="ignore"))
            _kill_workers_over(megabytes)
    finally:
        pool.stop()
        pool.join()
    yield from run_isolated(work, crashed, 1, seconds, megabytes, report, retry=False)


def _kill_workers_over(megabytes: float) -> None:
    for child in multiprocessing.active_children():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(child.pid)
            if process.memory_info().rss > megabytes * 1e6:
                process.send_signal(signal.SIGUSR1)


def _start_worker(note: Any) -> None:
    global _note
    _note = note
    gc.set_threshold(100_000)  # A book is a great many small objects, in no cycles.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _run_job(work: Callable[[Any, Report], Any], job: Any, seconds: float) -> Any:
    def report(note: str) -> None:
        _note.value = note.encode()[: len(_note) - 1]
        signal.setitimer(signal.ITIMER_REAL, seconds)

    signal.signal(signal.SIGUSR1, signal.SIG_DFL)
    report("")
    try:
        return work(job, report)
    except MemoryError:
        return Failure("memory")
    except Exception as error:
        if isinstance(error, UserError) or getattr(error, "errno", None) in STOPS_EVERY_JOB:
            raise
        return Failure("error", traceback.format_exc())
    finally:
        # A worker that dies between jobs would break the pool.
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
