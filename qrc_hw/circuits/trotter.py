"""Product formulas, which leave the evolution to the device."""

import math
from dataclasses import replace
from functools import lru_cache, partial
from itertools import groupby
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from qrc_hw.circuits.chain_steps import (
    dissipation_layer,
    fused_angles,
    fused_program,
    gauge_phases,
    hop_layer,
    pair_layer,
    site_layer,
)
from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.hopping_steps import hopping_step
from qrc_hw.circuits.operations import Kind, Operation, Rotation
from qrc_hw.circuits.orbitals import preparation_gates
from qrc_hw.circuits.pauli_steps import pairs_commute, pauli_step
from qrc_hw.circuits.program import Program
from qrc_hw.circuits.step_parts import preparing, with_ancillas, writing
from qrc_hw.errors import InputError, check_integer
from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.sites import written_angles
from qrc_hw.model.traits import BEYOND_A_DRIVEN_FIELD, Trait
from qrc_hw.settings.types import Count, Flag, Positive

MAX_STEPS = 1_000_000  # in one circuit; the paper's longest has 7,500
Order = Literal[1, 2, 4]
_SUZUKI = 1 / (4 - 4 ** (1 / 3))
_SUZUKI_SHARES = (_SUZUKI, _SUZUKI, 1 - 4 * _SUZUKI, _SUZUKI, _SUZUKI)


