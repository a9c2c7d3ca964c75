"""The plan of a run. A rehearsal and a device follow the same one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.graphs import Shape
from qrc_hw.circuits.kicks import kicked_circuits, kicked_program
from qrc_hw.circuits.program import Circuits, Outline, Program
from qrc_hw.circuits.trotter import Trotter
from qrc_hw.circuits.verbatim import Verbatim
from qrc_hw.devices.cost import MAX_EXECUTIONS, MOST_GATES_WITH_RESETS
from qrc_hw.devices.device import Device
from qrc_hw.devices.tiling import Tile, TileChoice
from qrc_hw.errors import check_integer
from qrc_hw.execution.draws import deal, seated, signal_seeds
from qrc_hw.execution.layout import program_on, shape_on, tiles_for
from qrc_hw.execution.mitigation import Mitigation, as_measured, change_named, mitigator_named
from qrc_hw.model.feed import Feed
from qrc_hw.model.paulis import Z_BASIS
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import BEYOND_A_DRIVEN_FIELD, Trait
from qrc_hw.settings.types import Whole

DEVICE_SHOTS = 256  # the default where shots cost QPU time
SIMULATED_SHOTS = 4096  # the default where they are free
MAX_SHOTS = 10**9  # of one reading, which would take a device three days
READOUT_CHECK_SHOTS = 2048  # for each state of each qubit: an error of 1% is then known to 0.2%
_TWIRLS = range(8, 4, -1)  # the numbers of random frames that a set may get, best first
_SHOTS_PER_TWIRL = 128  # loading its angles then adds 6% to their time
_REALISATIONS, _FEWEST_REALISATIONS = 32, 8  # of random phases: in all copies, and in each

Shots = Annotated[Whole, Field(ge=2)]
DeviceShots = Annotated[Shots, Field(le=MAX_EXECUTIONS)]


def require_drawable(shots: int | None) -> None:
    """Raise InputError for too many shots. A file that names them can still be opened."""
    if shots is not None:
        check_integer("shots", shots, 1, MAX_SHOTS)


def needs_trotter(reservoir: Reservoir) -> bool:
    """Whether the reservoir is of a kind that never has compressed circuits."""
    is_plain = reservoir.traits.isdisjoint(BEYOND_A_DRIVEN_FIELD)
    return bool(reservoir.paulis or reservoir.reads_each_step or not is_plain)


def device_circuits(reservoir: Reservoir) -> Compiler:
    """The compiler that an engine with noisy gates takes by default."""
    if reservoir.circuit:
        return Verbatim()
    return Trotter() if needs_trotter(reservoir) else Compressed()


class Placement(NamedTuple):
    """For each pass through a signal's circuit: its tile, and its moment in the run, in [0, 1)."""

    tiles: np.ndarray
    moments: np.ndarray


