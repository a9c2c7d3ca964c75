"""The circuits on Qiskit Aer, with T1 and T2 set from the rates."""

import math
from collections.abc import Set
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.quantum_info import DensityMatrix
from qiskit.transpiler.passes import BasisTranslator

from qrc_hw.circuits.operations import Reset, without_varying_phase
from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.circuits.to_qiskit import (
    CircuitParts,
    block_circuit,
    bound,
    bound_blocks,
    circuit_parts,
    deferred,
    require_circuit_memory,
    with_channels,
)
from qrc_hw.devices.aer_noise import (
    errors_before_measuring,
    gate_noise,
    idling_block,
    measurement_flips,
    noisy_basis,
    readout_flips,
    require_effect,
    twirled_noise,
)
from qrc_hw.devices.device import Device
from qrc_hw.devices.native import block_in, translated
from qrc_hw.errors import InputError, QrcError
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.execution.mitigation import Mitigation, mitigator_named
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.readout_errors import ReadoutErrors
from qrc_hw.execution.samples import Readouts
from qrc_hw.model.dissipation import flip_bits
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables
from qrc_hw.model.traits import Trait
from qrc_hw.parallel import thread_count
from qrc_hw.settings.types import NOT_STORED
from qrc_hw.solvers.table import Solver

if TYPE_CHECKING:
    from qiskit_aer import AerJob, AerSimulator
    from qiskit_aer.noise import NoiseModel


# What Aer runs by both of the methods that are used here.
_AER_INSTRUCTIONS = frozenset(
    {"rx", "ry", "rz", "u", "sx", "x", "cx", "cz", "cp", "rxx", "ryy", "unitary"}
    | {"quantum_channel", "kraus"}
)


class AerEngine(Simulator):
    """Simulates the circuits on Qiskit Aer, with T1 and T2 set from the reservoir's rates.

    One pass through a signal's circuit saves the outcome probabilities at every reading. With
    resets, Aer runs each shot, measurements and all.

    Args:
        circuits: as for `EmulatorEngine`.
        shots: as for `EmulatorEngine`.
        seed: as for `EmulatorEngine`.
        device: as for `EmulatorEngine`.
        mitigation: as for `EmulatorEngine`.
        tiles: as for `EmulatorEngine`.
        twirling: as for `EmulatorEngine`.
        dynamical_decoupling: as for `EmulatorEngine`.
        noise_model: your own Aer `NoiseModel`, in place of a device. Site j is its qubit j − 1. The
            circuits are written in the gates that carry its errors, with as many entangling
            gates as on a device, and its readout errors apply too. Nothing is mitigated, unless
            `mitigation` is "readout", "postselect" or "zne".

    Raises:
        InputError: for a setting that is out of range, or both a device and a noise model.
    """

    noise_model: Annotated[Any, NOT_STORED] = None

    name = "aer"
    chunk_bytes = 2**20  # a Qiskit circuit is some thousand times larger than its parameters
    circuits_at_once = 2
    threaded = False  # Aer has threads of its own

    def __post_init__(self) -> None:
        from qiskit_aer.noise import NoiseModel  # only here, so that other engines start without it

        super().__post_init__()
        if not isinstance(self.noise_model, NoiseModel | None):
            raise InputError(f"noise_model must be an Aer NoiseModel, got {self.noise_model!r}")
        if self.noise_model is not None and self.device is not None:
            raise InputError("a device has noise of its own; give either device or noise_model")
        if self.noise_model is not None and self.dynamical_decoupling:
            raise InputError(
                "dynamical_decoupling needs a device, since a noise model has no waits"
            )

    @property
    def applied_mitigation(self) -> Mitigation:
        if self.noise_model is not None and self.mitigation == "auto":
            return "none"
        return super().applied_mitigation

    @cached_property
    def _model_as_run(self) -> Any:
        """The noise model, averaged over twirls if there are any."""
        twirls = self.twirling or mitigator_named(self.mitigation).extrapolates
        return twirled_noise(self.noise_model) if twirls and self.noise_model else self.noise_model

    def _solver(self, program: Program, wanted: Set[Trait], n_shots: float = math.inf) -> Solver:
        """The table's row, which only gives the size and the pace, with Aer to run it."""
        row = super()._solver(program, wanted, n_shots)
        return replace(row, run=self._probabilities, record=self._records)

    def _probabilities(self, circuits: Circuits, chain: Device | None) -> np.ndarray:
        program, model = circuits.program, self._model_as_run
        parts, noise = self._written(program, chain)
        if model is None:
            return _aer_probabilities(circuits, parts, noise, chain)
        parts = _with_measuring_errors(parts, program, model)
        found = _aer_probabilities(circuits, parts, noise, chain)
        read, (up, down) = list(program.read_qubits), readout_flips(model, program.n_qubits)
        return flip_bits(found, list(up[read]), list(down[read]))

    def _records(
        self, circuit: Circuits, chain: Device | None, shots: int, rng: np.random.Generator
    ) -> np.ndarray:
        parts, noise = self._written(circuit.program, chain)
        whole, n_bits = parts.whole(circuit.slots[0]), parts.block.num_clbits
        simulator = _simulator(method="statevector", noise_model=noise)
        # Aer gives shot s the seed plus s, so seeds must lie far apart.
        seed = int(rng.integers(2**62))
        job = simulator.run(whole, shots=shots, memory=True, seed_simulator=seed)
        memory = [int(shot, 16) for shot in _data(job)[0]["memory"]]
        shifts = ((circuit.stops - 1) * n_bits).tolist()
        return np.array([[(shot >> shift) % 2**n_bits for shot in memory] for shift in shifts])

    def _written(
        self, program: Program, chain: Device | None
    ) -> tuple[CircuitParts, "NoiseModel | None"]:
        """The program in the gates that carry its noise, and that noise."""
        if self.noise_model is not None:
            return _under_noise_model(program, self._model_as_run), self._model_as_run
        if chain is None:
            return circuit_parts(program, _ideal_block), None
        return circuit_parts(program, partial(idling_block, chain=chain)), gate_noise(chain)

    @property
    def has_gate_noise(self) -> bool:
        return self.device is not None or self.noise_model is not None

    def _usable(self, offered: dict[str, Any]) -> dict[str, Any]:
        if self.noise_model is not None:  # which takes the place of a device
            offered = {
                name: value
                for name, value in offered.items()
                if name not in ("device", "dynamical_decoupling")
            }
        return super()._usable(offered)

    def _readouts(self, plan: Plan) -> Readouts:
        if self.noise_model is None:
            return super()._readouts(plan)
        read = list(plan.reservoir.measured_qubits)
        up, down = measurement_flips(self._model_as_run, plan.reservoir.n_qubits)
        return [ReadoutErrors(up[read], down[read])]

    def _bytes_per_signal(
        self, plan: Plan, feed: Feed, solver: Solver, observables: Observables | None
    ) -> int:
        size = super()._bytes_per_signal(plan, feed, solver, observables)
        require_circuit_memory(*plan.deepest(feed))
        return size


