"""The plan of a run. A rehearsal and a device follow the same one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.circuits.trotter import KickedTrotter, Trotter
from qrc_hw.devices.cost import MAX_EXECUTIONS, MOST_GATES_WITH_RESETS
from qrc_hw.devices.device import Device
from qrc_hw.devices.tiling import Tile, TileChoice, choose_tiles
from qrc_hw.errors import check_integer
from qrc_hw.execution.draws import deal, seated, signal_seeds
from qrc_hw.execution.estimation import measured_parts
from qrc_hw.execution.mitigation import Mitigator, change_named, mitigator_named
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables
from qrc_hw.model.paulis import Z_BASIS
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait
from qrc_hw.settings.types import Whole

DEVICE_SHOTS = 256  # the default where shots cost QPU time
SIMULATED_SHOTS = 4096  # the default where they are free
MAX_SHOTS = 10**9  # of one reading, which would take a device three days
READOUT_CHECK_SHOTS = 2048  # for each state of each qubit: an error of 1% is then known to 0.2%
_TWIRLS = range(8, 4, -1)  # the numbers of random frames that a set may get, best first

Shots = Annotated[Whole, Field(ge=2)]
DeviceShots = Annotated[Shots, Field(le=MAX_EXECUTIONS)]


def require_drawable(shots: int | None) -> None:
    """Raise InputError for too many shots. A file that names them can still be opened."""
    if shots is not None:
        check_integer("shots", shots, 1, MAX_SHOTS)


def needs_trotter(reservoir: Reservoir) -> bool:
    """Whether the reservoir is of a kind that never has compressed circuits."""
    return bool(reservoir.paulis or reservoir.reads_each_step)


def device_circuits(reservoir: Reservoir) -> Compiler:
    """The compiler that an engine with noisy gates takes by default."""
    return Trotter() if needs_trotter(reservoir) else Compressed()


@dataclass(frozen=True, eq=False)
class Variants:
    """The variants of a model's circuits that some observables take, and how their shots combine.

    Each basis is run with each of the mitigation's changes. The mitigation combines the estimates
    of one basis, and the bases add up.

    Attributes:
        parts: the part of the observables that each basis gives.
    """

    parts: Mapping[str, Observables]
    mitigator: Mitigator

    @classmethod
    def of(cls, reservoir: Reservoir, observables: Observables, mitigation: str) -> Self:
        """The variants for these observables. Raises InputError for an unknown mitigation."""
        return cls(measured_parts(reservoir, observables), mitigator_named(mitigation))

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """The basis of each variant, and the name of its change."""
        return ((basis, each.name) for basis in self.parts for each in self.mitigator.changes)

    def __len__(self) -> int:
        return len(self.parts) * len(self.mitigator.changes)

    def feeds(self, feeds: Iterable[Feed]) -> Iterator[Feed]:
        """Each feed, once for each variant."""
        return (replace(feed, basis=b, change=c) for feed in feeds for b, c in self)

    def combined(self, estimates: Sequence[np.ndarray]) -> np.ndarray:
        """One feed's values, error bars and variances, from those of each variant in turn."""
        n = len(self.mitigator.changes)
        by_basis = [estimates[first : first + n] for first in range(0, len(self), n)]
        total, *others = map(self.mitigator.combined, by_basis)
        for values, stderr, variance in others:
            total = np.array([total[0] + values, np.hypot(total[1], stderr), total[2] + variance])
        return total


class Placement(NamedTuple):
    """For each pass through a signal's circuit: its tile, and its moment in the run, in [0, 1)."""

    tiles: np.ndarray
    moments: np.ndarray


