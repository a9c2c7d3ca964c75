"""Product formulas, which leave the evolution to the device."""

import math
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from qrc_hw.circuits.compiler import Compiler, dephasing_kicks
from qrc_hw.circuits.program import Circuits, Gate, GateProgram, Kind, Relaxation, Rotation
from qrc_hw.errors import InputError, check_choice, check_positive
from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait

MAX_STEPS = 1_000_000  # in one circuit; the paper's longest has 7,500
_SUZUKI = 1 / (4 - 4 ** (1 / 3))


@dataclass(frozen=True)
class Trotter(Compiler):
    """Steps of length `dt`, split into site energies, odd bonds and even bonds.

    Above first order, dissipation acts for dt/2 at each end of a step. It cannot run backwards, so
    order 4 is of fourth order on closed chains only, and of second order in the rates.

    Args:
        order: 1, 2 or 4.
        dt: must divide the time between readings, hold / n_nodes.
    """

    order: int = 2
    dt: float = 0.05

    kind = "trotter"
    one_pass = True
    # They start from bits, and none of their channels has a Jordan–Wigner string.
    refuses = frozenset({Trait.SCRAMBLE, Trait.GROUND_STATE, Trait.STRING_JUMPS})
    absorbs = frozenset({Trait.READOUT_LOSS})

    def __post_init__(self) -> None:
        check_choice("order", self.order, (1, 2, 4))
        check_positive("dt", self.dt)

    def check(self, reservoir: Reservoir) -> None:
        super().check(reservoir)
        self.steps_per_reading(reservoir)

    def steps_per_reading(self, reservoir: Reservoir) -> int:
        """How many steps lie between two readings. Raises InputError if dt does not divide that."""
        interval = reservoir.hold / reservoir.n_nodes
        self._check_depth(interval / self.dt)
        steps = round(interval / self.dt)
        if not math.isclose(steps * self.dt, interval, rel_tol=1e-9):
            fitting = ", ".join(f"{interval / n:.12g}" for n in (1, 2, 4))
            raise InputError(
                f"dt={self.dt:g} does not divide the time between readings, hold / n_nodes = "
                f"{interval:.12g}; use a value such as {fitting}"
            )
        return steps

    def stages(self) -> list[tuple[str, float]]:
        """The layers of one step, in order, each with its share of dt."""
        if self.order == 1:
            return [("sites", 1.0), ("odd", 1.0), ("even", 1.0)]
        if self.order == 2:
            return _symmetric("sites", "odd", "even", 1.0)
        # With bonds outermost, those of neighbouring factors merge.
        shares = (_SUZUKI, _SUZUKI, 1 - 4 * _SUZUKI, _SUZUKI, _SUZUKI)
        stages = [stage for share in shares for stage in _symmetric("odd", "sites", "even", share)]
        runs = groupby(stages, key=lambda stage: stage[0])
        return [(layer, sum(share for _, share in run)) for layer, run in runs]

    def program(self, reservoir: Reservoir, n_channels: int = 1) -> GateProgram:
        self.check(reservoir)
        gates: list[Gate] = [
            gate
            for layer, share in self.stages()
            for gate in _layer(reservoir, n_channels, layer, share * self.dt)
        ]
        if self.order == 1:
            gates += _noise(reservoir, self.dt)
        else:
            half = _noise(reservoir, self.dt / 2)
            gates = half + gates + half
        return GateProgram(reservoir.n_sites, reservoir.occupied, tuple(gates), n_channels)

    def compile(self, reservoir: Reservoir, feed: Feed, seeds: np.ndarray) -> Circuits:
        steps = self.steps_per_reading(reservoir)
        n_steps, stops = self.n_blocks(reservoir, feed.read_at[-1]), (feed.read_at + 1) * steps
        held = feed.signals[:, np.arange(n_steps) // (steps * reservoir.n_nodes)]
        return Circuits(self.program(reservoir, feed.n_channels), np.ascontiguousarray(held), stops)

    def n_blocks(self, reservoir: Reservoir, reading: int) -> int:
        n_steps = (int(reading) + 1) * self.steps_per_reading(reservoir)
        self._check_depth(n_steps)
        return n_steps

    def _check_depth(self, n_steps: float) -> None:
        if n_steps > MAX_STEPS:
            raise InputError(
                f"with dt={self.dt:g} a circuit would have at least {n_steps:.3g} Trotter steps, "
                f"and the limit is {MAX_STEPS:,}; use a larger dt or a shorter input"
            )


class KickedTrotter(Trotter):
    """Dephasing as a device can carry it: a random phase on each site before each step."""

    def __repr__(self) -> str:
        return repr(Trotter(self.order, self.dt))  # as the user chose it

    def n_realisations(self, reservoir: Reservoir) -> int:
        return 32

    def program(self, reservoir: Reservoir, n_channels: int = 1) -> GateProgram:
        closed = super().program(replace(reservoir, dissipation=None), n_channels)
        sites = range(reservoir.n_sites)
        kicks = tuple(Rotation(Kind.PHASE, q, gain=1.0, slot=n_channels + q) for q in sites)
        return replace(closed, block=kicks + closed.block, n_slots=n_channels + len(sites))

    def compile(self, reservoir: Reservoir, feed: Feed, seeds: np.ndarray) -> Circuits:
        """For a feed with one reading."""
        inputs = super().compile(reservoir, feed, seeds)
        (n_steps,), n = inputs.stops, self.n_realisations(reservoir)
        # Every reading has phases of its own, so that errors are independent between them.
        kicks = [dephasing_kicks(reservoir, self.dt, n, n_steps, [*s, n_steps]) for s in seeds]
        parameters = np.dstack([np.repeat(inputs.parameters, n, axis=0), np.concatenate(kicks)])
        return replace(inputs, parameters=parameters)


def _symmetric(outer: str, middle: str, inner: str, share: float) -> list[tuple[str, float]]:
    half = [(outer, share / 2), (middle, share / 2)]
    return [*half, (inner, share), *reversed(half)]


def _layer(reservoir: Reservoir, n_channels: int, layer: str, time: float) -> list[Rotation]:
    if layer != "sites":
        first = 1 if layer == "odd" else 0
        return [Rotation(Kind.HOP, q, -2 * time) for q in range(first, reservoir.n_sites - 1, 2)]
    gates = [Rotation(Kind.PHASE, q, energy * time) for q, energy in enumerate(reservoir.potential)]
    for channel, qubit in enumerate(reservoir.input_qubits(n_channels)):
        gates[qubit] = replace(gates[qubit], gain=reservoir.kappa * time, slot=channel)
    bonds = [*range(0, reservoir.n_sites - 1, 2), *range(1, reservoir.n_sites - 1, 2)]
    return gates + [
        Rotation(Kind.PAIR, q, reservoir.interaction * time) for q in bonds if reservoir.interaction
    ]


def _noise(reservoir: Reservoir, time: float) -> list[Gate]:
    rates = replace(reservoir.rates, damping=0.0) if reservoir.loss_commutes else reservoir.rates
    return [
        Relaxation(qubit, time, rates.t1, rates.t2, rates.excited_population)
        for qubit in range(reservoir.n_sites)
        if rates.t2 < math.inf
    ]
