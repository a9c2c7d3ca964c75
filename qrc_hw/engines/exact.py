"""Exact expectation values, from the smallest state that determines them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from qrc_hw.circuits.orbitals import evolve_orbitals
from qrc_hw.engines.base import Engine, Trace
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import after_flips, count_observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.parallel import chunks, parallel_map
from qrc_hw.solvers.full_matrix import DenseModel
from qrc_hw.solvers.number_blocks import BlockModel, block_elements
from qrc_hw.solvers.slater import slater_observables

_WIDTH = 16  # the widest vectors spread the cost of the index tables best
_WIDE_ELEMENTS = 250_000  # larger states take one signal at a time, to spare memory
_BYTES_PER_ELEMENT = 40
_READINGS_PER_CHUNK = 2**14


@dataclass(frozen=True)
class ExactEngine(Engine):
    """Solves the master equation to about 1e-9, with no sampling.

    It propagates orbitals for a closed chain, the one- and two-body density matrices under
    dephasing and fermionic jumps, and every block of equal particle number under qubit jumps
    or an interaction. A scrambled reservoir takes the whole density matrix and is less exact: to
    2e-4 at the paper's rates, and to 2e-6 once the initial state has decayed.
    """

    name = "exact"

    def check(self, reservoir: Reservoir, feed: Feed, observables: str = "all") -> None:
        _check_size(reservoir, count_observables(reservoir.n_sites, observables))

    def stream(
        self, reservoir: Reservoir, feeds: Iterable[Feed], observables: str = "all"
    ) -> Iterator[Trace]:
        n_observables = count_observables(reservoir.n_sites, observables)
        _check_size(reservoir, n_observables)
        if reservoir.scramble:
            yield from _dense_traces(reservoir, feeds, n_observables)
            return
        solve, width = _solver(reservoir, n_observables)
        for feed in feeds:
            parts = chunks(len(feed), _READINGS_PER_CHUNK // len(feed.read_at), width)
            jobs = [(feed[rows],) for rows in parts]
            values = np.empty((len(feed), len(feed.read_at), n_observables))
            for rows, part in zip(parts, parallel_map(solve, jobs, "exact engine"), strict=True):
                values[rows] = part
            yield Trace(values, np.zeros(values.shape), reservoir.reading_times(feed.read_at))


def _check_size(reservoir: Reservoir, n_observables: int) -> None:
    n = reservoir.n_sites
    if reservoir.scramble:
        require_memory("a scrambled reservoir", lambda sites: 1500 * 4**sites, n, "sites")
    elif not reservoir.compresses:
        require_memory(
            "the density matrix under qubit jumps or an interaction",
            lambda sites: _BYTES_PER_ELEMENT * block_elements(sites, _sectors(reservoir, sites)),
            n,
            "sites",
            "Free fermions with fermionic jumps need far less.",
        )
    elif reservoir.rates.dephasing and n_observables > n:
        require_memory(
            "the two-body density matrix",
            lambda sites: _BYTES_PER_ELEMENT * block_elements(sites, range(2, 3)),
            n,
            "sites",
            'observables="occupations" needs far less.',
        )


def _sectors(reservoir: Reservoir, n_sites: int) -> range:
    """The particle numbers that a chain of this length reaches, at the reservoir's filling."""
    k = reservoir.n_particles * n_sites // reservoir.n_sites
    return range(n_sites + 1) if reservoir.rates.damping else range(k, k + 1)


def _dense_traces(
    reservoir: Reservoir, feeds: Iterable[Feed], n_observables: int
) -> Iterator[Trace]:
    model = DenseModel(reservoir)
    for feed in feeds:
        model.prepare(feed)
        jobs = [(feed[rows],) for rows in chunks(len(feed), 1)]
        values = np.concatenate(list(parallel_map(model.evolve, jobs, "exact engine")))
        values = values[..., :n_observables]
        yield Trace(values, np.zeros(values.shape), reservoir.reading_times(feed.read_at))


def _solver(reservoir: Reservoir, n_observables: int) -> tuple[Callable[[Feed], np.ndarray], int]:
    """A function from a feed to its observables, and how many signals it advances at once."""
    n = reservoir.n_sites
    if not reservoir.compresses:
        parts = [(_sectors(reservoir, n), slice(0, n_observables))]
    elif reservoir.rates.dephasing:
        parts = [(range(1, 2), slice(0, n))]
        if n_observables > n:
            parts.append((range(2, 3), slice(n, None)))
    else:
        return partial(_solve_closed, reservoir, n_observables), 8
    width = _WIDTH if block_elements(n, parts[-1][0]) <= _WIDE_ELEMENTS else 1
    models = [(BlockModel(reservoir, sectors), columns) for sectors, columns in parts]
    return partial(_solve_blocks, reservoir, models, width), width


def _solve_blocks(
    reservoir: Reservoir, models: list[tuple[BlockModel, slice]], width: int, feed: Feed
) -> np.ndarray:
    parts = [model.evolve(feed, columns, width) for model, columns in models]
    return _with_loss(reservoir, feed, np.concatenate(parts, axis=-1))


def _with_loss(reservoir: Reservoir, feed: Feed, values: np.ndarray) -> np.ndarray:
    if not (reservoir.loss_commutes and reservoir.rates.damping):
        return values
    flips = reservoir.rates.bit_flips(reservoir.reading_times(feed.read_at))
    return after_flips(values, reservoir.n_sites, *flips)


def _solve_closed(reservoir: Reservoir, n_observables: int, feed: Feed) -> np.ndarray:
    # One orbital at a time, so that the working memory is no larger than the result.
    starts = reservoir.initial_orbitals().T
    orbitals = (evolve_orbitals(reservoir, feed, start[:, None])[..., 0] for start in starts)
    return _with_loss(reservoir, feed, slater_observables(orbitals)[..., :n_observables])