@dataclass(frozen=True)
class Plan:
    """How a model is measured: with which circuits, how often, on which qubits, in which order.

    A run is a stream of feeds, each for one of the plan's `variants`. A feed's `position` counts
    the passes before it, in its variant.

    Attributes:
        shots: for each reading; None for no sampling.
        seed: the root of the shuffle, of the random phases and of simulated shots.
        tiles: the chains of the device that run side by side.
        twirled: whether the device twirls, which changes the cost.
        fractional: whether it runs RZZ gates, which have counts and errors of their own.
        tiles_are_fixed: whether the user listed them, so that none may be left out.
        mitigation: what is done about the noise, which may take further variants. A feed
            names its own variant, so plans that differ only in the mitigation are equal.
    """

    reservoir: Reservoir
    circuits: Compiler
    shots: int | None
    seed: int = 0
    device: Device | None = None
    tiles: tuple[Tile, ...] = ()
    twirled: bool = False
    fractional: bool = False
    tiles_are_fixed: bool = False
    mitigation: str = field(default="none", compare=False)

    def __post_init__(self) -> None:
        require_drawable(self.shots)
        self.circuits.check(self.reservoir)

    def variants(self, observables: Observables) -> Variants:
        """The variants of the circuits that are run for these observables."""
        return Variants.of(self.reservoir, observables, self.mitigation)

    def program(self, n_channels: int, basis: str = Z_BASIS, change: str = "") -> Program:
        """The program of one variant."""
        program = self.circuits.program(self.reservoir, n_channels).measured_in(basis)
        return change_named(change).program(program)

    def compile(self, feed: Feed, seeds: np.ndarray) -> Circuits:
        """A feed's circuits in its variant. `seeds` has a row for each signal."""
        plain = self.circuits.compile(self.reservoir, feed, seeds)
        change = change_named(feed.change)
        slots = np.ascontiguousarray(change.slots(plain.program, plain.slots, seeds))
        return Circuits(change.program(plain.program), slots, plain.stops)

    def on(self, device: Device, tiles: TileChoice) -> Self:
        """This plan on a device's best chains, or on those listed."""
        chosen = choose_tiles(self._as_run(device), self.reservoir.n_sites, tiles)
        are_listed = isinstance(tiles, Sequence)
        return replace(self, device=device, tiles=chosen, tiles_are_fixed=are_listed)

    def sized_for(self, n_blocks: int, n_channels: int) -> Self:
        """This plan on no more tiles than keep a circuit that reads each step to a modest size."""
        if self.tiles_are_fixed or not self.reservoir.reads_each_step:
            return self
        gates = self.program(n_channels).two_qubit_gates(n_blocks)
        return replace(self, tiles=self.tiles[: max(1, MOST_GATES_WITH_RESETS // max(1, gates))])

    def with_random_phases(self) -> Self:
        """This plan with Trotter circuits' dephasing as a device carries it.

        A simulator takes the exact average over those phases instead, which is far faster.
        """
        circuits, reservoir = self.circuits, self.reservoir
        dephases = Trait.DEPHASING in reservoir.traits
        if isinstance(circuits, Trotter) and dephases and reservoir.loss_commutes:
            return replace(self, circuits=KickedTrotter(**vars(circuits)))
        return self

    def n_passes(self, feed: Feed) -> int:
        """How far a feed moves the position on."""
        return len(feed) * self.circuits.n_passes(feed)

    def seeds(self, feed: Feed, position: int) -> np.ndarray:
        """A row for each signal, for its random phases and its simulated shots."""
        stride = self.circuits.n_passes(feed)
        return signal_seeds(self.seed, self.reservoir, feed, position, stride)

    def place(self, feed: Feed, position: int) -> Placement:
        """Where and when each of a feed's passes runs."""
        each, n_tiles = self.circuits.n_passes(feed), len(self.tiles) or 1
        dealt = [
            deal(seed, first, each * (rows.stop - rows.start), n_tiles)
            for seed, first, rows in feed.runs_of_draws(self.seed, position, each)
        ]
        tiles, moments = map(np.concatenate, zip(*dealt, strict=True))
        if feed.seats is not None:
            tiles = seated(tiles, feed.seats.repeat(each, axis=0), n_tiles)
        return Placement(tiles, moments)

    def misreadings(self, chain: Device, moments: np.ndarray) -> tuple[list, list]:
        """The chances of 0→1 and of 1→0 of each qubit that is read, as the device drifts."""
        assert self.device is not None
        drift = self.device.drift * moments
        read = [chain.qubits[index] for index in self.reservoir.read_qubits]
        up = [(qubit.read_up + drift).clip(max=1) for qubit in read]
        return up, [(qubit.read_down + drift).clip(max=1) for qubit in read]

    @cached_property
    def chains(self) -> list[Device]:
        """The calibration of each tile. With resets, each waits for the slowest to be read."""
        if self.device is None:
            return []
        device = self._as_run(self.device)
        chains = [device.chain(tile) for tile in self.tiles]
        if not (chains and self.reservoir.reads_each_step):
            return chains
        read = self.reservoir.read_qubits
        slowest = max(chain.qubits[index].read_and_reset_ns for chain in chains for index in read)
        return [
            replace(chain, qubits=tuple(replace(q, read_reset_ns=slowest) for q in chain.qubits))
            for chain in chains
        ]

    @property
    def n_sharing(self) -> int:
        """How many tiles share a reading's shots.

        With resets all of them do, or their differences would show as steps in a long series.
        """
        return len(self.tiles) if self.reservoir.reads_each_step and self.tiles else 1

    @property
    def n_realisations(self) -> int:
        """How many random circuits share a reading's shots."""
        return self.circuits.n_realisations(self.reservoir)

    @property
    def shots_per_circuit(self) -> int | None:
        """A reading's shots are shared among its realisations and tiles, rounding up."""
        if self.shots is None:
            return None
        return -(-self.shots // (self.n_realisations * self.n_sharing))

    @property
    def kept_shots(self) -> int:
        """The shots of each realisation that count, over all the tiles."""
        return -(-(self.shots or 0) // self.n_realisations)

    @property
    def n_repeats(self) -> int:
        """How often a device runs each set of angles.

        All sets of a job have equal shots. Without repeats, a readout check would therefore cost
        two whole readings, however many shots those have.
        """
        return -(-(self.shots_per_circuit or 1) // READOUT_CHECK_SHOTS)

    @property
    def shots_per_set(self) -> int:
        """The shots of one repeat."""
        return -(-(self.shots_per_circuit or 1) // self.n_repeats)

    @property
    def n_check_sets(self) -> int:
        """How often a job's readout check prepares each of its two patterns."""
        wanted = max(READOUT_CHECK_SHOTS, (self.shots or 0) / self.n_sharing / 4)
        return round(wanted / self.shots_per_set)

    @property
    def n_twirls(self) -> int:
        """Random frames for each set: the number that leaves the fewest shots over."""
        if not self.twirled:
            return 1
        return min(self.shots_per_set, min(_TWIRLS, key=lambda n: -self.shots_per_set % n))

    @property
    def billed_shots_per_set(self) -> int:
        """IBM rounds a set's shots up to share them evenly among twirls. The extra go unused."""
        return self.shots_per_set + -self.shots_per_set % self.n_twirls

    def _as_run(self, device: Device) -> Device:
        device = device.with_fractional_gates if self.fractional else device
        return device.in_mid_circuit if self.reservoir.reads_each_step else device
