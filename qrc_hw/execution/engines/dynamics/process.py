"""Starts the worker, and turns its failures into errors that say what to do."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import uv

from qrc_hw import progress
from qrc_hw.errors import QrcError
from qrc_hw.execution.engines.dynamics import worker

Ask = Callable[[dict[str, Any]], dict[str, np.ndarray]]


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
def started_worker(python: str | Path | None, model: dict[str, Any]) -> Iterator[Ask]:
    """Yield a function that sends a pulse and returns the answer."""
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

        def ask(pulse: dict[str, Any]) -> dict[str, np.ndarray]:
            with alive("the pulse-level worker died; if it was killed, memory may have run out"):
                worker.send(requests, pulse)
                return worker.receive(answers)

        try:
            with progress.bar("starting qiskit-dynamics", 1), alive(cannot_start):
                worker.receive(answers)
                worker.send(requests, model)
            yield ask
        finally:
            process.terminate()
            with suppress(BrokenPipeError):
                requests.close()
            answers.close()
            process.wait()
