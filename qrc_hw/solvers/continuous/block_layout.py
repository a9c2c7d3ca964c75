"""Where a density matrix's blocks are stored, and the tables that `lindblad_kernel` takes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import coo_array, csr_array

from qrc_hw.model.observables import numbers_of
from qrc_hw.solvers.continuous.lindblad_kernel import RUN, Hops, JumpLists, Jumps, Links, Tables

WIDTH = 16  # lanes; such wide vectors spread the cost of the look-up tables best
_TILE = 72
_MOST_SHARED = 14_000  # elements; a vector of larger states overflows the cache
_FEWEST_SHARING = 6  # signals; fewer are faster one by one
NO_LINKS = Links(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


class BlockLayout:
    """Blocks along the diagonal, each stored as Re ρ + Im ρ, row by row.

    Args:
        first: the state at which each block starts, and where the last one ends.
    """

    def __init__(self, first: np.ndarray) -> None:
        self._first = first
        self.blocks = [slice(begin, end) for begin, end in pairwise(first.tolist())]
        sizes = np.diff(first)
        # With a power of two between the rows, a column would fill a single set of the cache.
        self._strides = sizes + (sizes % 16 == 0)
        self.column = np.concatenate([np.arange(size) for size in sizes])
        corners = np.cumsum(sizes * self._strides) - sizes * self._strides
        self.row = np.repeat(corners, sizes) + self.column * np.repeat(self._strides, sizes)
        self.size = int(sizes @ self._strides)

    def together(self, n_signals: int = WIDTH) -> int:
        """How many of so many signals should advance at once: one in each lane, or only one."""
        return WIDTH if self.size <= _MOST_SHARED and n_signals >= _FEWEST_SHARING else 1

    def places(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Where the elements between these states are stored."""
        return self.row[rows] + self.column[columns]

    def stored(self, blocks: Sequence[np.ndarray]) -> np.ndarray:
        """A real matrix for each block, as one array."""
        padded = zip(blocks, self._strides, strict=True)
        return np.concatenate(
            [np.pad(block, [(0, 0), (0, stride - len(block))]).ravel() for block, stride in padded]
        )

    def decay(self, levels: np.ndarray, leaving: np.ndarray, dephasing: np.ndarray) -> np.ndarray:
        """Each element's rate: half of that out of either state, and of their sites' dephasing.

        Args:
            levels: the occupations of each state, (n_states, n_sites).
            leaving: the rate at which loss and gain lead out of each state.
        """
        n = levels.astype(float)
        own = (leaving + n**2 @ dephasing) / 2
        return self.stored(
            [own[b, None] + own[b] - (n[b] * dephasing) @ n[b].T for b in self.blocks]
        )

    def jumps(self, amplitude: np.ndarray, source: np.ndarray) -> Jumps:
        """Up to 63 jumps: jump k leads from state source[a, k] to a, with amplitude[a, k]."""
        if not amplitude.any():
            amplitude, source = amplitude[:0], source[:0]
        mask = numbers_of(amplitude != 0)
        return Jumps(mask, np.ascontiguousarray(amplitude), self.row[source], self.column[source])

    def tables(
        self, matrices: Sequence[csr_array], decay: np.ndarray, jumps: Jumps, links: Links
    ) -> Tables:
        """The tables of the undriven H and each drive, and of this dissipation."""
        static = matrices[0].tocoo()
        real, others = static.copy(), static.copy()
        real.data[static.data.imag != 0] = 0
        others.data[static.data.imag == 0] = 0
        tiles = [
            (a, min(a + _TILE, block.stop), b, min(b + _TILE, block.stop))
            for block in self.blocks
            for a in range(block.start, block.stop, _TILE)
            for b in range(a, block.stop, _TILE)
        ]
        return Tables(
            self.size,
            self._first.astype(np.uint64),
            np.array(tiles, np.uint64),
            self.row,
            self.column,
            np.array([matrix.diagonal().real for matrix in matrices]),
            np.pad(decay, (0, WIDTH)),
            self._hops([real]),
            self._hops([others, *(drive.tocoo() for drive in matrices[1:])]),
            jumps,
            self._jump_lists(jumps),
            links,
        )

    def _jump_lists(self, jumps: Jumps) -> JumpLists:
        n_jumps, (jump, state) = jumps.row.shape[1], np.nonzero(jumps.amplitude.T)
        lists = 2 * ((np.searchsorted(self._first, state, "right") - 1) * n_jumps + jump)
        entries = self.column[state], jumps.amplitude[state, jump], jumps.column[state, jump]
        # Along a stretch, both columns rise by one, and the list and the amplitude stay.
        goes_on = (np.diff([lists, *entries]).T == [0, 1, 0, 1]).all(axis=1)
        edges = np.r_[0, np.flatnonzero(~goes_on) + 1, len(state)]
        lengths = np.diff(edges)
        place = np.arange(len(state)) - np.repeat(edges[:-1], lengths)
        is_in_run = place < np.repeat(lengths // RUN * RUN, lengths)
        lists[~is_in_run] += 1
        kept = np.flatnonzero(~is_in_run | (place % RUN == 0))
        kept = kept[np.argsort(lists[kept], kind="stable")]
        start = np.searchsorted(lists[kept], np.arange(2 * len(self.blocks) * n_jumps + 1))
        return JumpLists(start.astype(np.uint64), *(each[kept] for each in entries))

    def _hops(self, matrices: Sequence[coo_array]) -> Hops:
        """The elements off the diagonal, row by row."""
        source = np.concatenate([np.full(each.nnz, index) for index, each in enumerate(matrices)])
        rows, columns = np.concatenate([each.coords for each in matrices], axis=1)
        values = np.concatenate([each.data for each in matrices])
        kept = np.flatnonzero((rows != columns) & (values != 0))
        kept = kept[np.argsort(rows[kept], kind="stable")]
        return Hops(
            np.searchsorted(rows[kept], np.arange(len(self.row) + 1)).astype(np.uint64),
            self.row[columns[kept]],
            self.column[columns[kept]],
            -values.real[kept],
            values.imag[kept],
            source[kept],
        )
