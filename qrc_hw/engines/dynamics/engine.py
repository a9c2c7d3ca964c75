"""The Lindblad equation on the Jordan–Wigner operators, driven by a control pulse."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from qrc_hw import progress
from qrc_hw.engines.base import Engine, Trace
from qrc_hw.engines.dynamics.process import Ask, started_worker
from qrc_hw.errors import InputError
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import all_outcomes, count_observables
from qrc_hw.model.operators import jump_operators, occupation, qubit_hamiltonian, state_vector
from qrc_hw.model.pulse import ControlLine
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.sampling.draws import draw_counts, root_seed, signal_seeds
from qrc_hw.sampling.estimation import Outcomes, estimate
from qrc_hw.sampling.plan import check_settings

_FASTEST = 1e5  # in units of J; an explicit solver needs a step for every turn


@dataclass(frozen=True)
class DynamicsEngine(Engine):
    """Solves with qiskit-dynamics, in one worker process for a whole run.

    Args:
        line: the generator and line that shape the input; ideal by default.
        shots: per reading; None for no sampling.
        seed: None for fresh randomness on every run.
        python: an interpreter that has qiskit-dynamics. By default uv sets one up on first use.

    Raises:
        QrcError: if the worker cannot be installed, or dies.
    """

    line: ControlLine = field(default_factory=ControlLine)
    shots: int | None = None
    seed: int | None = None
    python: str | Path | None = None

    name = "dynamics"

    def __post_init__(self) -> None:
        check_settings(None, self.shots, self.seed, "none")
        if not isinstance(self.line, ControlLine):
            raise InputError(f"line must be a ControlLine, got {self.line!r}")

    def check(self, reservoir: Reservoir, feed: Feed, observables: str = "all") -> None:
        _check_size(reservoir, feed)

    def stream(
        self, reservoir: Reservoir, feeds: Iterable[Feed], observables: str = "all"
    ) -> Iterator[Trace]:
        n_observables = count_observables(reservoir.n_sites, observables)
        root, position, ask = root_seed(self.seed), 0, None
        with ExitStack() as stack:
            for feed in feeds:
                _check_size(reservoir, feed)
                model = model_arrays(reservoir, feed.n_channels) if ask is None else {}
                ask = ask or stack.enter_context(started_worker(self.python, model))
                seeds, rows = signal_seeds(root, reservoir, feed, position), []
                times = reservoir.reading_times(feed.read_at)
                with progress.task(self.name, len(feed)) as advance:
                    for signal, seed in zip(feed.signals, seeds, strict=True):
                        rows.append(self._run_signal(ask, reservoir, signal, times, seed))
                        advance(1)
                values, stderr = np.stack(rows, axis=1)[..., :n_observables]
                yield Trace(values, stderr, times)
                position += len(feed)

    def _run_signal(
        self,
        ask: Ask,
        reservoir: Reservoir,
        signal: np.ndarray,
        times: np.ndarray,
        seed: np.ndarray,
    ) -> np.ndarray:
        waveform = self.line.waveform(signal, reservoir.hold)
        weights = ask(vars(waveform) | {"times": times})["probabilities"]
        if self.shots is not None:
            (weights,) = draw_counts(weights[None], self.shots, seed[None])
        return estimate(Outcomes(all_outcomes(reservoir.n_sites), csr_array(weights), self.shots))


def model_arrays(reservoir: Reservoir, n_channels: int) -> dict[str, Any]:
    """The model as the worker reads it."""
    n = reservoir.n_sites
    drives = [reservoir.kappa * occupation(q, n) for q in reservoir.input_qubits(n_channels)]
    operators = [qubit_hamiltonian(reservoir), *drives, *jump_operators(reservoir)]
    arrays: dict[str, Any] = {"size": 2**n, "n_drives": n_channels, "n_operators": len(operators)}
    for index, operator in enumerate(operators):
        matrix = operator.to_matrix(sparse=True).tocoo()
        matrix.eliminate_zeros()
        arrays |= {f"values{index}": matrix.data, f"indices{index}": np.array(matrix.coords)}
    return arrays | {"state": state_vector(reservoir)}


def _check_size(reservoir: Reservoir, feed: Feed) -> None:
    base = 2 if reservoir.rates.t2 == np.inf else 4
    require_memory(
        "the pulse-level simulation",
        lambda n: (200 * n + 32 * reservoir.n_nodes) * base**n + 32 * len(feed.read_at) * 2**n,
        reservoir.n_sites,
        "sites",
        "ExactEngine reaches further.",
    )
    if abs(reservoir.kappa) * np.abs(feed.signals).max() > _FASTEST:
        raise InputError("the input is too large to integrate; scale signals to about [−1, 1]")
