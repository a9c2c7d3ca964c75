"""The circuits on any Qiskit sampler, such as another vendor's."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any, Self

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
from qiskit.primitives import BaseSamplerV2, StatevectorSampler
from qiskit.providers import BackendV2
from qiskit.transpiler import TranspilerError

from qrc_hw import progress
from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.program import Outline
from qrc_hw.circuits.to_qiskit import (
    READOUT_CHECK_ANGLES,
    append_reading,
    measured,
    readout_check_rounds,
    repeated_circuit,
    require_circuit_memory,
)
from qrc_hw.circuits.twirls import Twirls
from qrc_hw.devices.aer_noise import noisy_basis
from qrc_hw.devices.calibration import ENTANGLERS
from qrc_hw.devices.cost import MAX_EXECUTIONS
from qrc_hw.devices.device import Device
from qrc_hw.devices.native import Basis, gates_circuit, translated
from qrc_hw.errors import InputError, QrcError
from qrc_hw.execution.draws import root_seed
from qrc_hw.execution.engines.base import KnowsUnset, SamplingEngine
from qrc_hw.execution.estimation import Averaging
from qrc_hw.execution.jobs import SamplerPub, circuit_readings, shot_bytes, step_readings
from qrc_hw.execution.mitigation import DEFAULT_MITIGATION, Mitigation
from qrc_hw.execution.plan import SIMULATED_SHOTS, DeviceShots, Plan, device_circuits
from qrc_hw.execution.readout_errors import ReadoutErrors
from qrc_hw.execution.samples import Samples, samples_of
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed, with_positions
from qrc_hw.model.observables import Observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.types import Natural
from qrc_hw.solvers.table import choose_solver

_ANGLES_PER_JOB = 2**21
_TO_TWIRL = Basis(("cz", "rz", "sx", "x"), edges=())

Translate = Callable[[QuantumCircuit], QuantumCircuit]


class SamplerEngine(KnowsUnset, SamplingEngine):
    """Runs the circuits on any Qiskit `SamplerV2`, one tile of qubits at a time.

    It keeps neither a budget nor a record: every call runs its circuits again, and the sampler's
    provider may bill for them. In `qrc.run` and `Model.predict`, what you leave out is the
    experiment's or the model's.

    Args:
        sampler: such as `StatevectorSampler()`, or `BackendSamplerV2(backend=backend)`.
        backend: the circuits are transpiled for it, on its best tile if it has a calibration. By
            default, the sampler's own backend if it has one; otherwise they use CX, RZ, √X and X.
        circuits: by default `Compressed()`, or `Trotter()` for Pauli terms and resets.
        shots: for each reading; by default 4,096.
        seed: for the circuits' order, any twirls, and the random phases that stand for dephasing.
        mitigation: as for `EmulatorEngine`; the readout errors are measured with the circuits.
            Unless `backend` is given, "auto" mitigates nothing. "zne" draws real random twirls.

    Raises:
        InputError: for a setting that is out of range, and for a sampler on one of IBM's devices,
            for which `IBMEngine` keeps a budget.
    """

    sampler: BaseSamplerV2
    backend: BackendV2 | None = None
    circuits: Compiler | None = None
    shots: DeviceShots = SIMULATED_SHOTS
    seed: Natural | None = None
    mitigation: Mitigation = DEFAULT_MITIGATION

    name = "sampler"
    runs_elsewhere = True

    def __post_init__(self) -> None:
        runtime = sys.modules.get("qiskit_ibm_runtime")  # without it, there is no such backend
        if runtime and isinstance(_backend_of(self.sampler), runtime.IBMBackend):
            raise InputError(
                "this sampler would spend IBM's QPU time without a budget, and again on every "
                "call; use IBMEngine(backend, run_dir, max_qpu_seconds=…)"
            )

    def __deepcopy__(self, memo: object) -> Self:
        """scikit-learn's `clone` shares the sampler, which may hold a connection."""
        return self

    @property
    def may_be_billed(self) -> bool:
        """Whether it can cost money, as any sampler but Qiskit's own simulation may."""
        return type(self.sampler) is not StatevectorSampler

    def circuits_for(self, reservoir: Reservoir) -> Compiler:
        return self.circuits or device_circuits(reservoir)

    def plan(self, reservoir: Reservoir) -> Plan:
        """The circuits and shots with which this engine would run a reservoir.

        Args:
            reservoir: the model.

        Raises:
            InputError: if circuits of gates alone cannot carry this reservoir.
        """
        circuits = self.circuits_for(reservoir)
        choose_solver("device", reservoir, None, circuits)
        if reservoir.acts_in_mid_circuit and type(self.sampler) is StatevectorSampler:
            raise InputError(
                "StatevectorSampler cannot measure in mid-circuit, and draws one outcome of a "
                "reset for all its shots; use Aer's SamplerV2, or BackendSamplerV2"
            )
        seed, mitigation = root_seed(self.seed), self.applied_mitigation
        plan = Plan(reservoir, circuits, self.shots, seed, mitigation=mitigation, on_a_line=True)
        if device := _as_device(self.backend or _backend_of(self.sampler)):
            plan = plan.on(device, 1)
        return plan.with_random_phases()

    @property
    def applied_mitigation(self) -> Mitigation:
        return "none" if self.backend is None and self.mitigation == "auto" else self.mitigation

    def measure(self, reservoir: Reservoir, feeds: Iterable[Feed]) -> Iterator[Samples]:
        plan, sampler = self.plan(reservoir), _with_independent_shots(self.sampler)
        translate = _translator(self.backend or _backend_of(sampler), plan)
        for feed, position in with_positions(feeds, plan.n_passes):
            _check_size(plan, feed)
            averaging = Averaging(reservoir, self.applied_mitigation, False, feed.basis)
            packed, errors = _run_feed(sampler, translate, plan, feed, position), None
            if averaging.mitigator.corrects_readout:
                errors = _measure_readout(sampler, translate, plan)
            yield samples_of(packed, feed, [errors], 0, averaging)

    def _check_variant(self, reservoir: Reservoir, feed: Feed, part: Observables) -> None:
        _check_size(self.plan(reservoir), feed)