@dataclass(frozen=True)
class Plan:
    """How a model is measured: with which circuits, how often, on which qubits, in which order.

    A run is a stream of feeds, each for one variant of the circuits. A feed's `position` counts
    the passes before it, in its variant.

    Attributes:
        shots: for each reading; None for no sampling.
        seed: the root of the shuffle, of the random phases and of simulated shots.
        tiles: the sets of the device's qubits that run side by side.
        twirled: whether the device twirls. An extrapolation always does.
        fractional: whether it runs RZZ gates, which have counts and errors of their own.
        tiles_are_fixed: whether the user listed them, so that none may be left out.
        mitigation: the one whose variants share the shots; "none" if it has no circuits of its own.
        decoupled: whether waiting qubits get pulses.
        kicked: whether random phases stand for the circuits' dephasing channels.
        on_a_line: whether gates can only join neighbours, also where there are no tiles.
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
    mitigation: Mitigation = "none"
    decoupled: bool = False
    kicked: bool = False
    on_a_line: bool = False

    def __post_init__(self) -> None:
        require_drawable(self.shots)
        self.circuits.check(self.reservoir)
        object.__setattr__(self, "mitigation", as_measured(self.mitigation))
        object.__setattr__(self, "twirled", self.twirled or self.extrapolates)

    def program(self, n_channels: int) -> Program:
        """The program without any change, in the basis Z."""
        return self.outline(0, n_channels).program

    def outline(
        self, reading: int, n_channels: int, basis: str = Z_BASIS, change: str = ""
    ) -> Outline:
        """The program and the depth of one variant of this reading's circuit."""
        program, n_blocks = self.circuits.outline(self.reservoir, reading, n_channels)
        if self.shape:
            model = self.reservoir, self.circuits
            program = program_on(*model, self.shape, reading, n_channels, self.kicked)
        elif self.kicked:
            program = kicked_program(program)
        return Outline(_variant(program, basis, change), n_blocks)

    def deepest(self, feed: Feed) -> Outline:
        """The `outline` of a feed's last reading, in its variant."""
        return self.outline(feed.read_at[-1], feed.n_channels, feed.basis, feed.change)

    def by_track(self, feed: Feed) -> list[Feed]:
        """The feed in parts that `compile` takes. No two readings share their random phases."""
        if self.kicked:
            return [feed.only(reading) for reading in feed.read_at]
        return self.circuits.by_track(self.reservoir, feed)

    def compile(self, feed: Feed, seeds: np.ndarray) -> Circuits:
        """The circuits of a feed on one track, in its variant. Each signal has a row of `seeds`."""
        circuits = self.circuits.compile(self.reservoir, feed, seeds)
        if self.kicked:
            circuits = kicked_circuits(circuits, self.n_realisations, seeds, feed.read_at[-1])
        return replace(circuits, program=self.deepest(feed).program)

    def on(self, device: Device, tiles: TileChoice) -> Self:
        """This plan on a device's best tiles, or on those listed."""
        chosen = tiles_for(self.reservoir, self.circuits, self._as_run(device), tiles)
        are_listed = isinstance(tiles, Sequence)
        return replace(self, device=device, tiles=chosen, tiles_are_fixed=are_listed)

    def sized_for(self, n_blocks: int, n_channels: int) -> Self:
        """This plan on no more tiles than keep a circuit that reads each step to a modest size."""
        if self.tiles_are_fixed or not self.reservoir.reads_each_step:
            return self
        gates = self.program(n_channels).two_qubit_gates(n_blocks)
        return replace(self, tiles=self.tiles[: max(1, MOST_GATES_WITH_RESETS // max(1, gates))])

    def with_random_phases(self) -> Self:
        """This plan with its circuits' dephasing channels as a device carries them.

        A simulator can take the exact average over those phases instead, which is far faster.
        """
        dephases = Trait.DEPHASING in self.reservoir.traits - self.circuits.absorbs
        return replace(self, kicked=dephases and self.reservoir.loss_commutes)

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
        read = [chain.qubits[index] for index in self.reservoir.measured_qubits]
        up = [(qubit.read_up + drift).clip(max=1) for qubit in read]
        return up, [(qubit.read_down + drift).clip(max=1) for qubit in read]

    @cached_property
    def shape(self) -> Shape | None:
        """The pairs of qubits that gates can join; None for all."""
        if self.device and self.tiles:
            return shape_on(self.reservoir, self.circuits, self._as_run(self.device), self.tiles)
        return Shape.line(self.reservoir.n_qubits) if self.on_a_line else None

    @cached_property
    def chains(self) -> list[Device]:
        """The calibration of each tile. With resets, each waits for the slowest to be read."""
        if self.device is None:
            return []
        device = self._as_run(self.device)
        chains = [device.chain(tile, self.shape) for tile in self.tiles]
        chains = [chain.with_twirls() if self.twirled else chain for chain in chains]
        chains = [chain.with_decoupling() if self.decoupled else chain for chain in chains]
        if not (chains and self.reservoir.reads_each_step):
            return chains
        read = self.reservoir.measured_qubits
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
        """How many random circuits share the shots of a reading, or of one of its copies."""
        if self.kicked:
            return max(_FEWEST_REALISATIONS, _REALISATIONS // self.n_copies)
        return self.circuits.n_realisations(self.reservoir)

    @property
    def n_copies(self) -> int:
        """How many copies each variant of a reading has."""
        return mitigator_named(self.mitigation).n_copies(self.shots)

    @property
    def n_parts(self) -> int:
        """How many changes and copies share a reading's shots in one basis."""
        return self.n_copies * len(mitigator_named(self.mitigation).changes)

    @property
    def shots_per_circuit(self) -> int | None:
        """A reading's shots are shared among its parts, realisations and tiles, rounding up."""
        if self.shots is None:
            return None
        return -(-self.shots // (self.n_parts * self.n_realisations * self.n_sharing))

    @property
    def kept_shots(self) -> int:
        """The shots of each realisation that count, over all the tiles."""
        return -(-(self.shots or 0) // (self.n_parts * self.n_realisations))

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
        wanted = max(READOUT_CHECK_SHOTS, (self.shots or 0) / (self.n_parts * self.n_sharing) / 4)
        return round(wanted / self.shots_per_set)

    @property
    def n_twirls(self) -> int:
        """Random frames for each set: the number that leaves the fewest shots over."""
        if not self.twirled:
            return 1
        if self.extrapolates:  # its parts and realisations have frames of their own already
            return min(max(_TWIRLS), max(1, self.shots_per_set // _SHOTS_PER_TWIRL))
        return min(self.shots_per_set, min(_TWIRLS, key=lambda n: -self.shots_per_set % n))

    @property
    def billed_shots_per_set(self) -> int:
        """IBM rounds a set's shots up to share them evenly among twirls. The extra go unused."""
        return self.shots_per_set + -self.shots_per_set % self.n_twirls

    @property
    def extrapolates(self) -> bool:
        """Whether it also runs folded circuits."""
        return mitigator_named(self.mitigation).extrapolates

    def _as_run(self, device: Device) -> Device:
        device = device.with_fractional_gates if self.fractional else device
        return device.in_mid_circuit if self.reservoir.reads_each_step else device


@lru_cache(maxsize=256)
def _variant(program: Program, basis: str, change: str) -> Program:
    return change_named(change).program(program.measured_in(basis))
