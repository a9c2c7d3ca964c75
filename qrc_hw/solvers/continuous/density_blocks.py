"""The Lindblad equation on some blocks of a density matrix, laid out for `density_kernel`."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.linalg import norm

from qrc_hw.chebyshev import by_amplitude, plan_expansion
from qrc_hw.memory import require_memory
from qrc_hw.model.dissipation import SiteRates
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import numbers_of
from qrc_hw.model.operators import dissipator
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.simd import Starts, lanes_of
from qrc_hw.solvers.continuous import density_kernel
from qrc_hw.solvers.continuous.block_layout import NO_LINKS, WIDTH, BlockLayout
from qrc_hw.solvers.continuous.density_kernel import Sums
from qrc_hw.solvers.continuous.lindblad_kernel import Jumps, Links
from qrc_hw.solvers.continuous.sectors import Sectors, operators_on

_TOLERANCE = 1e-11  # per step


class DensityBlocks:
    """The blocks of a density matrix that lie within these sectors, and their evolution.

    Args:
        rates: loss and gain lead from one state to another if all 2^N are there. Otherwise they
            only let the blocks decay.
    """

    def __init__(
        self,
        reservoir: Reservoir,
        sectors: Sectors,
        rates: SiteRates,
    ) -> None:
        self.reservoir, self.sectors, self.rates = reservoir, sectors, rates
        self.layout = BlockLayout(sectors.first)
        bits = sectors.bits.astype(float)
        leaving = bits @ rates.loss + (1 - bits) @ rates.gain
        self._decay = self.layout.decay(bits, leaving, rates.dephasing)
        self.size, self._n_channels = self.layout.size, 0

    def start_from(self, blocks: Sequence[np.ndarray]) -> Starts:
        """The start at which each block is this matrix, for all signals."""
        stored = self.layout.stored([block.real + block.imag for block in blocks])
        return Starts(np.flatnonzero(stored), stored[stored != 0][None])

    @property
    def drive_width(self) -> float:
        """A bound on the energy differences that inputs of size 1 add, once it is prepared."""
        return self._operators.drive_width

    def prepare(self, n_channels: int) -> None:
        """Build the tables for so many channels. Call it before `evolve`, from one thread."""
        if n_channels == self._n_channels:
            return
        self._operators = operators_on(self.sectors, self.reservoir, n_channels)
        self._n_channels, matrices = n_channels, self._operators.matrices
        jumps = [csr_array(jump.to_matrix(sparse=True)) for jump in self.reservoir.rates.own_jumps]
        self._own_rate = sum(norm(jump, 1) * norm(jump, np.inf) for jump in jumps)
        self._tables = self.layout.tables(matrices, self._decay, self._jumps(), self._links(jumps))

    def sums(self, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray | csr_array) -> Sums:
        """Sums of the elements in these rows and columns, with weights (n_elements, n_sums)."""
        table = coo_array(weights)
        block_of = np.searchsorted(self.sectors.first, [rows, columns], "right")
        is_kept = block_of[0] == block_of[1]  # the others are zero
        element, target = (index.astype(np.int64) for index in table.coords)
        links = is_kept[element]
        return Sums(
            np.where(is_kept, self.layout.places(rows, columns), 0),
            element[links],
            target[links],
            table.data[links].astype(float),
            table.shape[1],
        )

    def evolve(self, start: Starts, feed: Feed, sums: Sums) -> np.ndarray:
        """The `sums`, (n_signals, n_readings, n_sums).

        A feed with a past goes on from its own states.
        """
        if feed.past is None:
            return self.advance(start, feed, sums, np.empty((0, self.size)))
        ends, kept = np.empty((len(feed), self.size)), feed.past.states(self)
        starts = start if kept is None else Starts(np.arange(self.size), kept)
        values = self.advance(starts, feed, sums, ends)
        feed.past.keep(self, ends)
        return values

    def advance(self, starts: Starts, feed: Feed, sums: Sums, ends: np.ndarray) -> np.ndarray:
        """The `sums`, from these starts. Any rows of `ends` get the states after the last hold."""
        reservoir, operators = self.reservoir, self._operators
        decay = float(self._decay.max())
        if len(self._tables.jumps.mask):
            decay = float((self.rates.dephasing / 2 + self.rates.loss + self.rates.gain).sum())
        values = np.empty((len(feed), len(feed.read_at), sums.n_sums))
        for amplitude, rows in by_amplitude(feed.signals):
            # A jump's map has a norm of at most 2·‖L‖², of which half can be a rotation.
            frequency = operators.width + amplitude * operators.drive_width + self._own_rate
            expansion = plan_expansion(
                frequency, decay + 2 * self._own_rate, reservoir.hold, reservoir.n_nodes, _TOLERANCE
            )
            stops = expansion.stops(feed.read_at, reservoir.n_nodes)
            own_ends = ends if len(ends) in (0, len(rows)) else ends[rows]
            values[rows] = density_kernel.evolve(
                self._tables,
                starts if len(starts.values) == 1 else Starts(starts.places, starts.values[rows]),
                feed.signals[rows],
                expansion,
                stops,
                sums,
                own_ends,
                self.layout.together(len(rows)),
                lanes_of(WIDTH),
                lanes_of(WIDTH, np.float32),
            )
            if own_ends is not ends:
                ends[rows] = own_ends
        return values

    def _jumps(self) -> Jumps:
        """Each site's loss, and then each site's gain."""
        n, bits, rates = self.reservoir.n_sites, self.sectors.bits, self.rates
        if len(bits) < 2**n:
            return self.layout.jumps(np.zeros((0, 0)), np.zeros((0, 0), np.int64))
        mask = numbers_of(bits)
        source = np.argsort(mask)[mask[:, None] ^ (1 << np.arange(n))]
        amplitude = np.sqrt(np.hstack([(1 - bits) * rates.loss, bits * rates.gain]))
        if self.reservoir.rates.jumps == "fermionic":
            amplitude *= np.tile((-1.0) ** (bits.cumsum(axis=1) - bits), 2)
        return self.layout.jumps(amplitude, np.tile(source, 2))

    def _links(self, jumps: Sequence[csr_array]) -> Links:
        """The map of the user's own jumps. With those, one block has all states, in their order."""
        if not jumps:
            return NO_LINKS
        size, places = len(self.sectors.bits), self.layout.places
        n_links = sum(each.nnz**2 + 2 * size * (each.conj().T @ each).nnz for each in jumps)
        require_memory("the jump operators", lambda n: 100 * n, n_links, "matrix elements")
        generator = sum(map(dissipator, jumps[1:]), dissipator(jumps[0])).tocoo()
        (a, b), (c, d) = (np.divmod(index, size) for index in generator.coords)
        # In the real form, an imaginary weight takes the element across the diagonal.
        targets, sources = (
            np.tile(places(a, b), 2),
            np.r_[places(c, d), places(d, c)],
        )
        weights = np.r_[generator.data.real, generator.data.imag]
        links = csr_array((weights, (targets, sources)), (self.size, self.size))
        links.eliminate_zeros()
        return Links(links.indptr.astype(np.int64), links.indices.astype(np.int64), links.data)
