"""Product formulas, which leave the evolution to the device."""

import math
from dataclasses import dataclass, replace
from itertools import count, groupby

import numpy as np

from qrc_hw.circuits.compiler import Compiler, dephasing_kicks
from qrc_hw.circuits.givens import preparation_gates
from qrc_hw.circuits.half_steps import fused_angles, fused_program
from qrc_hw.circuits.layers import dissipation_layer, hop_layer, pair_layer, site_layer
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

    The input enters only as gate angles. Above first order, dissipation acts twice in a step, for
    dt/2 each. It cannot run backwards, so order 4 is of fourth order on closed chains only, and of
    second order in the rates.

    Args:
        order: 1, 2 or 4.
        dt: must divide the time between readings, hold / n_nodes. None takes all of it in one step.
        fused: whether to save gates by joining the half-steps of order 2, and each bond's hopping
            and interaction. Otherwise the interaction acts with the site energies.

    Raises:
        InputError: for another order, or a step that is not positive.
    """

    order: int = 2
    dt: float | None = 0.05
    fused: bool = True

    kind = "trotter"
    one_pass = True
    # None of their channels has a Jordan–Wigner string.
    refuses = frozenset({Trait.SCRAMBLE, Trait.STRING_JUMPS})
    absorbs = frozenset({Trait.GROUND_STATE, Trait.READOUT_LOSS})

    def __post_init__(self) -> None:
        check_choice("order", self.order, (1, 2, 4))
        check_choice("fused", self.fused, (True, False))
        if self.dt is not None:
            check_positive("dt", self.dt)

    def __repr__(self) -> str:
        return f"Trotter(order={self.order}, dt={self.dt}{'' if self.fused else ', fused=False'})"

    def step(self, reservoir: Reservoir) -> float:
        """The length of one step for this reservoir."""
        return self.dt or reservoir.hold / reservoir.n_nodes

    def check(self, reservoir: Reservoir) -> None:
        super().check(reservoir)
        self.steps_per_reading(reservoir)

    def steps_per_reading(self, reservoir: Reservoir) -> int:
        """How many steps lie between two readings. Raises InputError if dt does not divide that."""
        interval, dt = reservoir.hold / reservoir.n_nodes, self.step(reservoir)
        _check_depth(interval / dt, dt)
        steps = round(interval / dt)
        if not math.isclose(steps * dt, interval, rel_tol=1e-9):
            fitting = ", ".join(f"{interval / n:.12g}" for n in (1, 2, 4))
            raise InputError(
                f"dt={dt:g} does not divide the time between readings, hold / n_nodes = "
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
        dt = self.step(reservoir)
        if self._fuses_half_steps:
            steps = fused_program(reservoir, n_channels, dt)
        else:
            steps = GateProgram(
                reservoir.n_sites, (), self._block(reservoir, n_channels), n_channels
            )
        if Trait.GROUND_STATE not in reservoir.traits:
            return replace(steps, occupied=reservoir.occupied)
        opening: list[Gate] = list(preparation_gates(reservoir.initial_orbitals()))
        if self._fuses_half_steps:  # its first block has half a step too much of this
            opening += pair_layer(reservoir, "odd", -dt / 2)
        return replace(steps, occupied=tuple(range(reservoir.n_particles)), opening=tuple(opening))

    def compile(self, reservoir: Reservoir, feed: Feed, seeds: np.ndarray) -> Circuits:
        steps = self.steps_per_reading(reservoir)
        n_steps, stops = self.n_blocks(reservoir, feed.read_at[-1]), (feed.read_at + 1) * steps
        angles = feed.signals[:, np.arange(n_steps) // (steps * reservoir.n_nodes)]
        if self._fuses_half_steps:
            angles = fused_angles(reservoir, angles, self.step(reservoir))
        program = self.program(reservoir, feed.n_channels)
        return Circuits(program, np.ascontiguousarray(angles), stops)

    def n_blocks(self, reservoir: Reservoir, reading: int) -> int:
        n_steps = (int(reading) + 1) * self.steps_per_reading(reservoir)
        _check_depth(n_steps, self.step(reservoir))
        return n_steps

    @property
    def _fuses_half_steps(self) -> bool:
        return self.fused and self.order == 2

    def _block(self, reservoir: Reservoir, n_channels: int) -> tuple[Gate, ...]:
        dt, gates = self.step(reservoir), []
        for layer, share in self.stages():
            if layer != "sites":
                gates += hop_layer(reservoir, layer, share * dt, self.fused)
                continue
            gates += site_layer(reservoir, n_channels, share * dt)
            if not self.fused:
                gates += pair_layer(reservoir, "even", share * dt)
                gates += pair_layer(reservoir, "odd", share * dt)
        if self.order == 1:
            return (*gates, *dissipation_layer(reservoir, dt))
        half = dissipation_layer(reservoir, dt / 2)
        return (*half, *gates, *half)


class KickedTrotter(Trotter):
    """Dephasing as a device can carry it: a random phase in place of each channel."""

    def n_realisations(self, reservoir: Reservoir) -> int:
        return 32

    def program(self, reservoir: Reservoir, n_channels: int = 1) -> GateProgram:
        dephased = super().program(reservoir, n_channels)
        slots = count(dephased.n_slots)
        block = tuple(
            Rotation(Kind.PHASE, gate.qubit, gain=1.0, slot=next(slots))
            if isinstance(gate, Relaxation)
            else gate
            for gate in dephased.block
        )
        return replace(dephased, block=block, n_slots=next(slots))

    def compile(self, reservoir: Reservoir, feed: Feed, seeds: np.ndarray) -> Circuits:
        """For a feed with one reading."""
        inputs = super().compile(reservoir, feed, seeds)
        (n_steps,), n = inputs.stops, self.n_realisations(reservoir)
        block = super().program(reservoir, feed.n_channels).block
        in_a_step = [gate.duration for gate in block if isinstance(gate, Relaxation)]
        durations = np.broadcast_to(in_a_step, (n_steps, len(in_a_step)))
        # Every reading has phases of its own, so that errors are independent between them.
        kicks = [dephasing_kicks(reservoir, durations, n, [*seed, n_steps]) for seed in seeds]
        parameters = np.dstack([np.repeat(inputs.parameters, n, axis=0), np.concatenate(kicks)])
        return replace(inputs, parameters=parameters)


def _check_depth(n_steps: float, dt: float) -> None:
    if n_steps > MAX_STEPS:
        raise InputError(
            f"with dt={dt:g} a circuit would have at least {n_steps:.3g} Trotter steps, and the "
            f"limit is {MAX_STEPS:,}; use a larger dt or a shorter input"
        )


def _symmetric(outer: str, middle: str, inner: str, share: float) -> list[tuple[str, float]]:
    half = [(outer, share / 2), (middle, share / 2)]
    return [*half, (inner, share), *reversed(half)]