def _under_noise_model(program: Program, model: "NoiseModel") -> CircuitParts:
    """The program in the gates that carry the model's errors."""
    basis = noisy_basis(model, program.n_qubits)
    in_basis = partial(block_in, basis=basis)
    parts = circuit_parts(program, lambda part: with_channels(part, in_basis))
    start = translated(parts.start, basis)
    used = {
        *start.count_ops(),
        *in_basis(program.part(program.prelude + program.block)).count_ops(),
    }
    has_resets = Reset in map(type, program.operations)
    require_effect(model, used | {"reset"} if has_resets else used)
    return parts._replace(start=start)


def _with_measuring_errors(
    parts: CircuitParts, program: Program, model: "NoiseModel"
) -> CircuitParts:
    """The parts with the model's errors on `measure` written out. Saved probabilities skip it."""
    errors = errors_before_measuring(model, program.n_qubits)
    block, closing = parts.block.copy_empty_like(), parts.closing.copy()
    for instruction in parts.block.data:
        qubit = parts.block.find_bit(instruction.qubits[0]).index
        if instruction.name == "measure" and qubit in errors:
            block.append(errors[qubit], [qubit])
        block.append(instruction, copy=False)
    for qubit in () if program.reads_each_block else errors:
        closing.append(errors[qubit], [qubit])
    return parts._replace(block=block, closing=closing)


def _ideal_block(program: Program) -> QuantumCircuit:
    """One block in gates that Aer has. It lacks XX+YY, but has a hop's two commuting halves."""
    block = block_circuit(program)
    rewritten = block.copy_empty_like()
    for instruction in block.data:
        if instruction.name == "xx_plus_yy" and instruction.params[1] == 0:
            rewritten.rxx(instruction.params[0] / 2, *instruction.qubits)
            rewritten.ryy(instruction.params[0] / 2, *instruction.qubits)
        else:
            rewritten.append(instruction)
    if _AER_INSTRUCTIONS.issuperset(rewritten.count_ops()):
        return rewritten
    translate = BasisTranslator(SessionEquivalenceLibrary, list(_AER_INSTRUCTIONS))
    return without_varying_phase(translate(rewritten))


