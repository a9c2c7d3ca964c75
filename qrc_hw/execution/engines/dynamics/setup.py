"""A reservoir on its qubits or transmons: what can run, in which states, and in what batches."""

import math
from dataclasses import dataclass

import numpy as np

from qrc_hw.errors import InputError, check_integer
from qrc_hw.execution.readout_errors import ReadoutErrors
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed, opened
from qrc_hw.model.pulses.generator import Generator
from qrc_hw.model.pulses.line import ControlLine
from qrc_hw.model.pulses.wiring import Wiring
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.transmons import FEWEST_LEVELS, MOST_TRANSMONS, Transmons
from qrc_hw.parallel import worker_count
from qrc_hw.solvers.continuous.block_layout import WIDTH
from qrc_hw.solvers.durations import pulse_seconds
from qrc_hw.solvers.pulsed.series import VECTOR_WIDTH
from qrc_hw.solvers.pulsed.system import Space, System, is_pure, qubit_system, transmon_system
from qrc_hw.solvers.pulsed.truncation import levels_for, n_elements, qubit_space, transmon_space
from qrc_hw.solvers.table import choose_solver

_LONGEST_PHASE = 2.5e4  # of the input in one hold; an explicit solver needs a step for every turn
_ELEMENTS_AT_ONCE, _NUMBERS_AT_ONCE = 2**15, 2**21  # in the states of a batch, and in all else
_WORTH_A_WORKER = 3.0  # seconds, which is about what one takes to start


@dataclass(frozen=True, eq=False)
class Setup:
    """A reservoir, with the settings of `DynamicsEngine` that decide how it is solved.

    Attributes:
        tolerance: as `Transmons` describe it.
        uses_workers: whether qiskit-dynamics integrates, and not the Chebyshev series.

    Raises:
        InputError: if the qubits or transmons cannot carry the reservoir.
    """

    reservoir: Reservoir
    line: ControlLine
    transmons: Transmons | None
    tolerance: float
    uses_workers: bool

    def __post_init__(self) -> None:
        reservoir = self.reservoir
        if not self.transmons:
            choose_solver("dynamics", reservoir)
            return
        if reservoir.rates.jumps == "fermionic" and reservoir.site_rates.loss.any():
            raise InputError(
                "transmons decay without a fermion's string, which is another model; give the "
                'dissipation `jumps="qubit"`'
            )
        choose_solver("transmon", reservoir)
        check_integer("the number of transmons", reservoir.n_sites, 2, MOST_TRANSMONS)
        self.transmons.terms(reservoir, self.line.j_mhz)
        self.readout_errors()

    def check(self, feed: Feed) -> None:
        """Raise InputError if the generator cannot play this feed, or memory cannot hold it."""
        reservoir = self.reservoir
        if abs(reservoir.kappa) * reservoir.hold * np.abs(feed.signals).max() > _LONGEST_PHASE:
            raise InputError("the input is too large to integrate; scale signals to about [−1, 1]")
        generator = Generator(reservoir, self.line, feed.n_channels)
        generator.inputs(feed.signals)
        if self.transmons and not generator.wiring.shifts_sites:
            raise InputError(
                "a transmon's pulse shifts its frequency, so the drives must be sums of Z"
            )
        require_memory(
            "keeping the outcomes of one signal",
            lambda n: 64 * len(feed.read_at) * 2**n,
            reservoir.n_sites,
            "sites",
            "Use fewer readings.",
        )
        space = self.space(feed)
        if self.transmons and self.uses_workers and not is_pure(reservoir):
            n_states = sum(space.block_sizes(reservoir.n_sites))
            what, per_element = "qiskit-dynamics' matrix", 300 * reservoir.n_sites
            require_memory(what, lambda n: per_element * n**2, n_states, "states")

    def readout_errors(self) -> ReadoutErrors | None:
        """The transmons' readout errors; None for qubits, or where there are none."""
        if not self.transmons:
            return None
        up = self.transmons.on_sites("readout_up", self.reservoir.n_sites)
        down = self.transmons.on_sites("readout_down", self.reservoir.n_sites)
        return ReadoutErrors(up, down) if up.any() or down.any() else None

    def space(self, feed: Feed) -> Space:
        """The states that this feed can reach."""
        reservoir, line = self.reservoir, self.line
        if not self.transmons:
            return qubit_space(reservoir)
        n_steps = math.inf if feed.past else int(feed.read_at[-1]) // reservoir.n_nodes + 1
        duration = n_steps * reservoir.hold + 2 * (line.ramp_ns or 0) / line.time_unit_ns
        # What cannot fit is refused before the trial runs that choose the levels.
        transmon_space(reservoir, FEWEST_LEVELS, duration, self.tolerance, feed.basis)
        n_levels = levels_for(reservoir, self.transmons, line.j_mhz, n_steps, feed.n_channels)
        return transmon_space(reservoir, n_levels, duration, self.tolerance, feed.basis)

    def system(self, space: Space, wiring: Wiring) -> System:
        """The operators on these states."""
        if not self.transmons:
            return qubit_system(self.reservoir, wiring, space)
        terms = self.transmons.terms(self.reservoir, self.line.j_mhz)
        return transmon_system(self.reservoir, wiring, space, terms)

    def seconds(self, feed: Feed) -> float:
        """Roughly what one signal takes on one core."""
        reservoir, feed = opened(self.reservoir, feed)
        size = n_elements(reservoir, self.space(feed))
        tolerance = None if self.uses_workers else self.tolerance
        return pulse_seconds(reservoir, self.line, self.transmons, feed, size, tolerance)

    def batches(self, feed: Feed, shots: int | None) -> list[slice]:
        """Batches that fit the cache, and enough of them to occupy every core that is worth it."""
        generator = Generator(self.reservoir, self.line, feed.n_channels)
        per_signal = len(feed.read_at) * max(2**self.reservoir.n_sites, (shots or 0) // 8)
        per_signal += 4 * generator.numbers_per_signal(feed.signals.shape[1])
        per_state = n_elements(self.reservoir, self.space(feed))
        most = min(_ELEMENTS_AT_ONCE // per_state, _NUMBERS_AT_ONCE // per_signal)
        is_short = len(feed) * self.seconds(feed) < _WORTH_A_WORKER
        n_cores = 1 if self.uses_workers and is_short else worker_count()
        if not self.uses_workers:  # our kernels advance a whole vector of signals at once
            width = VECTOR_WIDTH if is_pure(self.reservoir) else WIDTH
            most = width * math.ceil(max(1, most) / width)
        size = max(1, min(most, math.ceil(len(feed) / n_cores)))
        return [slice(first, first + size) for first in range(0, len(feed), size)]
