"""Starts the workers, gives them work, and turns their failures into errors that say what to do."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import uv

from qrc_hw import progress
from qrc_hw.errors import QrcError
from qrc_hw.execution.engines.dynamics import worker
from qrc_hw.model.pulses.waveform import Waveform
from qrc_hw.solvers.pulsed.readings import Integrator
from qrc_hw.solvers.pulsed.system import System

Ask = Callable[[dict[str, Any]], dict[str, np.ndarray]]


class Workers(ExitStack):
    """Workers that live until it is closed. One more starts whenever all are busy."""

    def __init__(self, python: str | Path | None) -> None:
        super().__init__()
        self._python, self._n_systems = python, 0
        self._idle: SimpleQueue[tuple[Ask, set[int]]] = SimpleQueue()  # with the systems it has

    def integrator(self, system: System) -> Integrator:
        """What evolves this system's states. Several threads may call it at once."""
        self._n_systems = number = self._n_systems + 1
        arrays = system_arrays(system)

        def evolve(states: np.ndarray, waveform: Waveform, _: Waveform, times: np.ndarray) -> Any:
            try:
                ask, known = self._idle.get_nowait()
            except Empty:
                ask, known = self.enter_context(started_worker(self._python)), set()
            pulse = {each.name: getattr(waveform, each.name) for each in fields(waveform)}
            request = pulse | {"system": number, "states": states, "times": times}
            answer = ask(request if number in known else request | arrays)
            self._idle.put((ask, known | {number}))
            return answer["states"]

        return evolve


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
    """Nothing may put our Qiskit on the worker's path, or give it a notebook's plotting backend."""
    inherited = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "VIRTUAL_ENV")}
    return inherited | {"PYTHONSAFEPATH": "1", "OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "agg"}


@contextmanager
def started_worker(python: str | Path | None) -> Iterator[Ask]:
    """Yield a function that sends a request and returns the answer."""
    cannot_start = (
        f"the interpreter {python} cannot run the pulse-level worker; it needs qiskit-dynamics 0.6"
        if python
        else "the pulse-level worker could not be installed. Its first run needs a package index "
        "(uv reads UV_DEFAULT_INDEX); or name an interpreter that has qiskit-dynamics 0.6, with "
        "`python`"
    )
    with tempfile.TemporaryFile() as log:
        try:
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = subprocess.Popen(
                worker_command(python), stderr=log, env=worker_environment(), **pipes
            )
        except OSError as error:
            raise QrcError(f"{cannot_start}: {error}") from error
        requests, answers = process.stdin, process.stdout
        assert requests and answers

        @contextmanager
        def alive(otherwise: str) -> Iterator[None]:
            try:
                yield
            except (EOFError, BrokenPipeError):
                with suppress(subprocess.TimeoutExpired):
                    process.wait(5)
                log.seek(0)
                last = "\n".join(log.read().decode(errors="replace").splitlines()[-6:])
                # A private index's address can hold a password.
                last = re.sub(r"://[^/\s]*@", "://", last)
                raise QrcError(
                    f"{otherwise} (exit status {process.poll()})\n{last}".strip()
                ) from None

        def ask(request: dict[str, Any]) -> dict[str, np.ndarray]:
            with alive("the pulse-level worker died; if it was killed, memory may have run out"):
                worker.send(requests, request)
                return worker.receive(answers)

        try:
            with progress.bar("starting qiskit-dynamics", 1), alive(cannot_start):
                worker.receive(answers)
            yield ask
        finally:
            process.terminate()
            with suppress(BrokenPipeError):
                requests.close()
            answers.close()
            process.wait()
