"""Running each job in a process that may crash, hang or swell, at the cost of that job alone."""

import contextlib
import errno
import gc
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, Literal, TypeVar

import psutil

from shelftune.errors import UserError

Job = TypeVar("Job")
Result = TypeVar("Result")
Report = Callable[[str], None]

POLL_SECONDS = 0.2
START_SECONDS = 120
STOPS_EVERY_JOB = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


@dataclass(frozen=True, slots=True)
class Failure:
    cause: Literal["time", "memory", "crash", "error"]
    detail: str = ""
    """For an error, its traceback."""


class _Worker(Generic[Job]):
    def __init__(self, work: Callable[[Job, Report], Any], job: Job) -> None:
        # Not fork: the progress display runs in threads, whose locks a child would inherit.
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(work, far_end), daemon=True)
        self.process.start()
        far_end.close()
        self.give(job)

    def give(self, job: Job) -> None:
        self.job = job
        self.deadline = time.monotonic() + START_SECONDS
        with contextlib.suppress(OSError):  # A worker that has died is noticed when it is polled.
            self.pipe.send(job)

    def megabytes(self) -> float:
        try:
            return float(psutil.Process(self.process.pid).memory_info().rss / 1e6)
        except psutil.Error:
            return 0

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def run_isolated(
    work: Callable[[Job, Report], Result],
    jobs: Iterable[Job],
    workers: int,
    seconds: float,
    megabytes: float,
    report: Report,
) -> Iterator[tuple[Job, Result | Failure]]:
    """Yield each job as it ends. A job's clock restarts each time that it reports.

    A job whose process died is tried once more, alone: the others may have used up the memory.
    """
    again = []
    for job, outcome in _attempt(work, jobs, workers, seconds, megabytes, report):
        if isinstance(outcome, Failure) and outcome.cause == "crash":
            again.append(job)
        else:
            yield job, outcome
    yield from _attempt(work, again, 1, seconds, megabytes, report)


def _attempt(
    work: Callable[[Job, Report], Result],
    jobs: Iterable[Job],
    workers: int,
    seconds: float,
    megabytes: float,
    report: Report,
) -> Iterator[tuple[Job, Result | Failure]]:
    waiting = deque(jobs)
    busy: list[_Worker[Job]] = []
    try:
        while waiting or busy:
            while waiting and len(busy) < max(1, workers):
                busy.append(_Worker(work, waiting.popleft()))
            wait([worker.pipe for worker in busy], min(POLL_SECONDS, seconds))
            for worker in list(busy):
                kind, content = _news(worker, megabytes)
                if kind == "report":
                    worker.deadline = time.monotonic() + seconds
                    report(content)
                elif kind != "none":
                    job = worker.job
                    if kind == "done" and waiting:
                        worker.give(waiting.popleft())
                    else:
                        worker.stop()
                        busy.remove(worker)
                    yield job, content
    finally:
        for worker in busy:
            worker.stop()


def _news(worker: _Worker[Any], megabytes: float) -> tuple[str, Any]:
    if worker.pipe.poll():
        try:
            kind, content = worker.pipe.recv()
        except (EOFError, OSError):
            return "lost", Failure("crash")
        if kind == "raise":
            raise content
        return kind, content
    if time.monotonic() > worker.deadline:
        return "lost", Failure("time")
    if worker.megabytes() > megabytes:
        return "lost", Failure("memory")
    return "none", None


def _serve(work: Callable[[Any, Report], Any], pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent stops its workers itself.
    gc.set_threshold(100_000)  # A book is a great many small objects, in no cycles.
    threading.Thread(target=_end_with_parent, daemon=True).start()

    def report(note: str) -> None:
        pipe.send(("report", note))

    while True:
        try:
            job = pipe.recv()
        except EOFError:
            return
        report("")
        try:
            pipe.send(("done", work(job, report)))
        except MemoryError:
            pipe.send(("lost", Failure("memory")))
        except Exception as error:
            if isinstance(error, UserError) or getattr(error, "errno", None) in STOPS_EVERY_JOB:
                pipe.send(("raise", error))
            else:
                pipe.send(("done", Failure("error", traceback.format_exc())))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
