"""What Aer and the emulator share: everything but the execution of the circuits."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.program import Circuits, GateProgram
from qrc_hw.circuits.trotter import Trotter
from qrc_hw.engines.base import Engine, Trace
from qrc_hw.engines.outcomes import draw_counts, estimate, flip_bits, root_seed, signal_seeds
from qrc_hw.errors import InputError, check_integer
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import count_observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.parallel import chunks, parallel_map

MAX_SHOTS = 10**15


@dataclass(frozen=True)
class Simulator(Engine):
    """Simulates circuits, and draws each reading's shots from its outcome probabilities.

    Args:
        circuits: how the model becomes gates.
        shots: per reading; None for the probabilities themselves.
        seed: None for fresh randomness on every run.
    """

    circuits: Compiler = field(default_factory=Trotter)
    shots: int | None = 4096
    seed: int | None = None

    chunk_bytes: ClassVar[int]
    signals_at_once: ClassVar[int]

    def __post_init__(self) -> None:
        if not isinstance(self.circuits, Compiler):
            raise InputError(f"circuits must be Trotter() or Compressed(), got {self.circuits!r}")
        if self.shots is not None:
            check_integer("shots", self.shots, 2, MAX_SHOTS)
        if self.seed is not None:
            check_integer("seed", self.seed, 0)

    @abstractmethod
    def execute(self, circuits: Circuits) -> np.ndarray:
        """The probability of each outcome at each stop, (n_circuits, n_stops, 2^n_qubits)."""

    @abstractmethod
    def state_bytes(self, program: GateProgram, n_qubits: int) -> int:
        """The memory that a program of this kind takes on so many qubits."""

    def stream(
        self, reservoir: Reservoir, feeds: Iterable[Feed], observables: str = "all"
    ) -> Iterator[Trace]:
        n_observables = count_observables(reservoir.n_sites, observables)
        root, position = root_seed(self.seed), 0
        for feed in feeds:
            most = self.chunk_bytes // self._bytes_per_signal(reservoir, feed)
            jobs = [
                (reservoir, feed[rows], root, position + rows.start)
                for rows in chunks(len(feed), most, min(self.signals_at_once, 8 * most + 1))
            ]
            parts = list(parallel_map(self._run_chunk, jobs, self.name))
            values, stderr = (
                np.concatenate(p)[..., :n_observables] for p in zip(*parts, strict=True)
            )
            yield Trace(values, stderr, reservoir.reading_times(feed.read_at))
            position += len(feed)

    def _bytes_per_signal(self, reservoir: Reservoir, feed: Feed) -> int:
        """Also refuses what would not fit."""
        program = self.circuits.program(reservoir, feed.n_channels)
        n_parameters = self.circuits.n_blocks(reservoir, feed.read_at[-1]) * program.n_slots
        advice = "Use a larger dt or shorter signals."
        require_memory("one signal's circuits", lambda n: 24 * n, n_parameters, "angles", advice)

        def outcome_bytes(n_qubits: int) -> int:
            return 32 * len(feed.read_at) * 2**n_qubits

        require_memory(
            f"the {self.name} engine, with {len(feed.read_at):,} readings of each signal,",
            lambda n: self.state_bytes(program, n) + outcome_bytes(n) + 32 * n * 2**n,
            reservoir.n_sites,
            "sites",
            "ExactEngine reaches further.",
        )
        return 8 * n_parameters + outcome_bytes(reservoir.n_sites)

    def _run_chunk(
        self, reservoir: Reservoir, feed: Feed, root: int, position: int
    ) -> tuple[np.ndarray, np.ndarray]:
        weights = self.execute(self.circuits.compile(reservoir, feed))
        if reservoir.loss_commutes and reservoir.rates.damping:
            up, down = reservoir.rates.bit_flips(reservoir.reading_times(feed.read_at))
            weights = flip_bits(weights, [up] * reservoir.n_sites, [down] * reservoir.n_sites)
        if self.shots is not None:
            weights = draw_counts(
                weights, self.shots, signal_seeds(root, reservoir, feed, position)
            )
        return estimate(weights, self.shots)
