"""The engine that spends QPU time."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY
from pathlib import Path
from typing import Literal, Self, get_args

from qiskit.providers import BackendV2

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.devices.cost import checked_margin
from qrc_hw.devices.noise import LOST_CONTRAST
from qrc_hw.devices.tiling import TileChoice
from qrc_hw.execution.draws import root_seed
from qrc_hw.execution.engines.base import KnowsUnset, SamplingEngine
from qrc_hw.execution.estimation import check_selection
from qrc_hw.execution.ibm.folder import RunFolder
from qrc_hw.execution.ibm.ledger import Ledger
from qrc_hw.execution.ibm.results import SavedBitsEngine
from qrc_hw.execution.ibm.run import Run
from qrc_hw.execution.ibm.service import check_backend
from qrc_hw.execution.ibm.settings import IBMOptions, RunSettings
from qrc_hw.execution.mitigation import DEFAULT_MITIGATION, Mitigation
from qrc_hw.execution.plan import DEVICE_SHOTS, Shots, device_circuits
from qrc_hw.execution.samples import Samples
from qrc_hw.execution.schedule import Schedule
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.types import Finite, Flag, Natural, NonNegative

Mode = Literal["job", "batch"]
MODES = get_args(Mode)


class IBMEngine(KnowsUnset, IBMOptions, SamplingEngine):
    """Runs on an IBM device and waits for the result. Interrupt it at will, and run it again.

    Readings that the run folder holds already, or has submitted, are never paid for again. In
    `qrc.run` and `Model.predict`, what you leave out is the experiment's or the model's.

    Args:
        backend: one of IBM's, or its name in the account saved for Qiskit. One of IBM's fake
            backends is simulated on this machine, at no cost.
        run_dir: the run folder. It serves one backend, reservoir and choice of circuits.
        max_qpu_seconds: the most that IBM may bill for the whole folder, failed and cancelled
            jobs included. Nothing is submitted until it is given.
        margin_seconds: what each job may bill over its estimate before IBM stops it. It is at
            least 10, and by default a fifth of the estimate where that is more.
        allow_too_deep: pay even for circuits that are too deep for any signal to survive.
        circuits: by default `Compressed()`, or `Trotter()` for Pauli terms and resets.
        shots: for each reading; by default 256.
        seed: for the circuits' order and tiles, and any random phases. With the same seed, the same
            circuits run on the same tiles as in `EmulatorEngine`'s rehearsal.
        mitigation: as for `EmulatorEngine`.
        tiles: at most this many tiles, or the tiles themselves as lists of qubits. By default, as
            many good ones as fit.
        mode: "job" sends each job by itself, and "batch" sends them in IBM's batches.
        twirling: Pauli twirling of gates and readout, which the mitigation "zne" always has.
        dynamical_decoupling: pulses on waiting qubits.
        fractional_gates: RZZ in place of CZ.
        retry_failed: submit failed and cancelled jobs again, instead of raising an error.

    Raises:
        InputError: for another vendor's backend, which IBM's client would only simulate.
    """

    backend: BackendV2 | str
    run_dir: str | Path
    _: KW_ONLY
    max_qpu_seconds: NonNegative = 0.0
    margin_seconds: Finite | None = None
    allow_too_deep: Flag = False
    circuits: Compiler | None = None
    shots: Shots = DEVICE_SHOTS
    seed: Natural | None = None
    mitigation: Mitigation = DEFAULT_MITIGATION
    tiles: TileChoice = None
    mode: Mode = "job"
    retry_failed: Flag = False

    name = "ibm"
    runs_elsewhere = True
    keeps_readings = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_backend(self.backend)
        checked_margin(self.margin_seconds)
        # Fixed now, so that a later change of directory cannot start a second, paid run.
        object.__setattr__(self, "run_dir", Path(self.run_dir).expanduser().absolute())

    def __deepcopy__(self, memo: object) -> Self:
        """scikit-learn's `clone` shares the backend, which holds a connection."""
        return self

    def circuits_for(self, reservoir: Reservoir) -> Compiler:
        return self.circuits or device_circuits(reservoir)

    def measure(self, reservoir: Reservoir, feeds: Iterable[Feed]) -> Iterator[Samples]:
        settings, folder, listed = self._settings(reservoir), RunFolder(self.run_dir), list(feeds)
        if not listed:
            return
        check_selection(self.mitigation, reservoir, {feed.basis for feed in listed})
        with folder.locked():
            run = Run(folder, settings, self.backend)
            if not Ledger(folder).saved_jobs_for(listed):
                self._submit(run, listed)
        collected = SavedBitsEngine(folder, run.collect(listed), self.mitigation)
        yield from collected.measure(reservoir, listed)

    def _check_variant(self, reservoir: Reservoir, feed: Feed, part: Observables) -> None:
        self._settings(reservoir)

    def _settings(self, reservoir: Reservoir) -> RunSettings:
        name = self.backend if isinstance(self.backend, str) else self.backend.name
        circuits = self.circuits_for(reservoir)
        return RunSettings(name, reservoir, circuits, self.shots, self.mitigation, **self.options)

    def _submit(self, run: Run, feeds: list[Feed]) -> None:
        retry = ["all"] if self.retry_failed else []
        submission = run.propose(
            [feeds], self.tiles, root_seed(self.seed), retry, self.margin_seconds
        )
        if not submission.n_jobs:
            return
        if run.service.is_local:  # which costs nothing, so nothing is refused
            if not self.allow_too_deep:
                _warn_if_too_deep(submission.schedule)
        else:
            if not self.allow_too_deep:
                submission.schedule.require_signal()
            submission = submission.quoted(run.service)
            submission.require_budget(self.max_qpu_seconds)
        run.submit(submission, self.mode)


def _warn_if_too_deep(schedule: Schedule) -> None:
    if schedule.shares and (left := schedule.cost()["contrast"]) < LOST_CONTRAST:
        warnings.warn(
            f"these circuits are too deep for any signal to survive: {left:.1%} of the contrast "
            "is left. Use fewer steps, fewer sites or compressed circuits",
            stacklevel=1,
        )
