"""What Aer and the emulator share: everything but the execution of the circuits."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, ClassVar

import numpy as np

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.program import Circuits
from qrc_hw.circuits.trotter import Trotter
from qrc_hw.devices.device import Device
from qrc_hw.devices.tiling import TileChoice
from qrc_hw.errors import InputError
from qrc_hw.execution.draws import root_seed
from qrc_hw.execution.engines.base import KnowsUnset, SamplingEngine
from qrc_hw.execution.engines.chunks import (
    SimulatedReadings,
    direct_bytes,
    estimate_chunk,
    record_chunk,
)
from qrc_hw.execution.estimation import Estimator, check_selection, measured_parts
from qrc_hw.execution.mitigation import DEFAULT_MITIGATION, Mitigation
from qrc_hw.execution.plan import SIMULATED_SHOTS, Plan, Shots, device_circuits
from qrc_hw.execution.readout_errors import ReadoutErrors
from qrc_hw.execution.samples import Readouts, Samples, bit_array, records_if_reset
from qrc_hw.execution.scores import require_score_memory
from qrc_hw.execution.trace import Trace
from qrc_hw.memory import require_memory
from qrc_hw.model.bases import Z_BASIS
from qrc_hw.model.feed import Feed, with_positions
from qrc_hw.model.observables import Observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.parallel import chunks, parallel_map
from qrc_hw.settings.types import Natural
from qrc_hw.solvers.durations import circuit_seconds
from qrc_hw.solvers.gates.direct import DirectSolver
from qrc_hw.solvers.table import Solver, choose_solver


class Simulator(KnowsUnset, SamplingEngine):
    """Simulates circuits. A reading's shots come from its outcome probabilities, or one by one.

    `EmulatorEngine` describes the fields.
    """

    circuits: Compiler | None = None
    shots: Shots | None = SIMULATED_SHOTS
    seed: Natural | None = None
    device: Device | None = None
    mitigation: Mitigation = DEFAULT_MITIGATION
    tiles: TileChoice = None

    chunk_bytes: ClassVar[int]
    circuits_at_once: ClassVar[int]
    threaded: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.device is None and self.tiles is not None:
            raise InputError("tiles are chains on a device, but no device is given")

    @abstractmethod
    def execute(self, circuits: Circuits, chain: Device | None = None) -> np.ndarray:
        """The probability of each outcome at each stop, (n_circuits, n_stops, 2^n_qubits).

        With a chain, its gate and idle noise are included, but not its readout error. With
        resets, the outcomes are those of the qubits that are read.
        """

    def record(
        self, circuit: Circuits, chain: Device | None, shots: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Each shot's outcome at each stop of one circuit with resets, (n_stops, shots)."""
        raise InputError(f"the {self.name} engine cannot sample a reservoir with resets")

    def plan(self, reservoir: Reservoir) -> Plan:
        """The circuits, shots and tiles with which this engine would run a reservoir.

        Raises:
            InputError: if the reservoir has no such circuits, or the device no such chain.
        """
        check_selection(self.mitigation, reservoir, [Z_BASIS])
        plan = Plan(reservoir, self.circuits_for(reservoir), self.shots, root_seed(self.seed))
        return plan.on(self.device, self.tiles) if self.device else plan

    def circuits_for(self, reservoir: Reservoir) -> Compiler:
        return self.circuits or (device_circuits(reservoir) if self.device else Trotter())

    def seconds(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> float:
        plan = Plan(reservoir, self.circuits_for(reservoir), self.shots)  # tiles take long to find
        total = 0.0
        for basis, part in measured_parts(reservoir, observables).items():
            own = replace(feed, basis=basis)
            solver = self._solver_for(plan, own, part)
            self._bytes_per_signal(plan, own, part)  # what is refused takes no time
            total += circuit_seconds(solver, reservoir, plan.circuits, own, self.shots)
        return total

    def measure(self, reservoir: Reservoir, feeds: Iterable[Feed]) -> Iterator[Samples]:
        plan, feeds = self._plan_for(reservoir, feeds)
        for feed, position in with_positions(feeds, plan.n_passes):
            shape = len(feed), len(feed.read_at)
            pieces = self._in_chunks(self._sample_chunk, plan, feed, position, None)
            packed, tiles = map(np.concatenate, zip(*pieces, strict=True))
            bits, readouts = bit_array(packed, shape, reservoir.n_read), self._readouts(plan)
            estimator = self._estimator(plan, feed)
            samples = Samples(bits, feed.read_at, readouts, tiles, plan.n_realisations, estimator)
            yield records_if_reset(samples, plan.n_sharing)

    def _check_in_basis(self, reservoir: Reservoir, feed: Feed, part: Observables) -> None:
        plan = self._checked_plan(reservoir)
        self._check_basis(plan, feed)
        self._bytes_per_signal(plan, feed, part)

    def _estimates(
        self, reservoir: Reservoir, feeds: Iterable[Feed], parts: Mapping[str, Observables]
    ) -> Iterator[Trace]:
        # Where outcomes are listed, this needs only their counts, however many the shots.
        plan, feeds = self._plan_for(reservoir, feeds)
        for feed, position in with_positions(feeds, plan.n_passes):
            part = parts[feed.basis]
            work = partial(self._estimate_chunk, observables=part)
            estimates = np.concatenate(self._in_chunks(work, plan, feed, position, part), axis=1)
            yield Trace.of(estimates, reservoir.reading_times(feed.read_at), part.names)

    @property
    def _has_gate_noise(self) -> bool:
        return self.device is not None

    def _usable(self, offered: dict[str, Any]) -> dict[str, Any]:
        has_device = offered.get("device", self.device) is not None
        return {name: value for name, value in offered.items() if name != "tiles" or has_device}

    def _require_solver(self, reservoir: Reservoir, feed: Feed | None) -> None:
        choose_solver(
            self.name, reservoir, feed, self.circuits_for(reservoir), self._has_gate_noise
        )

    def _solver_for(self, plan: Plan, feed: Feed, observables: Observables | None) -> Solver:
        """The row of the table that runs this feed. `observables` is None for bits."""
        return choose_solver(self.name, plan.reservoir, feed, plan.circuits, self._has_gate_noise)

    def direct_solver(
        self, plan: Plan, feed: Feed, observables: Observables | None
    ) -> DirectSolver | None:
        """What runs in place of `execute`, if anything. `observables` is None for bits."""
        return None

    def _checked_plan(self, reservoir: Reservoir) -> Plan:
        """A plan can be made for a longer chain than can be simulated."""
        self._require_solver(reservoir, None)
        return self.plan(reservoir)

    def _plan_for(self, reservoir: Reservoir, feeds: Iterable[Feed]) -> tuple[Plan, Iterable[Feed]]:
        """With resets, the deepest feed decides on how many tiles a device would run them all."""
        plan = self._checked_plan(reservoir)
        if not (reservoir.reset_sites and plan.tiles and (feeds := list(feeds))):
            return plan, feeds
        deepest = max(plan.circuits.n_blocks(reservoir, feed.read_at[-1]) for feed in feeds)
        return plan.sized_for(deepest, feeds[0].n_channels), feeds

    def _check_basis(self, plan: Plan, feed: Feed) -> None:
        check_selection(self.mitigation, plan.reservoir, [feed.basis])
        self._require_solver(plan.reservoir, feed)

    def _readouts(self, plan: Plan) -> Readouts:
        """The readout errors of each tile."""
        return _rehearsed_readouts(plan)

    def _estimator(self, plan: Plan, feed: Feed) -> Estimator:
        if self._has_gate_noise:
            return Estimator(plan.reservoir, self.mitigation, False, feed.basis)
        # Only in the basis Z does loss amount to flips of the measured bits.
        return Estimator(plan.reservoir, "none", feed.basis == Z_BASIS, feed.basis)

    def _in_chunks(
        self, work: Callable, plan: Plan, feed: Feed, position: int, observables: Observables | None
    ) -> list:
        """`work(plan, chunk, position)` for each chunk of a feed."""
        self._check_basis(plan, feed)
        passes = plan.circuits.n_passes(feed)
        size = self._bytes_per_signal(plan, feed, observables)
        # A chunk may be some times larger than usual, if that fills the kernel's lanes.
        together = self.circuits_at_once * max(1, len(plan.tiles)) // passes
        if plan.reservoir.reset_sites:  # then a signal's shots fill them, and it runs on every tile
            together = 1 if plan.shots else self.circuits_at_once
        together = max(1, min(together, 8 * self.chunk_bytes // size))
        jobs = [
            (plan, feed[rows], position + rows.start * passes)
            for rows in chunks(len(feed), self.chunk_bytes // size, together)
        ]
        return list(parallel_map(work, jobs, self.name, self.threaded))

    def _angle_bytes(self, plan: Plan, feed: Feed) -> int:
        reservoir, circuits = plan.reservoir, plan.circuits
        n_angles = circuits.program(reservoir, feed.n_channels).n_slots * plan.n_realisations
        n_angles *= circuits.n_blocks(reservoir, feed.read_at[-1]) * circuits.n_passes(feed)
        advice = "Use a larger dt, shorter signals or fewer readings."
        require_memory("one signal's circuits", lambda n: 24 * n, n_angles, "angles", advice)
        return 8 * n_angles

    def _bytes_per_signal(self, plan: Plan, feed: Feed, observables: Observables | None) -> int:
        """Also refuses what would not fit. `observables` is None if only bits are wanted."""
        if direct := self.direct_solver(plan, feed, observables):
            return self._angle_bytes(plan, feed) + direct_bytes(direct, plan, feed, observables)

        def outcome_bytes(n_qubits: int) -> int:
            return 40 * len(feed.read_at) * plan.n_realisations * plan.n_sharing * 2**n_qubits

        n_sites = plan.reservoir.n_read
        require_memory(
            f"listing every outcome of {len(feed.read_at):,} reading(s)",
            lambda n: outcome_bytes(n) + 64 * n * 2**n,
            n_sites,
            "sites",
            "Free chains reach further on the exact engine, and on the emulator if they have no "
            "resets or qubit jumps and are measured in Z.",
        )
        if observables is not None:
            require_score_memory(2**n_sites, observables)
        size = self._angle_bytes(plan, feed) + outcome_bytes(n_sites)
        if not plan.reservoir.reset_sites:
            return size
        per_shot, advice = 12 * int(feed.read_at[-1] + 1), "Cut the signal into shorter ones."
        require_memory(
            "one signal's records", lambda n: n * per_shot, plan.kept_shots, "shots", advice
        )
        return size + per_shot * plan.kept_shots

    def _estimate_chunk(
        self, plan: Plan, feed: Feed, position: int, observables: Observables
    ) -> np.ndarray:
        """Values, error bars and variances, (3, n_signals, n_readings, n_observables)."""
        readouts = self._readouts(plan)
        if plan.reservoir.reset_sites:
            undone = list(map(self._estimator(plan, feed).undone, readouts))
            return estimate_chunk(self, plan, feed, position, observables, undone)
        return self._readings(plan, feed, position, observables).estimates(observables, readouts)

    def _sample_chunk(self, plan: Plan, feed: Feed, position: int) -> tuple[np.ndarray, np.ndarray]:
        """Shots (n_signals, n_readings, n_realisations, shots, n_bytes), and their tiles."""
        if plan.reservoir.reset_sites:
            return record_chunk(self, plan, feed, position)
        return self._readings(plan, feed, position, None).shots()

    def _readings(
        self, plan: Plan, feed: Feed, position: int, observables: Observables | None
    ) -> SimulatedReadings:
        estimator = self._estimator(plan, feed)
        direct = self.direct_solver(plan, feed, observables)
        return SimulatedReadings(plan, feed, position, estimator, self.execute, direct)


@lru_cache(maxsize=8)
def _rehearsed_readouts(plan: Plan) -> Readouts:
    errors = [ReadoutErrors.published(chain, plan.reservoir.read_qubits) for chain in plan.chains]
    if plan.device is None or plan.device.published is None or plan.shots is None:
        return tuple(errors) or (None,)
    # They are not the published ones, so they are known only from a job's readout check.
    rng = np.random.default_rng([plan.seed, len(plan.tiles)])
    return tuple(true.as_measured(plan.n_check_sets * plan.shots_per_set, rng) for true in errors)
