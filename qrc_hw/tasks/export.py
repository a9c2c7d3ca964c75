"""The task export: the circuits of one signal, as files for other tools."""

import io
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit, qasm3, qpy

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.fitted import Fitted
from qrc_hw.circuits.to_qiskit import full_circuit
from qrc_hw.circuits.trotter import Trotter
from qrc_hw.circuits.verbatim import Verbatim
from qrc_hw.devices.device import Device
from qrc_hw.devices.native import native_block
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.plan import Plan, needs_trotter
from qrc_hw.model.feed import checked_signals
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.types import Count
from qrc_hw.workflow.data import LoadedDataset, chosen_signal
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.presets import FAITHFUL_CIRCUITS, HARDWARE_CIRCUITS, STREAMING_CIRCUITS
from qrc_hw.workflow.result import Report, Result, Rows
from qrc_hw.workflow.result_folder import ResultFolder, safe_name
from qrc_hw.workflow.task import ENGINE_KEYS, LEARNING_KEYS, Evaluation, PreparedTask, Task

_USUAL_STEPS = 4


class Export(Task):
    """Write the circuits for one signal as files.

    Attributes:
        circuits: "compressed", "trotter" or "fitted"; by default the first two.
        trotter: the formula of the circuits "trotter".
        signal: which signal of the data, counted from 1.
        steps: how many of its samples to feed; by default 4, or all if it has fewer.
        fitted: the span and layers of the circuits "fitted".
    """

    circuits: Literal["compressed", "trotter", "fitted"] | None = None
    trotter: Trotter = Trotter()
    signal: Count = 1
    steps: Count | None = None
    fitted: Fitted = Fitted()

    kind = "export"
    ignores = LEARNING_KEYS | ENGINE_KEYS - {"device"} | {"sweep"}
    preset = "compressed"

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        if preset in ("hardware", "multiscale"):
            return {"device": None, "task.trotter": HARDWARE_CIRCUITS}
        if preset == "faithful":
            return {"device": None, "task.circuits": "fitted", "task.fitted": FAITHFUL_CIRCUITS}
        if preset == "streaming":
            return {"device": None, "task.trotter": STREAMING_CIRCUITS}
        return {"device": None}

    def files(self) -> list[str]:
        return []  # their names depend on the model and the device

    def prepare(self, experiment: Experiment, data: LoadedDataset) -> "PreparedExport":
        return PreparedExport(experiment, data)


@dataclass(frozen=True, eq=False)
class Exported(Result):
    """Circuits for other tools.

    Attributes:
        circuits: each one, by the name of its files without their suffixes.
        folder: where those are to be written.
        read: what was read, as the JSON's field of that name has it.
    """

    circuits: dict[str, QuantumCircuit]
    folder: Path
    read: dict[str, Any]

    def files(self) -> dict[str, bytes]:
        return {
            f"{stem}.{suffix}": contents
            for stem, circuit in self.circuits.items()
            for suffix, contents in circuit_files(circuit).items()
        }

    def summary(self) -> list[dict[str, Any]]:
        return [
            {
                "file": str(self.folder / f"{stem}.{suffix}"),
                "depth": circuit.depth(),
                "two_qubit_gates": circuit.num_nonlocal_gates(),
                "read": self.read,
            }
            for stem, circuit in self.circuits.items()
            for suffix in ("qasm", "qpy")
        ]

    def report(self) -> Report:
        rows = [[row["file"], row["depth"], row["two_qubit_gates"]] for row in self.summary()]
        yield Rows(["file", "depth", "two-qubit gates"], rows)


class PreparedExport(PreparedTask):
    """The task export. It builds its circuits at once, to tell which files have them already."""

    def __init__(self, experiment: Experiment, data: LoadedDataset) -> None:
        super().__init__(experiment, data)
        task, reservoir, device = experiment.task, experiment.reservoir, experiment.loaded_device
        assert isinstance(task, Export)
        signal = chosen_signal(data, task.signal, task.steps, _USUAL_STEPS)
        ending = f"_n{reservoir.n_sites}" + (safe_name(f"_{device.name}") if device else "")
        compilers: dict[str, Compiler]
        compilers = {"compressed": Compressed(), f"trotter{task.trotter.order}": task.trotter}
        if needs_trotter(reservoir) and task.circuits is None:
            del compilers["compressed"]
        if reservoir.circuit and task.circuits is None:
            compilers = {Verbatim.kind: Verbatim()}
        if task.circuits == Fitted.kind:
            compilers["fitted"] = task.fitted
        circuits = {
            name + ending: exportable_circuit(reservoir, compiler, signal, device)
            for name, compiler in compilers.items()
            if task.circuits in (None, compiler.kind)
        }
        self._exported = Exported(circuits, Path(), data.read)

    def evaluations(self, engine: Engine | None) -> dict[Hashable, Evaluation]:
        return {}

    def reserve(self, folder: ResultFolder) -> None:
        path, files = folder.required_path(), self._exported.files()
        same = [f for f in files if (path / f).is_file() and (path / f).read_bytes() == files[f]]
        folder.reserve(files, keep=same)
        self._exported = replace(self._exported, folder=path)

    def result(self, evaluated: Mapping[Any, Any]) -> Exported:
        return self._exported


def exportable_circuit(
    reservoir: Reservoir, circuits: Compiler, signal: ArrayLike, device: Device | None = None
) -> QuantumCircuit:
    """The measured circuit for the end of a signal; bit j − 1 holds site j.

    With a device it is in that device's gates, on its best tile.
    """
    if not reservoir.is_closed:
        raise InputError(
            "a circuit file cannot hold dissipation; close the chain with `dissipation=None`"
        )
    if device is None:
        return circuits.circuit(reservoir, signal)
    plan = Plan(reservoir, circuits, None).on(device, 1)
    compiled = circuits.compile_one(reservoir, signal)
    n_steps, n_channels = checked_signals(np.asarray(signal)[None]).shape[1:]
    last = n_steps * reservoir.n_nodes - 1
    compiled = replace(compiled, program=plan.outline(last, n_channels).program)
    on_chain = full_circuit(compiled, partial(native_block, chain=plan.chains[0]))
    (tile,), n_bits = plan.tiles, on_chain.num_clbits
    circuit = QuantumCircuit(len(device.qubits), n_bits or len(tile)).compose(on_chain, tile)
    if not n_bits:
        circuit.measure(tile, range(len(tile)))
    return circuit


def circuit_files(circuit: QuantumCircuit) -> dict[str, bytes]:
    """The circuit as OpenQASM 3 and as QPY, by suffix."""
    circuit = circuit.copy(name="reservoir")  # Qiskit's own names count up, so files would differ
    qpy.dump(circuit, binary := io.BytesIO())
    # Qiskit would otherwise round angles that lie near a fraction of π.
    return {"qasm": qasm3.dumps(circuit, disable_constants=True).encode(), "qpy": binary.getvalue()}
