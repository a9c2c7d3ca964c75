"""A simulator's circuits without resets, sorted by the tile that runs them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qrc_hw.circuits.program import Circuits
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import with_stray_phases
from qrc_hw.execution.plan import Plan
from qrc_hw.model.feed import Feed


class TileRun(NamedTuple):
    """What one tile does for a feed. Without a device there is one, which has no chain.

    Attributes:
        rows: its readings, among the feed's, which are numbered signal by signal.
        flips: (2, len(rows), n_qubits), the chances of 0→1 and of 1→0 after the circuit; None if
            there are none.
    """

    tile: int
    chain: Device | None
    circuits: Circuits
    rows: np.ndarray
    flips: np.ndarray | None

    def by_reading(self, results: np.ndarray) -> np.ndarray:
        """From (n_circuits, n_stops, …) to (len(rows), n_realisations, …).

        Circuits that have several realisations have only one stop.
        """
        return results.reshape(len(self.rows), -1, *results.shape[2:])


def tile_runs(
    plan: Plan, feed: Feed, position: int, seeds: np.ndarray, includes_loss: bool
) -> Iterator[TileRun]:
    """The flips are a device's readout errors or, if `includes_loss`, the model's loss and gain."""
    circuits = plan.circuits.compile(plan.reservoir, feed, seeds)
    rows = np.arange(len(feed) * len(feed.read_at)).reshape(-1, len(circuits.stops))
    if plan.device is None:
        flips = None
        if includes_loss and (loss := plan.reservoir.readout_flips(feed.read_at)):
            flips = np.tile(np.array(loss)[..., None], (1, len(feed), plan.reservoir.n_sites))
        yield TileRun(0, None, circuits, rows.ravel(), flips)
        return
    tiles, moments = plan.place(feed, position)
    for tile in np.unique(tiles).tolist():
        here, chain = tiles == tile, plan.chains[tile]
        own = circuits[np.repeat(here, plan.n_realisations)]
        own = replace(own, program=with_stray_phases(own.program, chain))
        flips = np.array(plan.misreadings(chain, np.repeat(moments[here], len(own.stops))))
        yield TileRun(tile, chain, own, rows[here].ravel(), flips.swapaxes(1, 2).copy())
