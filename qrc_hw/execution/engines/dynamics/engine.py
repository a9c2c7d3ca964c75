"""The Lindblad equation on the qubits' operators, driven by a control pulse."""

import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from qrc_hw import progress
from qrc_hw.errors import InputError
from qrc_hw.execution.draws import draw_counts, in_random_order, root_seed, signal_seeds
from qrc_hw.execution.engines.base import KnowsUnset, SamplingEngine
from qrc_hw.execution.engines.dynamics.process import started_worker
from qrc_hw.execution.estimation import Averaging, estimate_outcomes, measured_parts
from qrc_hw.execution.outcomes import Outcomes
from qrc_hw.execution.plan import Shots, require_drawable
from qrc_hw.execution.running import Stepper, input_so_far
from qrc_hw.execution.samples import Samples, samples_of
from qrc_hw.execution.scores import require_score_memory
from qrc_hw.execution.trace import Trace
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed, with_positions
from qrc_hw.model.observables import Observables, all_outcomes
from qrc_hw.model.operators import (
    drive_operators,
    initial_amplitudes,
    jump_operators,
    qubit_hamiltonian,
)
from qrc_hw.model.paulis import TO_Z
from qrc_hw.model.pulse import ControlLine
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait
from qrc_hw.settings.types import NOT_STORED, Natural
from qrc_hw.solvers.durations import evolution_seconds
from qrc_hw.solvers.table import choose_solver

_LONGEST_PHASE = 2.5e4  # of the input in one hold; an explicit solver needs a step for every turn


