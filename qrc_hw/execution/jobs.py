"""A device's job: which reading runs on which tile in which round, and with which angles."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from qiskit import QuantumCircuit

from qrc_hw.devices.tiling import Tile
from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir

KEY_BYTES = 16

SamplerPub = tuple[QuantumCircuit, np.ndarray]  # what a sampler takes: a circuit and its angles


def circuit_readings(feed: Feed, reservoir: Reservoir) -> Feed:
    """The feed with only the readings that end a circuit. If each step is read, one holds all."""
    return feed.only(feed.read_at[-1]) if reservoir.reads_each_step else feed


def shot_bytes(reservoir: Reservoir, reading: int = 0) -> int:
    """The size of one shot of the circuit that ends with this reading; by default, of a reading."""
    n_readings = reading + 1 if reservoir.reads_each_step else 1
    return -(-n_readings * reservoir.n_read // 8)


def step_readings(packed: np.ndarray, read_at: np.ndarray, n_read: int) -> np.ndarray:
    """Cut these readings (n_readings, …, n_bytes) out of shots (…, n_bytes) that hold them all."""
    readings = []
    for first in (read_at * n_read).tolist():
        span = packed[..., first // 8 : -(-(first + n_read) // 8)]
        bits = np.unpackbits(span, axis=-1, bitorder="little")[..., first % 8 :][..., :n_read]
        readings.append(np.packbits(bits, axis=-1, bitorder="little"))
    return np.array(readings)


def reading_keys(feed: Feed, reservoir: Reservoir) -> Iterator[bytes]:
    """A name for each circuit of each signal, from its variant, copy and input up to its end.

    Run folders store these names, so the recipe is part of their format.
    """
    feed, n_nodes = circuit_readings(feed, reservoir), reservoir.n_nodes
    signals = (feed.signals + 0.0).astype("<f8")  # adding 0 makes −0 into 0
    for signal, copy in zip(
        signals, repeat(0) if feed.copies is None else feed.copies, strict=False
    ):
        variant = f"{feed.variant}#{copy}" if copy else feed.variant
        fed, digest = 0, hashlib.blake2b(bytes([feed.n_channels % 256]), digest_size=KEY_BYTES)
        for reading in feed.read_at.tolist():
            digest.update(signal[fed : reading // n_nodes + 1].tobytes())
            fed, named = reading // n_nodes + 1, digest.copy()
            named.update(reading.to_bytes(8, "little") + variant.encode())
            yield named.digest()


@dataclass(frozen=True, eq=False)
class Pub:
    """One circuit over all tiles, and the rounds that it runs.

    Attributes:
        keys: (n_rounds, n_tiles, KEY_BYTES).
        readings: (n_rounds, n_tiles); −1 where a tile only fills up the last round.
        parameters: (n_rounds, n_realisations, n_tiles, n_blocks, n_slots); None for a job that
            was restored from IBM.
        basis: the one that every tile is measured in.
        change: the name of what a mitigation does to the circuit, if it does anything.
    """

    keys: np.ndarray
    readings: np.ndarray
    parameters: np.ndarray | None
    basis: str
    change: str = ""

    def arrays(self) -> dict[str, np.ndarray]:
        """The arrays that a run folder stores for it."""
        arrays = vars(self) | {
            "basis": np.frombuffer((self.basis or "Z").encode(), np.uint8),
            "change": np.frombuffer(self.change.encode(), np.uint8) if self.change else None,
        }
        return {name: array for name, array in arrays.items() if array is not None}


@dataclass(frozen=True, eq=False)
class Job:
    """What is sent to a device at once. `qpu_seconds` is its estimated time."""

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
        readout_check: (n_tiles, 2, shots, n_bytes), after preparing 1010… and 0101…; None for
            a job that has no readout check.
    """

    readings: list[np.ndarray]
    readout_check: np.ndarray | None
