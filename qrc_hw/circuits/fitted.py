"""Steps whose gates are fitted to the exact evolution, which the device still carries out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import count
from typing import Annotated

import numpy as np
from pydantic import Field

from qrc_hw.circuits.bond_terms import bond_terms
from qrc_hw.circuits.brickwork import Brickwork
from qrc_hw.circuits.chain_steps import dissipation_layer
from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.hopping_steps import mixer_angles
from qrc_hw.circuits.operations import GeneralGate, Kind, Operation, Rotation
from qrc_hw.circuits.orbitals import preparation_gates
from qrc_hw.circuits.program import Program
from qrc_hw.errors import InputError
from qrc_hw.model.feed import Feed
from qrc_hw.model.paulis import qubits_of
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import BEYOND_A_DRIVEN_FIELD, Trait
from qrc_hw.settings.types import Count, Whole

_GATES_AT_ONCE = 2**16  # that are held as matrices
_SECONDS_ON_MODES, _SECONDS_ON_QUBITS = 2e-5, 1e-4  # of one fit, for a layer and a driven site
_NO_INTERACTION = 1e-9  # radians
_USUAL_HOP = 1.0  # a hop's slot counts from this angle, at which a rehearsal traces its errors


class Fitted(Compiler):
    """Layers of general gates on alternate bonds, fitted to the evolution over a few input values.

    For the same error it takes about half the two-qubit gates of `Trotter`. Each block is fitted to
    an operator, and so depends on no state and on no other input. Its last layer is then merged
    with the first of the next block. A reading inside a block gets a shorter last block, with
    fewer layers if they suffice. Dissipation acts between the layers.

    A gate takes two CZ for free fermions, and three with an interaction or if it changes the
    number of particles.

    Args:
        span: the input values in a block. None leaves it to a QPU budget, and is otherwise one
            less than the layers.
        layers: of a block; an odd number. With as many as there are sites, a block can do any
            evolution of free fermions, and the classical computer has then done that block's work.

    Raises:
        InputError: for an even number of layers. A model is refused if it couples sites that are
            not neighbours, or has resets.
    """

    span: Annotated[Count, Field(le=64)] | None = 4
    layers: Annotated[Whole, Field(ge=3, le=65)] = 5

    kind = "fitted"
    one_pass = True
    refuses = BEYOND_A_DRIVEN_FIELD | {
        Trait.SCRAMBLE,
        Trait.STRING_JUMPS,
        Trait.UNEVEN_LOSS,
        Trait.RESETS,
    }
    absorbs = frozenset({Trait.GROUND_STATE, Trait.READOUT_LOSS})

    def __repr__(self) -> str:
        layers = "" if self.layers == Fitted.layers else f", layers={self.layers}"
        return f"Fitted(span={self.n_values}{layers})"

    def __post_init__(self) -> None:
        if self.layers % 2 == 0:
            raise InputError(f"layers must be an odd number, such as {self.layers + 1}")

    @property
    def n_values(self) -> int:
        """The input values in a block."""
        return self.span or self.layers - 1

    def carries(self, reservoir: Reservoir) -> bool:
        return super().carries(reservoir) and not _distant_sites(reservoir)

    def check(self, reservoir: Reservoir) -> None:
        super().check(reservoir)
        if sites := _distant_sites(reservoir):
            raise InputError(
                f"fitted circuits join only neighbouring sites, and one term acts on the sites "
                f"{', '.join(map(str, sites))}; Trotter circuits can carry it"
            )

    def track(self, reservoir: Reservoir, reading: int) -> int:
        """How many readings into its block a reading is: 0 at the end, negative in the first.

        Args:
            reservoir: the model that is compiled.
            reading: the index of a reading, from 0.
        """
        n_whole, n_left = divmod(int(reading) + 1, self.n_values * reservoir.n_nodes)
        return n_left if n_whole else -n_left

    def n_blocks(self, reservoir: Reservoir, reading: int) -> int:
        return max(1, (int(reading) + 1) // (self.n_values * reservoir.n_nodes))

    def program(self, reservoir: Reservoir, n_channels: int = 1, track: int = 0) -> Program:
        self.check(reservoir)
        return _layout(self, reservoir, n_channels, track).program

    def slots(self, reservoir: Reservoir, feed: Feed, seeds: np.ndarray) -> np.ndarray:
        last = feed.read_at[-1]
        layout = _layout(self, reservoir, feed.n_channels, self.track(reservoir, last))
        starts = self.n_values * np.arange(self.n_blocks(reservoir, last))
        slots = np.empty((len(feed), len(starts), layout.program.n_slots))
        at_once = max(1, _GATES_AT_ONCE // (len(starts) * len(layout.block.places)))
        for first in range(0, len(feed), at_once):
            rows = slice(first, first + at_once)
            slots[rows] = layout.slots(feed.signals[rows], starts, self.stops(reservoir, feed))
        return slots

    def seconds(self, reservoir: Reservoir, feed: Feed) -> float:
        n_driven = len(reservoir.inputs(feed.n_channels)[1])
        n_fits = sum(
            self.n_blocks(reservoir, own.read_at[-1]) for own in self.by_track(reservoir, feed)
        )
        seconds = _SECONDS_ON_MODES if reservoir.is_free else _SECONDS_ON_QUBITS
        return (n_fits + len(feed.read_at)) * seconds * self.layers * n_driven


@lru_cache(maxsize=16)
def _distant_sites(reservoir: Reservoir) -> list[int]:
    """The sites of some term that does not keep to one bond; none if there is no such term."""
    acted_on = [list(pair) for pair in reservoir.bonds]
    if paulis := reservoir.paulis:
        acted_on += [qubits_of(label) for terms in paulis.operators for label in terms]
    distant = (qubits for qubits in acted_on if qubits and qubits[-1] - qubits[0] > 1)
    return [qubit + 1 for qubit in next(distant, [])]


@dataclass(frozen=True)
class _Layout:
    """The program of one track, and its slots.

    The program's block is a `block` without its last layer, which goes into the first layer of
    whatever follows: the next block, the `tail`, or else a closing of only that layer.

    Attributes:
        tail: the shorter block that ends with a reading inside a block.
    """

    reservoir: Reservoir
    block: Brickwork
    tail: Brickwork | None

    @cached_property
    def program(self) -> Program:
        reservoir, block, tail, slots = self.reservoir, self.block, self.tail, count()
        repeated, last = _split(block, block.undriven_gates())
        first_gates = _merged(last, repeated)
        closing_gates = _merged(last, tail.undriven_gates()) if tail else last
        operations = (
            *self._operations(block, block.places[: len(repeated)], first_gates, slots),
            *self._dissipation(block),
        )
        closing = tuple(self._operations(tail or block, self._closing_places, closing_gates, slots))
        program = Program(
            reservoir.n_sites, reservoir.occupied, operations, next(slots), closing=closing
        )
        if Trait.GROUND_STATE not in reservoir.traits:
            return program
        # The first block has the interaction of a layer before it. From given bits that is only
        # a global phase, and here it is undone.
        pairs = zip(block.places[: len(last), 1].tolist(), _interactions(last), strict=True)
        undone = [Rotation.at(Kind.PAIR, bond, -pair) for bond, pair in pairs if pair]
        opening = (*preparation_gates(reservoir.initial_orbitals()), *undone)
        return replace(program, occupied=tuple(range(reservoir.n_particles)), opening=opening)

    def slots(self, signals: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """The slots (n_signals, n_blocks, n_slots), for blocks that start at these input values."""
        repeated, last = _split(self.block, _fitted(self.block, signals, starts))
        repeated[:, 1:] = _merged(last[:, :-1], repeated[:, 1:])
        own = self._angles(self.block.places[: repeated.shape[2]], repeated)
        last = last[:, stops - 1]
        if self.tail:
            following = starts[stops - 1] + len(self.block.durations)
            last = _merged(last, _fitted(self.tail, signals, following))
        slots = np.zeros((*own.shape[:2], self.program.n_slots))
        slots[..., : own.shape[2]] = own
        slots[:, stops - 1, own.shape[2] :] = self._angles(self._closing_places, last)
        return slots

    @property
    def _closing_places(self) -> np.ndarray:
        places = self.block.places
        return self.tail.places if self.tail else places[places[:, 0] == 0]

    def _dissipation(self, brickwork: Brickwork) -> list[Operation]:
        """What acts between two of its layers."""
        return dissipation_layer(
            self.reservoir, sum(brickwork.durations) / (brickwork.n_layers - 1)
        )

    def _operations(
        self, brickwork: Brickwork, places: np.ndarray, undriven: np.ndarray, slots: Iterator[int]
    ) -> Iterator[Operation]:
        """The operations for gates in these places, with slots in the order of `_angles`."""

        def phases() -> list[Rotation]:
            sites = range(self.reservoir.n_sites if brickwork.model.keeps_number else 0)
            return [Rotation.at(Kind.PHASE, qubit, gain=1.0, slot=next(slots)) for qubit in sites]

        for layer in range(places[:, 0].max(initial=-1) + 1):
            yield from self._dissipation(brickwork) if layer else ()
            yield from phases()
            here = places[:, 0] == layer
            bonds, gates = places[here, 1].tolist(), undriven[here]
            for bond, pair in zip(bonds, _interactions(gates), strict=True):
                if brickwork.model.keeps_number:
                    yield Rotation.at(Kind.HOP, bond, _USUAL_HOP, 1.0, next(slots), pair)
                else:
                    first, *_ = (next(slots) for _ in range(GeneralGate.N_SLOTS))
                    yield GeneralGate((bond, bond + 1), first)
        yield from phases()

    def _angles(self, places: np.ndarray, gates: np.ndarray) -> np.ndarray:
        """The slots of gates (…, n_gates, size, size) in these places."""
        batch = gates.shape[:-3]
        if not self.block.model.keeps_number:
            each = [GeneralGate.slots_for(gate) for gate in gates.reshape(-1, 4, 4)]
            return np.reshape(each, (*batch, GeneralGate.N_SLOTS * len(places)))
        modes = gates if gates.shape[-1] == 2 else gates[..., 1:3, 1:3] / gates[..., :1, :1]
        before, hops, lower, upper = mixer_angles(modes)
        columns, phases = [], np.zeros((*batch, self.reservoir.n_sites))
        for layer in range(places[:, 0].max(initial=-1) + 1):
            here = places[:, 0] == layer
            bonds = places[here, 1]
            phases[..., bonds] += before[..., here]
            columns += [phases, hops[..., here] - _USUAL_HOP]
            phases = np.zeros(phases.shape)
            phases[..., bonds], phases[..., bonds + 1] = lower[..., here], upper[..., here]
        return np.concatenate([*columns, phases], axis=-1)


@lru_cache(maxsize=256)
def _layout(fitted: Fitted, reservoir: Reservoir, n_channels: int, track: int) -> _Layout:
    in_block = -track if track < 0 else fitted.n_values * reservoir.n_nodes
    tail = _brickwork(fitted, reservoir, n_channels, track) if track > 0 else None
    return _Layout(reservoir, _brickwork(fitted, reservoir, n_channels, in_block), tail)


def _brickwork(fitted: Fitted, reservoir: Reservoir, n_channels: int, n_readings: int) -> Brickwork:
    """The layers for the first so many readings of a block."""
    n_values, n_left = divmod(n_readings, reservoir.n_nodes)
    shares = [1.0] * n_values
    if n_left:
        shares.append(n_left / reservoir.n_nodes)
    # A shorter block gets more than its share, since few layers leave little to fit.
    most = fitted.layers // 2
    n_steps = min(most, most * n_readings // (fitted.n_values * reservoir.n_nodes) + 1)
    durations = tuple(reservoir.hold * share for share in shares)
    is_whole = n_readings == fitted.n_values * reservoir.n_nodes
    model = bond_terms(reservoir, n_channels)
    return Brickwork(model, durations, 2 * n_steps + 1, repeats=is_whole)


def _fitted(brickwork: Brickwork, signals: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The gates (n_signals, n_starts, n_gates, size, size) for the input from each start on."""
    inputs = signals[:, starts[:, None] + np.arange(len(brickwork.durations))]
    distinct, which = np.unique(inputs.reshape(-1, *inputs.shape[2:]), axis=0, return_inverse=True)
    return brickwork.gates(distinct)[which.reshape(inputs.shape[:2])]


def _split(brickwork: Brickwork, gates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gates before the last layer, and those in it."""
    n_before = np.count_nonzero(brickwork.places[:, 0] < brickwork.n_layers - 1)
    return gates[..., :n_before, :, :], gates[..., n_before:, :, :]


def _merged(layer: np.ndarray, following: np.ndarray) -> np.ndarray:
    """The following gates, with this layer multiplied into their first."""
    merged, n_gates = following.copy(), layer.shape[-3]
    merged[..., :n_gates, :, :] = following[..., :n_gates, :, :] @ layer
    return merged


def _interactions(gates: np.ndarray) -> list[float]:
    """The angle of each gate's exp(−i·angle·n_a·n_b), if it conserves the number of particles."""
    if gates.shape[-1] == 2:
        return [0.0] * len(gates)
    angles = np.angle(np.linalg.det(gates[:, 1:3, 1:3]) * (gates[:, 0, 0] * gates[:, 3, 3]).conj())
    return np.where(np.abs(angles) > _NO_INTERACTION, angles, 0.0).tolist()