class DynamicsEngine(KnowsUnset, SamplingEngine):
    """Solves with qiskit-dynamics, in one worker process for a whole run.

    Args:
        line: the generator and line that shape the input; ideal by default.
        shots: per reading; by default None, for no sampling.
        seed: by default None, for fresh randomness on every run.
        python: an interpreter that has qiskit-dynamics. By default uv sets one up on first use.

    Raises:
        QrcError: if the worker cannot be installed, or dies.
    """

    line: ControlLine = ControlLine()
    shots: Shots | None = None
    seed: Natural | None = None
    python: Annotated[str | Path | None, NOT_STORED] = None

    name = "dynamics"

    def measure(self, reservoir: Reservoir, feeds: Iterable[Feed]) -> Iterator[Samples]:
        def listed(outcomes: Outcomes, basis: str, seed: np.ndarray) -> np.ndarray:
            return in_random_order(outcomes.to_shots()[None], seed[None])

        for feed, rows in self._solved(reservoir, feeds, listed):
            averaging = Averaging(reservoir, "none", True, feed.basis)
            yield samples_of(np.concatenate(rows), feed, [None], 0, averaging)

    def seconds(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> float:
        n_bases = len(measured_parts(reservoir, observables))
        return n_bases * evolution_seconds(choose_solver(self.name, reservoir), reservoir, feed)

    def _check_variant(self, reservoir: Reservoir, feed: Feed, part: Observables) -> None:
        require_drawable(self.shots)
        _check_size(reservoir, feed)
        require_score_memory(2**reservoir.n_sites, part)

    def stepper(self, reservoir: Reservoir, observables: Observables, like: Feed) -> Stepper:
        _check_size(reservoir, like)
        stack, model = ExitStack(), model_arrays(reservoir, like.n_channels)
        ask = stack.enter_context(started_worker(self.python, model))
        estimates = partial(self._estimates, ask=ask)

        def step(feed: Feed) -> Trace:
            return next(self._traces(estimates, reservoir, observables, [feed]))

        weakref.finalize(step, stack.close)  # the worker lives for as long as it may get input
        return step

    def _estimates(
        self,
        reservoir: Reservoir,
        feeds: Iterable[Feed],
        parts: Mapping[str, Observables],
        ask: Callable | None = None,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        def estimated(outcomes: Outcomes, basis: str, seed: np.ndarray) -> np.ndarray:
            return estimate_outcomes(outcomes, parts[basis])

        for feed, rows in self._solved(reservoir, feeds, estimated, ask):
            yield feed.readings, np.stack(rows, axis=1)

    def _solved(
        self,
        reservoir: Reservoir,
        feeds: Iterable[Feed],
        finish: Callable[[Outcomes, str, np.ndarray], np.ndarray],
        ask: Callable | None = None,
    ) -> Iterator[tuple[Feed, list[np.ndarray]]]:
        """Each feed, with `finish(outcomes, basis, seed)` for each of its signals.

        Args:
            ask: a worker that has the model already.
        """
        require_drawable(self.shots)
        root = root_seed(self.seed)
        with ExitStack() as stack:
            for feed, position in with_positions(feeds, len):
                _check_size(reservoir, feed)
                if ask is None:
                    model = model_arrays(reservoir, feed.n_channels)
                    ask = stack.enter_context(started_worker(self.python, model))
                seeds, rows, ends = signal_seeds(root, reservoir, feed, position), [], []
                readings = {
                    "times": reservoir.reading_times(feed.readings),
                    "turns": np.array([TO_Z[letter] for letter in feed.basis]),
                }
                with progress.bar(self.name, len(feed)) as advance:
                    for pulse, seed in zip(self._pulses(reservoir, feed), seeds, strict=True):
                        answer = ask(pulse | readings)
                        weights = answer["probabilities"]
                        ends += [answer["state"]] if feed.past else []
                        if self.shots is not None:
                            (weights,) = draw_counts(weights[None], self.shots, seed[None])
                        outcomes = Outcomes.of_weights(weights[:, None], self.shots)
                        rows.append(finish(outcomes, feed.basis, seed))
                        advance(1)
                if feed.past:
                    feed.past.keep(self.name, ends)
                yield feed, rows

    def _pulses(self, reservoir: Reservoir, feed: Feed) -> Iterator[dict[str, Any]]:
        """Each signal's waveform and, if it goes on from a kept state, that state."""
        signals = input_so_far(feed) if feed.past else feed.signals
        kept = feed.past.states(self.name) if feed.past else None
        begin = (signals.shape[1] - feed.signals.shape[1]) * reservoir.hold
        for row, signal in enumerate(signals):
            waveform = self.line.waveform(signal, reservoir.hold)
            yield (
                vars(waveform)
                if kept is None
                else vars(waveform.after(begin)) | {"state": kept[row]}
            )


def model_arrays(reservoir: Reservoir, n_channels: int) -> dict[str, Any]:
    """The model as the worker reads it."""
    n = reservoir.n_sites
    drives = drive_operators(reservoir, n_channels)
    operators = [qubit_hamiltonian(reservoir), *drives, *jump_operators(reservoir)]
    arrays: dict[str, Any] = {"size": 2**n, "n_drives": n_channels, "n_operators": len(operators)}
    for index, operator in enumerate(operators):
        matrix = operator.to_matrix(sparse=True).tocoo()
        matrix.eliminate_zeros()
        arrays |= {f"values{index}": matrix.data, f"indices{index}": np.array(matrix.coords)}
    return arrays | {
        "vectors": initial_amplitudes(reservoir, all_outcomes(n)),
        "hold": reservoir.hold,
    }


def _check_size(reservoir: Reservoir, feed: Feed) -> None:
    choose_solver(DynamicsEngine.name, reservoir)
    base = 2 if reservoir.is_closed and Trait.MIXED_STATE not in reservoir.traits else 4
    require_memory(
        "keeping the pulse-level states of one input value",
        lambda n: 32 * reservoir.n_nodes * base**n + 32 * len(feed.read_at) * 2**n,
        reservoir.n_sites,
        "sites",
        "Use fewer nodes or fewer readings.",
    )
    if abs(reservoir.kappa) * reservoir.hold * np.abs(feed.signals).max() > _LONGEST_PHASE:
        raise InputError("the input is too large to integrate; scale signals to about [−1, 1]")
