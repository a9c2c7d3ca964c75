"""Which states a pulse-level solution keeps: how many levels, and which numbers of excitations."""

import warnings
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.linalg import expm

from qrc_hw.memory import require_memory
from qrc_hw.model.dissipation import SiteRates
from qrc_hw.model.observables import all_outcomes
from qrc_hw.model.paulis import Z_BASIS
from qrc_hw.model.pulses.generator import Generator
from qrc_hw.model.pulses.line import ControlLine
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait
from qrc_hw.model.transmons import FEWEST_LEVELS, MOST_LEVELS, Transmons
from qrc_hw.solvers.continuous.block_layout import WIDTH
from qrc_hw.solvers.pulsed.readings import Reader
from qrc_hw.solvers.pulsed.series import VECTOR_WIDTH, Series
from qrc_hw.solvers.pulsed.system import Space, initial_numbers, is_pure, transmon_system

LEVEL_TOLERANCE = 1e-3  # rms, in the occupations
_FEWEST_PROBED, _MOST_PROBED = 16, 256  # input values
_SMALL = 20_000  # elements of a density matrix, of which none is worth leaving out
_N_MOMENTS = 200  # at which the number of excitations is looked at


def qubit_space(reservoir: Reservoir) -> Space:
    """Every state that two-level qubits can reach."""
    n_sites, rates, start = reservoir.n_sites, reservoir.site_rates, reservoir.n_particles
    if not reservoir.conserves_number:
        return Space(2, range(n_sites + 1), True)
    lowest, highest = 0 if rates.loss.any() else start, n_sites if rates.gain.any() else start
    return Space(2, range(lowest, highest + 1), False)


def transmon_space(
    reservoir: Reservoir, n_levels: int, duration: float, tolerance: float, basis: str = Z_BASIS
) -> Space:
    """The states that transmons reach within this time, but for an error of `tolerance`.

    Raises:
        InputError: if they do not fit in memory.
    """
    n_sites, rates, chances = reservoir.n_sites, reservoir.site_rates, initial_numbers(reservoir)
    lowest, highest = 0 if rates.loss.any() else int(np.flatnonzero(chances)[0]), len(chances) - 1
    is_one_block = basis != Z_BASIS and Trait.PREPARED_STATE in reservoir.traits
    space = Space(n_levels, range(lowest, highest + 1), is_one_block)
    if rates.gain.any():
        space = space._replace(numbers=range(lowest, n_sites * (n_levels - 1) + 1))
        if n_elements(reservoir, space) > _SMALL:
            # An excitation that is held back is missing from one site in N.
            beyond = _chances_beyond(chances, rates, space.numbers.stop, duration) / n_sites
            highest = max(highest, int(np.argmax(beyond <= tolerance)))
            space = space._replace(numbers=range(lowest, highest + 1))
    advice = "Use fewer sites, excitations or `levels`"
    advice += ", less heating, or a larger `transmons.tolerance`." if rates.gain.any() else "."
    per_element = 120 * VECTOR_WIDTH + 100 * n_sites if is_pure(reservoir) else 40 * WIDTH
    size = n_elements(reservoir, space)
    require_memory("the transmons' state", lambda n: per_element * n, size, "numbers", advice)
    return space


def n_elements(reservoir: Reservoir, space: Space) -> int:
    """How many numbers one state has."""
    sizes = space.block_sizes(reservoir.n_sites)
    return sum(sizes) if is_pure(reservoir) else sum(size**2 for size in sizes)


def _chances_beyond(start: np.ndarray, rates: SiteRates, size: int, duration: float) -> np.ndarray:
    """For each number below `size`, a bound on the chance of more excitations, at any one time."""
    numbers = np.arange(size)
    gains, losses = rates.gain.sum() + rates.gain.max() * numbers, rates.loss.min() * numbers
    flows = np.diag(gains[:-1], -1) + np.diag(losses[1:], 1)
    flows -= np.diag(flows.sum(axis=0))
    chances = np.pad(start, (0, size - len(start)))
    worst, lifetime = np.zeros(size), 1 / (rates.loss + rates.gain).max()
    # Heating peaks within a few lifetimes, or else at the end.
    for span in (min(duration, 5 * lifetime), min(duration, 500 * lifetime)):
        step, now = expm(flows * span / _N_MOMENTS), chances
        for _ in range(_N_MOMENTS):
            now = step @ now
            worst = np.maximum(worst, now[::-1].cumsum()[::-1] - now)
    return worst


def levels_for(
    reservoir: Reservoir, transmons: Transmons, j_mhz: float, n_steps: float, n_channels: int
) -> int:
    """The transmons' `levels`, or the fewest that suffice for so many input values.

    It warns if those do not suffice.
    """
    n_levels = transmons.levels or FEWEST_LEVELS
    probed = reservoir, transmons, j_mhz, n_steps, n_channels
    while (error := level_error(n_levels, *probed)) > LEVEL_TOLERANCE:
        if transmons.levels or n_levels == MOST_LEVELS:
            advice = "Leave out `levels` to take as many as are needed"
            if n_levels == MOST_LEVELS:
                advice = "No more can be simulated, so use a lower `j_mhz`"
            warnings.warn(
                f"{n_levels} levels do not suffice at J/2π = {j_mhz:g} MHz: one more moves the "
                f"occupations by {error:.2g} rms. {advice}",
                stacklevel=1,
            )
            break
        n_levels += 1
    return n_levels


def level_error(
    n_levels: int,
    reservoir: Reservoir,
    transmons: Transmons,
    j_mhz: float,
    n_steps: float,
    n_channels: int,
) -> float:
    """How far one more level moves the occupations: the rms, on a closed chain and random input."""
    if len(initial_numbers(reservoir)) <= n_levels:  # no site could hold more
        return 0.0
    state = "neel" if Trait.MIXED_STATE in reservoir.traits else reservoir.initial_state
    closed = replace(reservoir, dissipation=None, n_nodes=1, initial_state=state)
    n_probed = int(np.clip(n_steps, _FEWEST_PROBED, _MOST_PROBED))
    probed = closed, transmons, j_mhz, n_probed, n_channels
    difference = _probed(n_levels + 1, *probed) - _probed(n_levels, *probed)
    return float(np.sqrt(np.mean(difference**2)))


@lru_cache(maxsize=64)
def _probed(
    n_levels: int,
    closed: Reservoir,
    transmons: Transmons,
    j_mhz: float,
    n_steps: int,
    n_channels: int,
) -> np.ndarray:
    generator = Generator(closed, ControlLine(j_mhz), n_channels)
    space = transmon_space(closed, n_levels, 0.0, 0.0)
    system = transmon_system(closed, generator.wiring, space, transmons.terms(closed, j_mhz))
    signal = np.random.default_rng(0).uniform(-1, 1, (1, n_steps, n_channels))
    times = closed.reading_times(np.arange(n_steps)[:: -(n_steps // _FEWEST_PROBED)][::-1])
    read = Reader(system, generator, Series(system, LEVEL_TOLERANCE / 10))
    return read(signal, times).probabilities[0] @ all_outcomes(closed.n_sites)
