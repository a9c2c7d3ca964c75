"""The clocks that the benchmarks share."""

import resource
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from typing import NamedTuple


class Seconds(NamedTuple):
    wall: float
    cpu: float


def cpu_seconds(work: Callable[[], object], repeats: int = 2) -> float:
    """The best time of all threads together, after a warm-up."""
    work()
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeats))


def wall_seconds(work: Callable[[], object], repeats: int = 2) -> float:
    """The best time on the clock, so that a peer gains from every core that its BLAS uses."""
    return min(timeit.repeat(work, number=1, repeat=repeats))


def command_seconds(command: str, folder: str | None = None) -> Seconds:
    """The time of `qrc-hw` with these arguments, from the start of Python to its end."""

    def now() -> Seconds:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return Seconds(time.perf_counter(), used.ru_utime + used.ru_stime)

    start, arguments = now(), [sys.executable, "-m", "qrc_hw", *command.split()]
    finished = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(f"qrc-hw {command}: {finished.stderr}")
    return Seconds(now().wall - start.wall, now().cpu - start.cpu)
