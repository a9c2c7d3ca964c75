"""From readings to jobs: each reading gets a name, a tile and a round."""

import hashlib
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qrc_hw.devices.cost import MAX_TWO_QUBIT_GATES, Job
from qrc_hw.devices.device import Device
from qrc_hw.devices.tiling import Tile, TileChoice, choose_tiles
from qrc_hw.engines.ibm.settings import RunSettings
from qrc_hw.errors import InputError, check_integer
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.sampling.shuffle import deal

KEY_BYTES = 16
MAX_READINGS = 5_000_000  # in one submission; the paper's whole protocol has 50,000


def reading_keys(feed: Feed, n_nodes: int) -> Iterator[bytes]:
    """A name for each reading of each signal, from the input up to that reading alone.

    Run folders store these names, so the recipe is part of their format.
    """
    for signal in (feed.signals + 0.0).astype("<f8"):  # adding 0 makes −0 into 0
        fed, digest = 0, hashlib.blake2b(bytes([feed.n_channels % 256]), digest_size=KEY_BYTES)
        for reading in feed.read_at.tolist():
            digest.update(signal[fed : reading // n_nodes + 1].tobytes())
            fed, named = reading // n_nodes + 1, digest.copy()
            named.update(reading.to_bytes(8, "little"))
            yield named.digest()


def check_reading_count(count: int) -> None:
    """Raise InputError if a device run would have too many circuits to lay out."""
    check_integer("the number of circuits for a device", count, 1, MAX_READINGS)


@dataclass(frozen=True, eq=False)
class Pub:
    """One circuit over all tiles, and the rounds that it runs.

    Attributes:
        keys: (n_rounds, n_tiles, KEY_BYTES).
        readings: (n_rounds, n_tiles); −1 where a tile only fills up the last round.
        parameters: (n_rounds, n_realisations, n_tiles, n_blocks, n_slots); None for a job that
            was restored from IBM.
    """

    keys: np.ndarray
    readings: np.ndarray
    parameters: np.ndarray | None

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in vars(self).items() if array is not None}


@dataclass(frozen=True, eq=False)
class JobPlan:
    tiles: tuple[Tile, ...]
    n_channels: int
    qpu_seconds: float
    pubs: list[Pub]

    @property
    def has_angles(self) -> bool:
        return all(pub.parameters is not None for pub in self.pubs)

    def keys(self) -> set[bytes]:
        """The names of its readings."""
        return {key.tobytes() for pub in self.pubs for key in pub.keys[pub.readings >= 0]}


@dataclass(frozen=True, eq=False)
class JobBits:
    """A job's raw result. Site 1 is the lowest bit of byte 0.

    Attributes:
        readings: for each pub, (n_tiles, n_circuits, shots, n_bytes).
        readout_check: (n_tiles, 2, shots, n_bytes), after preparing 1010… and 0101…; None in
            format version 1.
    """

    readings: list[np.ndarray]
    readout_check: np.ndarray | None


class Order:
    """The readings of some feeds that have not been asked for before, laid out as jobs."""

    def __init__(
        self,
        settings: RunSettings,
        device: Device,
        tiles: TileChoice,
        root: int,
        feeds: Sequence[Feed],
        known: Container[bytes] = (),
    ) -> None:
        reservoir, self.feeds = settings.reservoir, feeds
        self.n_channels = feeds[0].n_channels
        program = settings.circuits.program(reservoir, self.n_channels)
        check_reading_count(sum(len(feed) * len(feed.read_at) for feed in feeds))
        self.wanted: dict[bytes, tuple[int, int, int]] = {}  # its feed, signal and reading
        for index, feed in enumerate(feeds):
            places = ((index, s, r) for s in range(len(feed)) for r in feed.read_at.tolist())
            for key, place in zip(reading_keys(feed, reservoir.n_nodes), places, strict=True):
                if key not in known:
                    self.wanted.setdefault(key, place)

        by_depth = defaultdict(list)
        for key, (_, _, reading) in self.wanted.items():
            by_depth[settings.circuits.n_blocks(reservoir, reading)].append(key)
        self.counts = {depth: len(keys) for depth, keys in by_depth.items()}
        chosen = choose_tiles(device, reservoir.n_sites, tiles)
        self.plan = settings.plan(device, chosen[: max(self.counts.values(), default=1)])
        gates = max(self.counts, default=0) * program.two_qubit_gates * len(self.plan.tiles)
        if gates > MAX_TWO_QUBIT_GATES:
            raise InputError(
                f"a circuit would have {gates:,} two-qubit gates, over IBM's limit of "
                f"{MAX_TWO_QUBIT_GATES:,}; use a larger dt, shorter windows or fewer tiles"
            )
        self.jobs: list[Job] = self.plan.jobs(self.counts, self.n_channels)
        self.rounds = [_rounds(keys, len(self.plan.tiles), root) for keys in by_depth.values()]

    def cost(self) -> dict[str, Any]:
        return self.plan.cost(self.counts, self.n_channels)

    def job_plans(self) -> Iterator[JobPlan]:
        """With their angles, which are worked out one job at a time."""
        depths = list(self.counts)
        for job in self.jobs:
            pubs = [self._pub(depths[i], self.rounds[i][r.start : r.stop]) for i, r in job.parts]
            yield JobPlan(self.plan.tiles, self.n_channels, job.qpu_seconds, pubs)

    def _pub(self, n_blocks: int, rounds: list[list[bytes | None]]) -> Pub:
        shape = (len(rounds), len(self.plan.tiles))
        n_slots = self.plan.circuits.program(self.plan.reservoir, self.n_channels).n_slots
        angles = (self.plan.n_realisations, n_blocks, n_slots)
        per_round = 24 * shape[1] * angles[0] * angles[2]
        require_memory("one job", lambda n: n * shape[0] * per_round, angles[1], "Trotter steps")
        keys = np.zeros((*shape, KEY_BYTES), np.uint8)
        readings, parameters = np.full(shape, -1), np.zeros((*shape, *angles))
        sources = defaultdict(list)
        for slot in np.ndindex(shape):
            if key := rounds[slot[0]][slot[1]]:
                feed, signal, readings[slot] = self.wanted[key]
                keys[slot] = np.frombuffer(key, np.uint8)
                sources[feed, int(readings[slot])].append((*slot, signal))
        for (feed, reading), places in sources.items():
            round_, tile, signal = np.array(places).T
            fed = Feed(self.feeds[feed].signals[signal], np.array([reading]))
            seeds = keys[round_, tile].view("<u4")
            compiled = self.plan.circuits.compile(self.plan.reservoir, fed, seeds)
            parameters[round_, tile] = compiled.parameters.reshape(-1, *angles)
        return Pub(keys, readings, np.ascontiguousarray(parameters.swapaxes(1, 2)))


def _rounds(keys: list[bytes], n_tiles: int, root: int) -> list[list[bytes | None]]:
    tiles, moments = deal(root, 0, len(keys), n_tiles)
    rounds: list[list[bytes | None]] = [[None] * n_tiles for _ in range(-(-len(keys) // n_tiles))]
    for tile in range(n_tiles):
        here = np.flatnonzero(tiles == tile)
        for round_, index in zip(rounds, here[moments[here].argsort()], strict=False):
            round_[tile] = keys[index]
    return rounds
