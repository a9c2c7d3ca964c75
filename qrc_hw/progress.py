"""Progress bars. The library is silent unless a caller asks for them with `shown`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import Progress

_display: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def shown() -> Iterator[None]:
    """Draw the progress of the enclosed work on standard error."""
    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


@contextmanager
def task(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar by so many units."""
    display = _display.get()
    if display is None:
        yield lambda done: None
        return
    bar = display.add_task(description, total=total)
    try:
        yield lambda done: display.advance(bar, done)
    finally:
        display.remove_task(bar)