def _aer_probabilities(
    circuits: Circuits, parts: CircuitParts, noise: "NoiseModel | None", chain: Device | None
) -> np.ndarray:
    """The probabilities (n_circuits, n_stops, 2^n_bits) of circuits in this form of gates."""
    # With noise, any method but the density matrix would save the probabilities of one trajectory.
    is_pure = circuits.program.is_unitary and noise is None and not circuits.past
    simulator = _simulator(
        method="statevector" if is_pure else "density_matrix",
        noise_model=noise,
        max_parallel_experiments=thread_count(),
    )
    if circuits.program.reads_each_block:
        return _block_by_block(simulator, circuits, parts, chain)
    closing = circuits.program.part(circuits.program.closing)
    if circuits.past or (parts.closing.size() and not (noise is None and closing.is_unitary)):
        return _stop_by_stop(simulator, circuits, parts, chain)
    return _in_one_pass(simulator, circuits, parts)


def _simulator(**options: Any) -> "AerSimulator":
    from qiskit_aer import AerSimulator  # only here, so that other engines start without it

    return AerSimulator(max_parallel_threads=thread_count(), **options)


def _block_by_block(
    simulator: "AerSimulator", circuits: Circuits, parts: CircuitParts, chain: Device | None
) -> np.ndarray:
    """Save the reading of every block, and go on from the average over its outcomes."""
    before, read, averaging, after = deferred(parts.block)
    passes = _beginnings(circuits, before.copy_empty_like().compose(parts.start), chain)
    rest = averaging.compose(after)
    for circuit, slots in zip(passes, circuits.slots, strict=True):
        halves = zip(bound_blocks(before, slots), bound_blocks(rest, slots), strict=True)
        for done, (first, second) in enumerate(halves, 1):
            circuit.compose(first, inplace=True, copy=False)
            circuit.save_probabilities(read, label=str(done))
            circuit.compose(second, inplace=True, copy=False)
        if circuits.past:
            circuit.save_density_matrix()
    saved = _run(simulator, passes)
    _keep(circuits, saved, chain)
    return np.array([[data[str(n)] for n in circuits.stops] for data in saved])


def _beginnings(
    circuits: Circuits, start: QuantumCircuit, chain: Device | None
) -> list[QuantumCircuit]:
    """For each of the circuits, its start or else the state that was kept of it."""
    kept = circuits.past.states((circuits.program, chain)) if circuits.past else None
    if kept is None:
        return [start.copy() for _ in circuits.slots]
    return [_from_state(matrix, start) for matrix in kept]


def _from_state(matrix: Any, like: QuantumCircuit) -> QuantumCircuit:
    circuit = like.copy_empty_like()
    circuit.set_density_matrix(DensityMatrix(matrix))
    return circuit


def _keep(circuits: Circuits, saved: list[dict[str, Any]], chain: Device | None) -> None:
    if circuits.past:
        matrices = (np.asarray(data["density_matrix"]) for data in saved)
        circuits.past.keep((circuits.program, chain), matrices)


def _in_one_pass(simulator: "AerSimulator", circuits: Circuits, parts: CircuitParts) -> np.ndarray:
    """Run each circuit once, and undo its closing gates after each stop."""
    stops, passes = set(circuits.stops.tolist()), []
    for slots in circuits.slots:
        circuit = parts.start.copy()
        for done, block in enumerate(parts.blocks(slots), 1):
            circuit.compose(block, inplace=True, copy=False)
            if done in stops:
                closing = bound(parts.closing, slots[done - 1])
                circuit.compose(closing, inplace=True)
                circuit.save_probabilities(label=str(done))
                circuit.compose(closing.inverse(), inplace=True)
        passes.append(circuit)
    return np.array([[data[str(n)] for n in circuits.stops] for data in _run(simulator, passes)])


def _stop_by_stop(
    simulator: "AerSimulator", circuits: Circuits, parts: CircuitParts, chain: Device | None
) -> np.ndarray:
    """Run from each stop to the next, from the state before a closing that cannot be undone."""
    passes, found, done = _beginnings(circuits, parts.start, chain), [], 0
    for stop in circuits.stops:
        for circuit, slots in zip(passes, circuits.slots, strict=True):
            for block in parts.blocks(slots[done:stop], done):
                circuit.compose(block, inplace=True, copy=False)
            circuit.save_density_matrix()
            circuit.compose(bound(parts.closing, slots[stop - 1]), inplace=True)
            circuit.save_probabilities()
        saved, done = _run(simulator, passes), stop
        found.append([data["probabilities"] for data in saved])
        passes = [_from_state(data["density_matrix"], parts.start) for data in saved]
    _keep(circuits, saved, chain)
    return np.swapaxes(found, 0, 1)


def _run(simulator: "AerSimulator", circuits: list[QuantumCircuit]) -> list[dict[str, Any]]:
    return _data(simulator.run(circuits, shots=1))


def _data(job: "AerJob") -> list[dict[str, Any]]:
    if not (result := job.result()).success:
        raise QrcError(f"Aer failed: {result.status}")
    return [result.data(index) for index in range(len(result.results))]
