"""What Aer and the emulator share: everything but the execution of the circuits."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.program import Circuits, GateProgram
from qrc_hw.circuits.trotter import Trotter
from qrc_hw.devices.device import Device
from qrc_hw.devices.tiling import TileChoice, choose_tiles
from qrc_hw.engines.base import Engine, Trace
from qrc_hw.errors import InputError
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import all_outcomes, count_observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.parallel import chunks, parallel_map
from qrc_hw.sampling.draws import draw_counts, flip_bits, root_seed, signal_seeds, with_loss
from qrc_hw.sampling.estimation import Outcomes, estimate
from qrc_hw.sampling.mitigation import ReadoutErrors
from qrc_hw.sampling.plan import Plan, check_mitigation, check_settings
from qrc_hw.sampling.shuffle import deal


@dataclass(frozen=True)
class Simulator(Engine):
    """Simulates circuits, and draws each reading's shots from its outcome probabilities.

    Args:
        circuits: by default `Compressed()` on a device, and `Trotter()` without one.
        shots: per reading; None for the probabilities themselves.
        seed: None for fresh randomness on every run.
        device: whose noise to add; None for ideal gates.
        mitigation: on a device, "readout" correction, "postselect" on particle number, "none",
            or "auto" for all that is valid.
        tiles: on a device, at most this many chains, or the chains themselves as lists of qubits.
            By default, as many good ones as fit.
    """

    circuits: Compiler | None = None
    shots: int | None = 4096
    seed: int | None = None
    device: Device | None = None
    mitigation: str = "auto"
    tiles: TileChoice = None

    chunk_bytes: ClassVar[int]
    circuits_at_once: ClassVar[int]
    threaded: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_settings(self.circuits, self.shots, self.seed, self.mitigation)
        if not isinstance(self.device, Device | None):
            raise InputError(f"device must come from Device.load(…), got {self.device!r}")
        if self.device is None and self.tiles is not None:
            raise InputError("tiles are chains on a device, but no device is given")

    @abstractmethod
    def execute(self, circuits: Circuits, chain: Device | None = None) -> np.ndarray:
        """The probability of each outcome at each stop, (n_circuits, n_stops, 2^n_qubits).

        With a chain, its gate and idle noise are included, but not its readout error.
        """

    @abstractmethod
    def state_bytes(self, program: GateProgram, n_qubits: int) -> int:
        """The memory that a program of this kind takes on so many qubits."""

    def plan(self, reservoir: Reservoir) -> Plan:
        check_mitigation(self.mitigation, reservoir)
        circuits = self.circuits or (Compressed() if self.device else Trotter())
        circuits.program(reservoir, len(reservoir.input_sites or [1]))
        tiles = choose_tiles(self.device, reservoir.n_sites, self.tiles) if self.device else ()
        return Plan(reservoir, circuits, self.shots, self.device, tiles)

    def check(self, reservoir: Reservoir, feed: Feed, observables: str = "all") -> None:
        self._bytes_per_signal(self.plan(reservoir), feed)

    def stream(
        self, reservoir: Reservoir, feeds: Iterable[Feed], observables: str = "all"
    ) -> Iterator[Trace]:
        n_observables = count_observables(reservoir.n_sites, observables)
        plan, root, position = self.plan(reservoir), root_seed(self.seed), 0
        for feed in feeds:
            passes = plan.circuits.n_passes(feed)
            most = self.chunk_bytes // self._bytes_per_signal(plan, feed)
            together = self.circuits_at_once * max(1, len(plan.tiles)) // passes
            jobs = [
                (plan, feed[rows], root, position + rows.start * passes)
                for rows in chunks(len(feed), most, max(1, min(together, 8 * most)))
            ]
            parts = parallel_map(self._run_chunk, jobs, self.name, self.threaded)
            found = np.concatenate(list(parts), axis=1)
            values, stderr = found[..., :n_observables]
            yield Trace(values, stderr, reservoir.reading_times(feed.read_at))
            position += len(feed) * passes

    def _angle_bytes(self, plan: Plan, feed: Feed) -> int:
        reservoir, circuits = plan.reservoir, plan.circuits
        n_angles = circuits.program(reservoir, feed.n_channels).n_slots * plan.n_realisations
        n_angles *= circuits.n_blocks(reservoir, feed.read_at[-1]) * circuits.n_passes(feed)
        advice = "Use a larger dt, shorter signals or fewer readings."
        require_memory("one signal's circuits", lambda n: 24 * n, n_angles, "angles", advice)
        return 8 * n_angles

    def _bytes_per_signal(self, plan: Plan, feed: Feed) -> int:
        """Also refuses what would not fit."""
        reservoir = plan.reservoir
        program = plan.circuits.program(reservoir, feed.n_channels)

        def outcome_bytes(n_qubits: int) -> int:
            return 40 * len(feed.read_at) * plan.n_realisations * 2**n_qubits

        require_memory(
            f"the {self.name} engine, with {len(feed.read_at):,} readings of each signal,",
            lambda n: self.state_bytes(program, n) + outcome_bytes(n) + 64 * n * 2**n,
            reservoir.n_sites,
            "sites",
            "The exact engine reaches further, as does the emulator on closed free chains without "
            "a device (--device none).",
        )
        return self._angle_bytes(plan, feed) + outcome_bytes(reservoir.n_sites)

    def _run_chunk(self, plan: Plan, feed: Feed, root: int, position: int) -> np.ndarray:
        """Values and standard errors, (2, n_signals, n_readings, n_observables)."""
        reservoir, n_passes = plan.reservoir, plan.circuits.n_passes(feed)
        seeds = signal_seeds(root, reservoir, feed, position, n_passes)
        circuits = plan.circuits.compile(reservoir, feed, seeds)
        if plan.device is None:
            return self._run_ideal(plan, feed, circuits, seeds)

        shape = (len(feed), len(feed.read_at), plan.n_realisations, 2**reservoir.n_sites)
        tiles, moments = deal(root, position, len(feed) * n_passes, len(plan.tiles))
        weights = np.empty((len(tiles), plan.n_realisations, len(circuits.stops), shape[-1]))
        for tile in np.unique(tiles):
            here, chain = tiles == tile, plan.chains[tile]
            before = self.execute(circuits[np.repeat(here, plan.n_realisations)], chain)
            drift = plan.device.drift * moments[here, None, None]
            up = [(qubit.read_up + drift).clip(max=1) for qubit in chain.qubits]
            down = [(qubit.read_down + drift).clip(max=1) for qubit in chain.qubits]
            weights[here] = flip_bits(before.reshape(-1, *weights.shape[1:]), up, down)
        weights = _sampled(plan, weights.reshape(shape), seeds).reshape(-1, *shape[2:])

        tiles, readings = np.repeat(tiles, len(circuits.stops)), np.tile(feed.read_at, len(feed))
        found = np.empty((2, len(tiles), 2 * reservoir.n_sites - 1))
        for tile in np.unique(tiles):
            here = tiles == tile
            outcomes = _outcomes(plan, weights[here])
            errors = ReadoutErrors.published(plan.chains[tile])
            found[:, here] = plan.estimate(outcomes, errors, readings[here], self.mitigation)
        return found.reshape(2, *shape[:2], -1)

    def _run_ideal(
        self, plan: Plan, feed: Feed, circuits: Circuits, seeds: np.ndarray
    ) -> np.ndarray:
        shape = (len(feed), len(feed.read_at))
        weights = self.execute(circuits).reshape(*shape, plan.n_realisations, -1)
        weights = _sampled(plan, with_loss(weights, plan.reservoir, feed.read_at), seeds)
        return estimate(_outcomes(plan, weights)).reshape(2, *shape, -1)


def _sampled(plan: Plan, probabilities: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    shots = plan.shots_per_circuit
    return probabilities if shots is None else draw_counts(probabilities, shots, seeds)


def _outcomes(plan: Plan, weights: np.ndarray) -> Outcomes:
    rows = csr_array(weights.reshape(-1, weights.shape[-1]))
    bits = all_outcomes(plan.reservoir.n_sites)
    return Outcomes(bits, rows, plan.shots_per_circuit, plan.n_realisations)
