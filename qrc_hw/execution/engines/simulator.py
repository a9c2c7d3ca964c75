"""What Aer and the emulator share: everything but the solvers."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import field, replace
from functools import lru_cache, partial
from itertools import product
from operator import methodcaller
from typing import Any, ClassVar

import numpy as np

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.circuits.trotter import Trotter
from qrc_hw.devices.device import Device
from qrc_hw.devices.tiling import TileChoice
from qrc_hw.errors import InputError
from qrc_hw.execution.draws import root_seed
from qrc_hw.execution.engines.base import KnowsUnset, SamplingEngine
from qrc_hw.execution.engines.chunks import Chunk, ReadingsChunk, RecordsChunk, bytes_per_signal
from qrc_hw.execution.engines.propagated import (
    PropagatedChunk,
    ZStrings,
    require_means_suffice,
    tolerance_of,
)
from qrc_hw.execution.estimation import Averaging, check_selection
from qrc_hw.execution.mitigation import DEFAULT_MITIGATION, Mitigation, change_named
from qrc_hw.execution.plan import SIMULATED_SHOTS, Plan, Shots, device_circuits
from qrc_hw.execution.readout_errors import ReadoutErrors
from qrc_hw.execution.running import Stepper
from qrc_hw.execution.samples import Readouts, Samples, samples_of
from qrc_hw.model.feed import Feed, with_positions
from qrc_hw.model.observables import Observables
from qrc_hw.model.paulis import Z_BASIS
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait
from qrc_hw.parallel import chunks, parallel_map, worker_count
from qrc_hw.settings.types import Flag, Natural
from qrc_hw.solvers.durations import circuit_seconds
from qrc_hw.solvers.gates.direct import DirectSolver
from qrc_hw.solvers.gates.propagation import Propagation
from qrc_hw.solvers.gates.shot_trees import ShotTrees
from qrc_hw.solvers.table import Solver, choose_solver, solver_of_program

_MOST_KEPT_OF_A_CHAIN = 10  # qubits; a longer free chain is quicker run again than kept in full
_BLOCKS_OF_A_KEPT_RUN = 100  # its end is not known, and its tiles must not change


class Simulator(KnowsUnset, SamplingEngine):
    """Simulates circuits. A reading's shots come from its outcome probabilities, or one by one.

    A subclass needs only a `name`, under which the solver table has its rows. `EmulatorEngine`
    describes the fields.

    Attributes:
        chunk_bytes: about how much memory the signals take that one thread has at a time.
        circuits_at_once: how many circuits fill its kernels' lanes.
        threaded: whether chunks run side by side.
    """

    circuits: Compiler | None = None
    shots: Shots | None = SIMULATED_SHOTS
    seed: Natural | None = None
    device: Device | None = None
    mitigation: Mitigation = DEFAULT_MITIGATION
    tiles: TileChoice = None
    twirling: Flag = field(default=False, kw_only=True)
    dynamical_decoupling: Flag = field(default=False, kw_only=True)

    chunk_bytes: ClassVar[int] = 2**24
    circuits_at_once: ClassVar[int] = 1
    threaded: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.device is None and self.tiles is not None:
            raise InputError("tiles are qubits of a device, but no device is given")

    def execute(self, circuits: Circuits, chain: Device | None = None) -> np.ndarray:
        """The probability of each outcome at each stop of any circuits.

        Args:
            circuits: a program, with the angles and stops of each circuit.
            chain: whose gate and idle noise to include, but not its readout errors.

        Returns:
            (n_circuits, n_stops, 2^n_bits), with a reading's first bit as the lowest.
        """
        noise = set() if chain is None else {Trait.GATE_NOISE}
        solver = self._solver(circuits.program, {Trait.MANY_SITES} | noise)
        assert solver.run is not None
        return solver.run(circuits, chain)

    def plan(self, reservoir: Reservoir) -> Plan:
        """The circuits, shots and tiles with which this engine would run a reservoir.

        Args:
            reservoir: the model.

        Raises:
            InputError: if the reservoir has no such circuits, or the device no such tile.
        """
        check_selection(self.mitigation, reservoir, [Z_BASIS])
        plan = replace(self._plan_without_tiles(reservoir), seed=root_seed(self.seed))
        return plan.on(self.device, self.tiles) if self.device else plan

    @property
    def applied_mitigation(self) -> Mitigation:
        return self.mitigation if self.has_gate_noise else "none"

    def circuits_for(self, reservoir: Reservoir) -> Compiler:
        takes_steps = not (self.device or reservoir.circuit)
        return self.circuits or (Trotter() if takes_steps else device_circuits(reservoir))

    def stepper(self, reservoir: Reservoir, observables: Observables, like: Feed) -> Stepper:
        if not self._keeps_state(reservoir, observables, like):
            return super().stepper(reservoir, observables, like)
        engine = self.with_fixed_seed()  # so that each signal stays on its tile
        return lambda feed: next(engine._traces(engine._estimates, reservoir, observables, [feed]))

    def _keeps_state(self, reservoir: Reservoir, observables: Observables, like: Feed) -> bool:
        """Whether its circuits have a state to keep, and a solver can hold that."""
        plan = self._plan_without_tiles(reservoir)
        if plan.kicked or not plan.circuits.continues:
            return False
        is_direct = self.solver_for(plan, replace(like, past=None), observables).direct
        try:
            self.solver_for(plan, like, observables)
        except InputError:
            return False
        return not is_direct or reservoir.n_qubits <= _MOST_KEPT_OF_A_CHAIN

    def solver_for(self, plan: Plan, feed: Feed, observables: Observables | None) -> Solver:
        """The solver that runs all of a feed.

        Args:
            plan: as the method `plan` gives it.
            feed: signals of the size in question, with their readings.
            observables: what is wanted of each reading; None if only bits are.

        Raises:
            InputError: if this engine has none. The message names the engines that do.
        """
        shots, is_noisy = plan.shots_per_circuit, self.has_gate_noise
        n_shots = math.inf if shots is None else shots
        if plan.circuits.one_pass:  # a direct solver has to start again for every reading
            n_shots *= (feed.read_at + 1).sum() / (feed.read_at[-1] + 1)
        # Shots give any observable of their basis, so only means depend on what is wanted.
        wanted = {Trait.GATE_NOISE} if is_noisy else set()
        wanted |= feed.traits & {Trait.KEPT_STATE}
        if shots is None and observables is not None and observables.pairs is None:
            wanted.add(Trait.MANY_SITES)
        self._require_model(plan.reservoir, observables if Trait.MANY_SITES in wanted else feed)
        program, n_blocks = plan.deepest(feed)
        solver = self._solver(program, wanted, n_shots)
        if isinstance(solver.direct, ShotTrees) and not solver.direct.suits(
            program, n_blocks, shots, is_noisy
        ):
            solver = self._solver(program, wanted | {Trait.WIDE_CONES}, n_shots)
        if isinstance(solver.direct, Propagation):
            require_means_suffice(plan, self.applied_mitigation)
        return solver

    def seconds(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> float:
        reservoir, pieces = self._one_signal_as_run(reservoir, feed)
        plan = self._plan_without_tiles(reservoir)  # tiles take long to find
        variants, total = self.variants(reservoir, observables), 0.0
        for own in variants.feeds(pieces):
            part = variants.parts[own.basis]
            solver = self.solver_for(plan, own, part)
            self._bytes_per_signal(plan, own, solver, part)  # what is refused takes no time
            shots, gain = plan.kept_shots * plan.n_realisations, change_named(own.change).gain
            if solver.direct and solver.direct.reads_apart:
                seconds = self._seconds_apart(solver.direct, plan, own, part)
            else:
                seconds = circuit_seconds(solver, reservoir, plan.circuits, own, shots or None)
            if plan.kicked:
                seconds *= plan.n_realisations * (1 + len(own.read_at)) / 2
            total += len(own) * gain * seconds
        return total

    def models_shots(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> bool:
        """Whether such a feed's means are propagated, so that any shot noise is only modelled.

        Args:
            reservoir: the model.
            feed: signals of the size in question, with their readings.
            observables: what is wanted of each reading.
        """
        reservoir, pieces = self._one_signal_as_run(reservoir, feed)
        plan, variants = self.plan(reservoir), self.variants(reservoir, observables)
        solvers = (
            self.solver_for(plan, f, variants.parts[f.basis]) for f in variants.feeds(pieces)
        )
        return any(isinstance(each.direct, Propagation) for each in solvers)

    def _seconds_apart(
        self, solver: DirectSolver, plan: Plan, feed: Feed, part: Observables
    ) -> float:
        """The time for one signal, on a solver whose time depends on each reading's light cones."""
        plan, tried = replace(plan, kicked=False), feed.read_at[:: -(len(feed.read_at) // 3 + 1)]
        outlines = [plan.outline(reading, feed.n_channels) for reading in tried]
        if isinstance(solver, Propagation):
            strings = ZStrings.of(part).qubits
            each = [solver.seconds(*own, strings, tolerance_of(plan)) for own in outlines]
        else:
            assert isinstance(solver, ShotTrees)
            shots = plan.kept_shots or None
            each = [solver.seconds(*own, shots, self.has_gate_noise) for own in outlines]
        return float(np.interp(feed.read_at, tried[::-1], each[::-1]).sum()) / worker_count()

    def measure(self, reservoir: Reservoir, feeds: Iterable[Feed]) -> Iterator[Samples]:
        plan, feeds = self._plan_for(reservoir, feeds)
        for feed, position in with_positions(feeds, plan.n_passes):
            check_selection(self.mitigation, reservoir, [feed.basis])
            packed, tiles = self._in_chunks(methodcaller("shots"), plan, feed, position, None)
            readouts, averaging = self._readouts(plan), self._averaging(plan, feed)
            yield samples_of(packed, feed, readouts, tiles, averaging, plan.n_sharing)

    def _check_variant(self, reservoir: Reservoir, feed: Feed, part: Observables) -> None:
        plan, _ = self._plan_for(reservoir, ())
        self._bytes_per_signal(plan, feed, self.solver_for(plan, feed, part), part)

    def _estimates(
        self, reservoir: Reservoir, feeds: Iterable[Feed], parts: Mapping[str, Observables]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        # Where outcomes are listed, this needs only their counts, however many the shots.
        plan, feeds = self._plan_for(reservoir, feeds)
        for feed, position in with_positions(feeds, plan.n_passes):
            part = parts[feed.basis]
            work = partial(self._estimate_chunk, observables=part)
            yield feed.readings, np.array(self._in_chunks(work, plan, feed, position, part))

    def _estimate_chunk(self, chunk: Chunk, observables: Observables) -> np.ndarray:
        return chunk.estimates(observables, self._readouts(chunk.plan))

    @property
    def has_gate_noise(self) -> bool:
        """Whether the simulated gates have errors."""
        return self.device is not None

    def _usable(self, offered: dict[str, Any]) -> dict[str, Any]:
        has_device = offered.get("device", self.device) is not None
        return {name: value for name, value in offered.items() if name != "tiles" or has_device}

    def _require_model(self, reservoir: Reservoir, wanted: Observables | Feed | None) -> None:
        """Refuse a model that no solver can hold, before its gates are built or tiles are found."""
        circuits = self.circuits_for(reservoir)
        choose_solver(self.name, reservoir, wanted, circuits, self.has_gate_noise)

    def _solver(self, program: Program, wanted: Set[Trait], n_shots: float = math.inf) -> Solver:
        """This engine's row of the table, for a program and the further traits that are wanted."""
        return solver_of_program(self.name, program, wanted, n_shots)

    def _plan_without_tiles(self, reservoir: Reservoir) -> Plan:
        return Plan(
            reservoir,
            self.circuits_for(reservoir),
            self.shots,
            twirled=self.twirling,
            mitigation=self.applied_mitigation,
            decoupled=self.dynamical_decoupling,
            on_a_line=self.has_gate_noise and not self.device,
        )

    def _plan_for(self, reservoir: Reservoir, feeds: Iterable[Feed]) -> tuple[Plan, Iterable[Feed]]:
        """The plan and the feeds. If every tile runs every signal, the deepest feed limits them."""
        self._require_model(reservoir, None)
        plan = self.plan(reservoir)
        if not (reservoir.reads_each_step and plan.tiles and (feeds := list(feeds))):
            return plan, feeds
        deepest = max(plan.circuits.n_blocks(reservoir, feed.read_at[-1]) for feed in feeds)
        if feeds[0].past:
            deepest = _BLOCKS_OF_A_KEPT_RUN
        return plan.sized_for(deepest, feeds[0].n_channels), feeds

    def _readouts(self, plan: Plan) -> Readouts:
        """The readout errors of each tile."""
        return _rehearsed_readouts(plan)

    def _averaging(self, plan: Plan, feed: Feed) -> Averaging:
        # Only in the basis Z does loss amount to flips of the measured bits.
        includes_loss = not self.has_gate_noise and feed.basis == Z_BASIS
        return Averaging(plan.reservoir, self.applied_mitigation, includes_loss, feed.basis)

    def _in_chunks(
        self,
        work: Callable[[Chunk], Any],
        plan: Plan,
        feed: Feed,
        position: int,
        observables: Observables | None,
    ) -> list[np.ndarray]:
        """The arrays (n_signals, n_readings, …) that `work` gives, over all chunks of a feed."""
        solver, averaging = self.solver_for(plan, feed, observables), self._averaging(plan, feed)
        size = self._bytes_per_signal(plan, feed, solver, observables)
        passes = plan.circuits.n_passes(feed)
        kind = RecordsChunk if plan.reservoir.reads_each_step else ReadingsChunk
        if isinstance(solver.direct, Propagation):
            kind = PropagatedChunk
        # A chunk may be some times larger than usual, if that fills the kernel's lanes.
        together = kind.signals_to_fill(self.circuits_at_once, plan, feed)
        together = max(1, min(together, 8 * self.chunk_bytes // size))
        tracks = plan.by_track(feed)
        if solver.direct and solver.direct.reads_apart:  # the deepest first, which may be refused
            tracks, together = [feed.only(reading) for reading in feed.read_at[::-1]], 1
        pieces = list(product(chunks(len(feed), self.chunk_bytes // size, together), tracks))
        jobs = [
            (kind(plan, track[rows], position + rows.start * passes, solver, averaging),)
            for rows, track in pieces
        ]
        whole: list[np.ndarray] = []
        found = parallel_map(work, jobs, self.name, self.threaded, bool(feed.past))
        for arrays, (rows, track) in zip(found, pieces, strict=True):
            shape = len(feed), len(feed.read_at)
            whole = whole or [np.empty(shape + each.shape[2:], each.dtype) for each in arrays]
            for total, part in zip(whole, arrays, strict=True):
                total[rows, np.searchsorted(feed.read_at, track.read_at)] = part
        return whole

    def _bytes_per_signal(
        self, plan: Plan, feed: Feed, solver: Solver, observables: Observables | None
    ) -> int:
        """The memory that one signal takes. Raises InputError if that is too much."""
        return bytes_per_signal(plan, feed, solver, observables)


@lru_cache(maxsize=8)
def _rehearsed_readouts(plan: Plan) -> Readouts:
    errors = [
        ReadoutErrors.published(chain, plan.reservoir.measured_qubits) for chain in plan.chains
    ]
    if plan.device is None or plan.device.published is None or plan.shots is None:
        return tuple(errors) or (None,)
    # They are not the published ones, so they are known only from a job's readout check.
    rng = np.random.default_rng([plan.seed, len(plan.tiles)])
    return tuple(true.as_measured(plan.n_check_sets * plan.shots_per_set, rng) for true in errors)
