"""Progress bars, and how long a long job will take.

Bars are drawn only if a caller asks for them with `shown`. Without that, a long job's estimate is a
warning.
"""

import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial

from rich.console import Console
from rich.progress import Progress

from qrc_hw.errors import InputError

_LONG_SECONDS = 90.0  # estimates are rough, so this is well short of a few minutes
_BEARABLE_SECONDS = 1800.0  # for a simulation that a run can do without
_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_LINES = 1.0, 600.0
_SHORTEST_TIMING = 3.0


class _Display:
    """The bars, and lines on how much is left, which also reach a log that shows no bars."""

    def __init__(self, bars: Progress) -> None:
        self.bars, self.advice = bars, ""
        self._next_line_at = 0.0

    def say(self, line: str) -> None:
        announce(f"{line} {self.advice}".strip())
        self._next_line_at, self.advice = time.monotonic() + _SECONDS_BETWEEN_LINES, ""

    def watch(self, finished: threading.Event) -> None:
        """Time the outermost bar from its first advance, before which kernels may be compiled."""
        began: dict[int, tuple[float, float]] = {}
        while not finished.wait(_SECONDS_BETWEEN_LOOKS):
            now, bar = time.monotonic(), next(iter(self.bars.tasks), None)
            if bar is None or not bar.completed:
                continue
            since, before = began.setdefault(bar.id, (now, bar.completed))
            if bar.completed > before and now >= max(since + _SHORTEST_TIMING, self._next_line_at):
                left = (bar.remaining or 0) * (now - since) / (bar.completed - before)
                if left > _LONG_SECONDS:
                    done = f"{bar.description}: {bar.percentage:.0f}% done"
                    self.say(f"{done}, and about {in_words(left)} left.")


_display: ContextVar[_Display | None] = ContextVar("progress", default=None)
_listener: ContextVar[Callable[[str], None]] = ContextVar("listener", default=lambda message: None)
_is_within_job: ContextVar[bool] = ContextVar("within a job", default=False)


def announce(message: str) -> None:
    """Tell the caller of `announcing` or `shown`, if there is one, how the work is going."""
    _listener.get()(message)


@contextmanager
def announcing(listener: Callable[[str], None]) -> Iterator[None]:
    """Pass what the enclosed work announces to this function."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def shown(say: Callable[[str], None] = lambda line: print(line, file=sys.stderr)) -> Iterator[None]:
    """Draw the progress of the enclosed work on standard error, and `say` what it announces."""
    console, finished = Console(stderr=True), threading.Event()
    bars = Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )
    with bars, announcing(say):
        token = _display.set(display := _Display(bars))
        watch = partial(copy_context().run, display.watch, finished)
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            finished.set()
            _display.reset(token)


@contextmanager
def bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar by so many units."""
    display = _display.get()
    if display is None:
        yield lambda done: None
        return
    added = display.bars.add_task(description, total=total)
    try:
        yield lambda done: display.bars.advance(added, done)
    finally:
        display.bars.remove_task(added)


@contextmanager
def job(seconds: Callable[[], float] | None, advice: str) -> Iterator[None]:
    """Say how long the enclosed work takes, if that is long and no job around it has done so.

    Args:
        seconds: gives the estimate; None if the caller has given its own.
        advice: a sentence that names the settings which shorten the work.
    """
    if not _is_within_job.get():
        _say_how_long(seconds, advice)
    token = _is_within_job.set(True)
    try:
        yield
    finally:
        _is_within_job.reset(token)


def bearable(seconds: float, beside: Callable[[], float] = lambda: 0.0) -> float:
    """This estimate for an optional simulation. Raises InputError if it is too long to wait for.

    Args:
        beside: gives the seconds of the work that it goes with, which it may always take too.
    """
    if seconds > _BEARABLE_SECONDS and seconds > beside():
        raise InputError(f"it would take about {in_words(seconds)}")
    return seconds


def in_words(seconds: float) -> str:
    """A duration, in minutes, hours or days."""
    minutes = max(1.0, seconds / 60)
    if minutes < 120:
        return f"{minutes:.0f} min"
    return f"{minutes / 60:.0f} hours" if minutes < 72 * 60 else f"{minutes / 60 / 24:,.0f} days"


def _say_how_long(seconds: Callable[[], float] | None, advice: str) -> None:
    if display := _display.get():
        display.advice = advice
    try:
        estimate = seconds() if seconds else 0.0
    except InputError:  # the work itself will be refused, with the better message
        return
    if estimate <= _LONG_SECONDS:
        return
    line = f"This will take about {in_words(estimate)}, by a rough estimate."
    if display:
        display.say(line)
    else:
        warnings.warn(f"{line} {advice}", stacklevel=1)