def _check_size(plan: Plan, feed: Feed) -> None:
    require_circuit_memory(*plan.deepest(feed))
    per_shot = 2 * len(feed) * len(feed.read_at) * shot_bytes(plan.reservoir)
    require_memory(
        "the bits of a batch", lambda n: n * per_shot // plan.n_parts, plan.shots or 0, "shots"
    )


def _run_feed(
    sampler: BaseSamplerV2, translate: Translate, plan: Plan, feed: Feed, position: int
) -> np.ndarray:
    """Shots (n_signals, n_readings, n_realisations, shots, n_bytes), with site 1 in byte 0."""
    reservoir, shots = plan.reservoir, plan.shots_per_circuit
    assert shots is not None
    seeds, n_twirls = plan.seeds(feed, position), plan.n_twirls
    rng = np.random.default_rng(seeds[0])
    n_realisations, n_bytes = plan.n_realisations, shot_bytes(reservoir)
    packed = np.empty((len(feed), len(feed.read_at), n_realisations, shots, n_bytes), np.uint8)

    @cache
    def written(outline: Outline) -> tuple[QuantumCircuit, Twirls | None]:
        circuit = repeated_circuit(outline.program, gates_circuit, outline.n_blocks)
        twirls = Twirls(measured(translated(circuit, _TO_TWIRL))) if plan.twirled else None
        return translate(twirls.template if twirls else circuit), twirls

    def pub(fed: Feed, own_seeds: np.ndarray) -> SamplerPub:
        circuit, twirls = written(plan.deepest(fed))
        slots = plan.compile(fed, own_seeds).slots
        angles = slots.reshape(len(slots), -1)
        if twirls is None:
            return _pub(circuit, angles)
        columns = {angle: index for index, angle in enumerate(twirls.template.parameters)}
        used = [columns[angle] for angle in circuit.parameters]
        return circuit, twirls.angles(angles, n_twirls, rng)[:, used]

    # Devices drift, so the signals run in a random order.
    order = plan.place(feed, position).moments.reshape(len(feed), -1)[:, 0].argsort()
    ends = circuit_readings(feed, reservoir).read_at
    outlines = [plan.deepest(feed.only(reading)) for reading in ends]
    n_angles = sum(written(outline)[0].num_parameters for outline in outlines)
    angles_per_signal = plan.n_realisations * n_twirls * max(1, n_angles)
    shots_per_signal = plan.n_realisations * (shots + n_twirls) * len(ends)
    at_once = max(1, min(_ANGLES_PER_JOB // angles_per_signal, MAX_EXECUTIONS // shots_per_signal))
    with progress.bar("sampler", len(feed)) as advance:
        for start in range(0, len(feed), at_once):
            rows = order[start : start + at_once]
            pubs = [pub(feed[rows].only(reading), seeds[rows]) for reading in ends]
            readings = _run_job(sampler, pubs, -(-shots // n_twirls))
            if reservoir.reads_each_step:
                readings = list(step_readings(readings[0], feed.read_at, reservoir.n_read))
            for index, bits in enumerate(readings):
                of_all_twirls = bits.reshape(len(rows), n_realisations, -1, n_bytes)
                packed[rows, index] = of_all_twirls[:, :, :shots]
            advance(len(rows))
    return packed


def _pub(circuit: QuantumCircuit, angles: np.ndarray) -> SamplerPub:
    """The circuit with the angles that it has left. Transpiling drops those that cannot matter."""
    return circuit, angles[:, [angle.index for angle in circuit.parameters]]


def _measure_readout(sampler: BaseSamplerV2, translate: Translate, plan: Plan) -> ReadoutErrors:
    reservoir = plan.reservoir
    circuit = QuantumCircuit(
        QuantumRegister(reservoir.n_qubits), ClassicalRegister(reservoir.n_read, "meas")
    )
    for gates, read in readout_check_rounds(reservoir.measured_qubits):
        circuit.compose(gates, inplace=True)
        append_reading(circuit, read.qubits, read.bits)
    pub = _pub(translate(circuit), READOUT_CHECK_ANGLES)
    (packed,) = _run_job(sampler, [pub], plan.n_check_sets * plan.shots_per_set)
    return ReadoutErrors.measured(packed, reservoir.n_read)


def _run_job(sampler: BaseSamplerV2, pubs: list[SamplerPub], shots: int) -> list[np.ndarray]:
    """Each pub's shots, (n_sets, shots, n_bytes), with site 1 in byte 0."""
    results = sampler.run(pubs, shots=shots).result()
    found = [result.data.meas.array[..., ::-1] for result in results]
    if [bits.shape[:-1] for bits in found] != [(len(angles), shots) for _, angles in pubs]:
        raise QrcError(f"the sampler did not return {shots:,} shots for each of its circuits")
    return found


def _backend_of(sampler: Any) -> BackendV2 | None:
    """A sampler's backend: a property of Qiskit's, a method of IBM's, a private field of Aer's."""
    backend = getattr(sampler, "backend", None) or getattr(sampler, "_backend", None)
    if callable(backend):
        backend = backend()
    return backend if isinstance(backend, BackendV2) else None


def _with_independent_shots(sampler: BaseSamplerV2) -> BaseSamplerV2:
    """The sampler, or a copy of it whose circuits do not share their random numbers.

    With a whole number as its seed, Qiskit's sampler draws alike for every circuit. The errors of
    all readings would then be correlated, and error bars under dephasing too small.
    """
    if type(sampler) is StatevectorSampler and isinstance(sampler.seed, int | np.integer):
        return StatevectorSampler(seed=np.random.default_rng(sampler.seed))
    return sampler


def _translator(backend: BackendV2 | None, plan: Plan) -> Translate:
    """A function that measures a tile's circuit and writes it for the backend."""
    n_sites = plan.reservoir.n_qubits
    noise_model = getattr(getattr(backend, "options", None), "noise_model", None)
    rewrite: Translate
    if backend is None:
        rewrite = partial(translated, basis=Basis(("cx", "rz", "sx", "x"), edges=()))
    elif noise_model is not None and backend.coupling_map is None:
        rewrite = partial(translated, basis=noisy_basis(noise_model, n_sites))
    else:
        qubits = list(plan.tiles[0]) if plan.tiles else _any_line(backend, n_sites)
        rewrite = partial(_transpiled, backend=backend, qubits=qubits)
    return lambda circuit: rewrite(measured(circuit))


def _as_device(backend: BackendV2 | None) -> Device | None:
    """The backend as a device, if it has couplers and one of the entangling gates that we know."""
    if backend is None or backend.coupling_map is None:
        return None
    return None if set(ENTANGLERS).isdisjoint(backend.operation_names) else Device.load(backend)


def _any_line(backend: BackendV2, n_sites: int) -> list[int]:
    if backend.coupling_map is None:
        return list(range(n_sites))
    line = QuantumCircuit(n_sites)
    line.cz(range(n_sites - 1), range(1, n_sites))
    return _transpiled(line, backend, None).layout.initial_index_layout(filter_ancillas=True)


def _transpiled(
    circuit: QuantumCircuit, backend: BackendV2, qubits: list[int] | None
) -> QuantumCircuit:
    try:
        return transpile(
            circuit,
            backend,
            initial_layout=qubits,
            routing_method="none",
            optimization_level=1,  # higher levels drop small entangling rotations
            seed_transpiler=0,
        )
    except TranspilerError as error:
        raise InputError(
            f"{backend.name} cannot run a chain of {circuit.num_qubits} sites: {error}"
        ) from error
