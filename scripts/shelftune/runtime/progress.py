"""Telling the user what happens: messages, bars on a terminal, and plain lines in the log."""

import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TextIO

from shelftune.runtime.invocation import as_typed

if TYPE_CHECKING:
    from rich.progress import Progress

LINE_SECONDS = 30.0
REDRAW_SECONDS = 0.5

_logs: list[TextIO] = []
_tasks: list["Task"] = []


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def amount(count: float, unit: str) -> str:
    return f"{count / 1e6:,.0f} MB" if unit == "bytes" else f"{count:,.0f} {unit}"


def counted(count: int, noun: str) -> str:
    """'1 book', '2 books'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def share(part: float, whole: float) -> str:
    """Never 0% of some, and never 100% of less than all."""
    percent = 100 * part / whole if whole else 0
    return f"{percent:.2g}%" if percent < 10 else f"{int(percent)}%"


def log(message: str) -> None:
    """Write to the stage's log alone."""
    for file in _logs:
        with suppress(OSError):  # A full disk must not hide the message that says so.
            file.write(f"{time.strftime('%H:%M:%S')} {message}\n")


def say(message: str) -> None:
    """Write to the console and the stage's log."""
    log(message)
    print(as_typed(message), file=sys.stderr, flush=True)


@contextmanager
def logging_to(path: Path, mode: Literal["w", "a"] = "w") -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode, encoding="utf-8", errors="backslashreplace", buffering=1) as file:
        _logs.append(file)
        try:
            yield
        finally:
            _logs.remove(file)
            with suppress(OSError):
                file.close()


@dataclass(eq=False)
class Task:
    """A step under way. `note` is free text for the end of its line."""

    title: str
    total: float | None
    unit: str
    done_before: float = 0
    done_now: float = 0
    note: str = ""
    started: float = field(default_factory=time.monotonic)

    def advance(self, count: float = 1) -> None:
        self.done_now += count

    @property
    def done(self) -> float:
        return min(self.done_before + self.done_now, self.total or math.inf)

    def status(self) -> str:
        elapsed = time.monotonic() - self.started
        parts = [f"{duration(elapsed)} so far"]
        if self.total:
            parts.insert(0, f"{self.done / self.total:.0%} of {amount(self.total, self.unit)}")
            if self.done_now > 0 and self.done < self.total:
                left = elapsed * (self.total - self.done) / self.done_now
                parts.append(f"about {duration(left)} left")
        elif self.done:
            parts.insert(0, amount(self.done, self.unit))
        return ", ".join([*parts, self.note] if self.note else parts)

    def line(self) -> str:
        return f"{self.title}: {self.status()}"


def advance(count: float) -> None:
    """Count work towards the step under way, from code that is only one part of that step."""
    if _tasks:
        _tasks[-1].advance(count)


def note(text: str) -> None:
    """Set the end of the line of the step under way, from code that is only one part of it."""
    if _tasks:
        _tasks[-1].note = text


@cache
def _bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TextColumn("{task.fields[status]}", markup=False),
        console=Console(file=sys.__stderr__),
        auto_refresh=False,
        transient=True,
    )


def _watch(task: Task, finished: threading.Event, every: float) -> None:
    """Report on a task until it ends. A thread does it, so that a stuck step still speaks."""
    terminal = sys.stderr.isatty()
    bar = None
    due = task.started + every
    while not finished.wait(min(REDRAW_SECONDS, every)):
        innermost = _tasks[-1] is task
        if time.monotonic() >= due:
            due = time.monotonic() + every
            if innermost:
                (log if terminal else say)(task.line())
        if terminal and (innermost or bar is not None):
            if bar is None:
                _bars().start()
                bar = _bars().add_task(task.title, total=task.total, status="")
            _bars().update(bar, completed=task.done, status=task.status(), visible=innermost)
            _bars().refresh()
    if bar is not None:
        _bars().remove_task(bar)
        if not _bars().tasks:
            _bars().stop()


@contextmanager
def progress(
    title: str,
    total: float | None = None,
    unit: str = "",
    *,
    done: float = 0,
    every: float = LINE_SECONDS,
) -> Iterator[Task]:
    """Show a step: a bar on a terminal, and a plain line `every` so many seconds otherwise.

    The log gets the lines in both cases. Of nested steps, the innermost is shown.
    """
    task = Task(title, total, unit, done_before=done)
    finished = threading.Event()
    watcher = threading.Thread(target=_watch, args=(task, finished, every), daemon=True)
    _tasks.append(task)
    watcher.start()
    try:
        yield task
    finally:
        finished.set()
        watcher.join()
        _tasks.remove(task)