class Trotter(Compiler):
    """Steps of length `dt`, split into the terms on single sites and those between them.

    A chain's bonds come in an odd and an even layer, and the Pauli terms of a sparse graph in the
    layers of an edge colouring. Other sites are brought together by swaps along a line of qubits,
    which for fermions carry the Jordan–Wigner sign.

    The input enters only as gate angles. Above first order, dissipation acts twice in a step, for
    dt/2 each. It cannot run backwards, so order 4 is of fourth order on closed chains only, and of
    second order in the rates.

    Args:
        order: 1, 2 or 4.
        dt: must divide the time between readings, hold / n_nodes. None cuts it into `steps`.
        fused: whether to save gates by joining the half-steps of order 2, and each bond's hopping
            and interaction. Otherwise the interaction acts with the site energies. Beyond a chain,
            it lets the couplings act as one exact factor, where that takes fewer gates.
            With resets, ancillas or the encoding "state", the half-steps stay apart.
        steps: how many lie between two readings, if `dt` is None.
        on_a_line: whether a sparse graph of Pauli terms takes that line too, in place of a tile of
            its own shape. Unless those terms commute, that is another formula of the same order.

    Raises:
        InputError: for another order, or a step that is not positive.
    """

    order: Order = 2
    dt: Positive | None = 0.05
    fused: Flag = True
    steps: Annotated[Count, Field(le=MAX_STEPS)] = 1
    on_a_line: Flag = False

    kind = "trotter"
    one_pass = True
    continues = True
    # None of their channels has a Jordan–Wigner string.
    refuses = frozenset(
        {Trait.SCRAMBLE, Trait.STRING_JUMPS, Trait.UNEVEN_LOSS}
        | {Trait.OWN_CIRCUIT, Trait.MIXED_STATE, Trait.WIDE_JUMPS}
    )
    absorbs = frozenset({Trait.GROUND_STATE, Trait.READOUT_LOSS, Trait.INNER_RESETS})

    def __post_init__(self) -> None:
        if self.steps > 1 and self.dt is not None:
            raise InputError("dt sets the number of steps, so give dt=None or leave steps at 1")

    def __repr__(self) -> str:
        steps = f", steps={self.steps}" if self.steps > 1 else ""
        fused = "" if self.fused else ", fused=False"
        line = ", on_a_line=True" if self.on_a_line else ""
        return f"Trotter(order={self.order}, dt={self.dt}{fused}{steps}{line})"

    def for_a_line(self, reservoir: Reservoir) -> Self:
        is_same_formula = reservoir.paulis and pairs_commute(reservoir.paulis)
        return replace(self, on_a_line=True) if is_same_formula else self

    def step(self, reservoir: Reservoir) -> float:
        """The length of one step, in units of 1/J.

        Args:
            reservoir: the model that is compiled.
        """
        return self.dt or reservoir.hold / reservoir.n_nodes / self.steps

    def check(self, reservoir: Reservoir) -> None:
        super().check(reservoir)
        self.steps_per_reading(reservoir)

    def steps_per_reading(self, reservoir: Reservoir) -> int:
        """How many steps lie between two readings.

        Args:
            reservoir: the model that is compiled.

        Raises:
            InputError: if `dt` does not divide that time.
        """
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
        """The layers of one step of a chain, in order, each with its share of dt."""
        if self.order == 1:
            return [("sites", 1.0), ("odd", 1.0), ("even", 1.0)]
        if self.order == 2:
            return _symmetric("sites", "odd", "even", 1.0)
        # With bonds outermost, those of neighbouring factors merge.
        stages = [
            stage for share in _SUZUKI_SHARES for stage in _symmetric("odd", "sites", "even", share)
        ]
        runs = groupby(stages, key=lambda stage: stage[0])
        return [(layer, sum(share for _, share in run)) for layer, run in runs]

    def program(self, reservoir: Reservoir, n_channels: int = 1, track: int = 0) -> Program:
        self.check(reservoir)
        return _program(self, reservoir, n_channels)

    def slots(self, reservoir: Reservoir, feed: Feed, seeds: np.ndarray) -> np.ndarray:
        blocks = np.arange(self.n_blocks(reservoir, feed.read_at[-1]))
        held = feed.signals[:, blocks // (self._blocks_per_reading(reservoir) * reservoir.n_nodes)]
        if not _fuses_half_steps(self, reservoir):
            return held if reservoir.is_driven_by_field else written_angles(held)
        if not (feed.past and feed.past.n_readings):
            return fused_angles(reservoir, held, self.step(reservoir))
        held = np.concatenate([feed.past.last_values[:, None], held], axis=1)
        return fused_angles(reservoir, held, self.step(reservoir))[:, 1:]

    def stops(self, reservoir: Reservoir, feed: Feed) -> np.ndarray:
        return (feed.read_at + 1) * self._blocks_per_reading(reservoir)

    def n_blocks(self, reservoir: Reservoir, reading: int) -> int:
        _check_depth((int(reading) + 1) * self.steps_per_reading(reservoir), self.step(reservoir))
        return (int(reading) + 1) * self._blocks_per_reading(reservoir)

    def _blocks_per_reading(self, reservoir: Reservoir) -> int:
        """A block is one Trotter step or, if it is read as it goes, all those of a hold."""
        return 1 if reservoir.reads_each_step else self.steps_per_reading(reservoir)


@lru_cache(maxsize=32)
def _program(trotter: Trotter, reservoir: Reservoir, n_channels: int) -> Program:
    dt, fuses = trotter.step(reservoir), _fuses_half_steps(trotter, reservoir)
    if fuses:
        steps = fused_program(reservoir, n_channels, dt)
    else:
        block = _block(trotter, reservoir, n_channels)
        steps = Program(reservoir.n_sites, (), block, n_channels)
    gauge = gauge_phases(reservoir) if _steps_as_a_chain(reservoir) else np.zeros(reservoir.n_sites)
    read = reservoir.read_qubits
    regauging = tuple(Rotation.at(Kind.PHASE, q, -float(gauge[q])) for q in read if gauge[q])
    steps = replace(steps, occupied=reservoir.occupied, opening=preparing(reservoir))
    if Trait.GROUND_STATE in reservoir.traits:
        orbitals = np.exp(-1j * gauge)[:, None] * reservoir.initial_orbitals()
        filled = tuple(range(reservoir.n_particles))
        steps = replace(steps, occupied=filled, opening=tuple(preparation_gates(orbitals)))
    if fuses and steps.opening:  # its first block has half a step too much of this
        steps = replace(steps, opening=(*steps.opening, *pair_layer(reservoir, "odd", -dt / 2)))
    written, per_reading = writing(reservoir, n_channels), trotter.steps_per_reading(reservoir)
    if not reservoir.reads_each_step:
        period = per_reading * reservoir.n_nodes if written else 1
        return replace(steps, prelude=written, period=period, closing=steps.closing + regauging)
    repeats = check_integer("the Trotter steps between resets", per_reading, 1, 10_000)
    block = written + steps.block * repeats
    if reservoir.reset_sites:
        return replace(steps, block=block + regauging + steps.renewal(read))
    return with_ancillas(replace(steps, block=block), reservoir)


def _steps_as_a_chain(reservoir: Reservoir) -> bool:
    """A chain's steps leave out the phases of its hopping, which only a plain model cannot feel."""
    is_plain = reservoir.traits.isdisjoint(BEYOND_A_DRIVEN_FIELD)
    return reservoir.is_chain and (is_plain or not gauge_phases(reservoir).any())


def _fuses_half_steps(trotter: Trotter, reservoir: Reservoir) -> bool:
    is_unbroken = _steps_as_a_chain(reservoir) and not reservoir.acts_in_mid_circuit
    return trotter.fused and trotter.order == 2 and is_unbroken


def _block(trotter: Trotter, reservoir: Reservoir, n_channels: int) -> tuple[Operation, ...]:
    dt, gates = trotter.step(reservoir), []
    if _steps_as_a_chain(reservoir):
        gates = _chain_step(trotter, reservoir, n_channels)
    else:
        of_paulis = partial(pauli_step, on_a_line=trotter.on_a_line)
        step = of_paulis if reservoir.paulis else hopping_step
        for share in _SUZUKI_SHARES if trotter.order == 4 else [1.0]:
            gates += step(reservoir, n_channels, share * dt, trotter.order > 1, trotter.fused)
    if trotter.order == 1:
        return (*gates, *dissipation_layer(reservoir, dt))
    half = dissipation_layer(reservoir, dt / 2)
    return (*half, *gates, *reversed(half))


def _chain_step(trotter: Trotter, reservoir: Reservoir, n_channels: int) -> list[Operation]:
    dt, gates = trotter.step(reservoir), []
    for layer, share in trotter.stages():
        if layer != "sites":
            gates += hop_layer(reservoir, layer, share * dt, trotter.fused)
            continue
        gates += site_layer(reservoir, n_channels, share * dt)
        if not trotter.fused:
            gates += pair_layer(reservoir, "even", share * dt)
            gates += pair_layer(reservoir, "odd", share * dt)
    return gates


def _check_depth(n_steps: float, dt: float) -> None:
    if n_steps > MAX_STEPS:
        raise InputError(
            f"with dt={dt:g} a circuit would have at least {n_steps:.3g} Trotter steps, and the "
            f"limit is {MAX_STEPS:,}; use a larger dt or a shorter input"
        )


def _symmetric(outer: str, middle: str, inner: str, share: float) -> list[tuple[str, float]]:
    half = [(outer, share / 2), (middle, share / 2)]
    return [*half, (inner, share), *reversed(half)]
