"""Starts the workers, gives them work, and turns their failures into errors that say what to do.

A worker takes seconds to start, so it waits for further runs until this process ends.
"""

import atexit
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import uv

from qrc_hw import progress
from qrc_hw.errors import QrcError
from qrc_hw.execution.engines.dynamics import worker
from qrc_hw.model.pulses.waveform import Waveform
from qrc_hw.solvers.pulsed.readings import Integrator
from qrc_hw.solvers.pulsed.system import System

# By the id of the process that started them, since a fork must not share its parent's, and then
# by their interpreter. Threads need no lock, since each use is one `pop` or `append`.
_idle: dict[tuple[int, str | Path | None], list["Worker"]] = defaultdict(list)


class Workers:
    """One run's use of the workers. One more starts whenever all are busy.

    Args:
        python: their interpreter; None for the one that uv sets up.
    """

    def __init__(self, python: str | Path | None) -> None:
        self._python = python
        self._busy: set[Worker] = set()

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        """Stop the workers whose answers were not read, after an error or an interruption."""
        with suppress(KeyError):  # none is left
            while True:
                self._busy.pop().stop()

    def integrator(self, system: System) -> Integrator:
        """What evolves this system's states, inside a `with` block. Threads may call it at once."""
        operators = worker.packed(system_arrays(system))

        def evolve(states: np.ndarray, waveform: Waveform, _: Waveform, times: np.ndarray) -> Any:
            pulse = {each.name: getattr(waveform, each.name) for each in fields(waveform)}
            batch = worker.packed(pulse | {"states": states, "times": times})
            with self._borrowed() as free:
                return free.ask(operators, batch)["states"]

        return evolve

    @contextmanager
    def _borrowed(self) -> Iterator["Worker"]:
        """A free worker. It becomes idle again only if the block ends without an error."""
        idle = _idle[os.getpid(), self._python]
        free = _still_running(idle) or Worker(self._python)
        self._busy.add(free)
        yield free
        with suppress(KeyError):  # the run has ended meanwhile, and stopped it
            self._busy.remove(free)
            idle.append(free)


def _still_running(idle: list["Worker"]) -> "Worker | None":
    """Take a worker from the list, and drop any that died while they waited."""
    with suppress(IndexError):  # none is left
        while not (last := idle.pop()).is_running:
            last.stop()
        return last
    return None


@atexit.register
def stop_idle_workers() -> None:
    """End this process's waiting workers. A later run starts new ones."""
    for owner, python in list(_idle):
        if owner == os.getpid():
            for each in _idle.pop((owner, python)):
                each.stop()


class Worker:
    """A process that runs `worker.py`, with the pipes to it.

    Raises:
        QrcError: if its interpreter cannot be started.
    """

    def __init__(self, python: str | Path | None) -> None:
        self._python, self._is_ready = python, False
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (`stop` closes it)
        try:
            self._process = subprocess.Popen(
                worker_command(python),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=worker_environment(),
            )
        except OSError as error:
            self._log.close()
            raise QrcError(f"{_cannot_start(python)}: {error}") from error
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout

    @property
    def is_running(self) -> bool:
        """Whether its process is still there."""
        return self._process.poll() is None

    def ask(self, system: bytes, batch: bytes) -> dict[str, np.ndarray]:
        """The answer to a request. Raises QrcError if the worker ends instead."""
        if not self._is_ready:
            cannot_start = _cannot_start(self._python)
            with progress.bar("starting qiskit-dynamics", 1), self._if_it_ends(cannot_start):
                worker.receive(self._answers)
            self._is_ready = True
        died = "the pulse-level worker died; if it was killed, memory may have run out"
        with self._if_it_ends(died):
            worker.send(self._requests, system)
            worker.send(self._requests, batch)
            return worker.unpacked(worker.receive(self._answers))

    def stop(self) -> None:
        """End its process, whatever that is doing."""
        self._process.terminate()
        with suppress(BrokenPipeError):
            self._requests.close()
        self._answers.close()
        self._process.wait()
        self._log.close()

    @contextmanager
    def _if_it_ends(self, message: str) -> Iterator[None]:
        """Turn a closed pipe into a QrcError with this message and the worker's last lines."""
        try:
            yield
        except (EOFError, BrokenPipeError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            self._log.seek(0)
            last = "\n".join(self._log.read().decode(errors="replace").splitlines()[-6:])
            # A private index's address can hold a password.
            last = re.sub(r"://[^/\s]*@", "://", last)
            status = self._process.poll()
            raise QrcError(f"{message} (exit status {status})\n{last}".strip()) from None


def _cannot_start(python: str | Path | None) -> str:
    if python:
        return (
            f"the interpreter {python} cannot run the pulse-level worker; it needs "
            "qiskit-dynamics 0.6"
        )
    return (
        "the pulse-level worker could not be installed. Its first run needs a package index (uv "
        "reads UV_DEFAULT_INDEX); or name an interpreter that has qiskit-dynamics 0.6, with "
        "`python`"
    )


def system_arrays(system: System) -> dict[str, Any]:
    """A system as a worker reads it."""
    operators = [system.static, *system.drives, *system.jumps]
    arrays: dict[str, Any] = {
        "size": len(system.levels),
        "hold": system.reservoir.hold,
        "n_drives": len(system.drives),
        "n_operators": len(operators),
    }
    for index, operator in enumerate(operators):
        matrix = operator.astype(complex).tocoo()
        matrix.eliminate_zeros()
        arrays |= {f"values{index}": matrix.data, f"indices{index}": np.array(matrix.coords)}
    if system.is_pure:
        return arrays
    layout = system.layout
    rows, columns = np.hstack([np.mgrid[block, block].reshape(2, -1) for block in layout.blocks])
    places = layout.places(rows, columns)
    return arrays | {"rows": rows, "columns": columns, "places": places, "n_stored": layout.size}


def worker_command(python: str | Path | None, script: str = worker.__file__) -> list[str]:
    """The command that runs a script on this interpreter, or else on one that uv sets up."""
    if python is not None:
        return [str(python), script]
    # Where our own Python is too new for the worker, uv finds an older one.
    ours = ["--python", sys.executable] if sys.version_info < (3, 14) else []
    return [uv.find_uv_bin(), "run", "--quiet", *ours, "--script", script]


def worker_environment() -> dict[str, str]:
    """Our environment, without our Qiskit on the path, or a notebook's plotting backend."""
    inherited = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "VIRTUAL_ENV")}
    return inherited | {"PYTHONSAFEPATH": "1", "OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "agg"}
