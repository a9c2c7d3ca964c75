"""Signals through the generator and a system, to the chances of what is measured."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array, kron

from qrc_hw.model.observables import numbers_of
from qrc_hw.model.paulis import TO_Z, Z_BASIS
from qrc_hw.model.pulses.generator import Generator
from qrc_hw.model.pulses.waveform import Waveform
from qrc_hw.solvers.pulsed.system import System

# From states (n_signals, size) at the first of some times, their waveform and the generator's
# probe, to the states at each later time.
Integrator = Callable[[np.ndarray, Waveform, Waveform, np.ndarray], np.ndarray]

_NUMBERS_AT_ONCE = 2**22


class Readings(NamedTuple):
    """What some signals give.

    Attributes:
        probabilities: of each outcome, (n_signals, n_readings, 2^N), without readout errors.
        leakage: (n_signals, n_readings), the chance that any site is above level 1.
        states: the states to go on from, at the last reading's `Generator.parting`.
    """

    probabilities: np.ndarray
    leakage: np.ndarray
    states: np.ndarray


class Reader:
    """Reads a driven system in one basis. The pulses that turn into it act on levels 0 and 1."""

    def __init__(
        self, system: System, generator: Generator, integrator: Integrator, basis: str = Z_BASIS
    ) -> None:
        self._system, self._generator, self._integrator = system, generator, integrator
        levels, n_levels = system.levels, system.space.n_levels
        self._turn = None
        if basis != Z_BASIS:
            digits = n_levels ** np.arange(len(basis))
            turns = [block_diag(TO_Z[letter], np.eye(n_levels - 2)) for letter in basis[::-1]]
            turn = csr_array(reduce(kron, map(csr_array, turns)))[:, levels @ digits]
            (reached,) = np.nonzero(np.diff(turn.indptr))
            self._turn, levels = turn[reached], reached[:, None] // digits % n_levels
        outcomes = numbers_of(levels > 0)
        shape = len(levels), 2 ** levels.shape[1]
        self._shown = csr_array((np.ones(len(levels)), (np.arange(len(levels)), outcomes)), shape)
        self._is_leaked = levels.max(axis=1) > 1

    def __call__(
        self,
        signals: np.ndarray,
        times: np.ndarray,
        kept: np.ndarray | None = None,
        last_reading: float = -np.inf,
    ) -> Readings:
        """The readings at these times.

        Args:
            signals: from their start.
            kept, last_reading: the `Readings.states` to go on from, and the time of that reading.
        """
        generator = self._generator
        inputs, probe = generator.inputs(signals), generator.probe(signals.shape[1])

        def evolved(states: np.ndarray, when: np.ndarray, reading: float = np.inf) -> np.ndarray:
            if when[0] == when[-1]:
                return states[None]
            seen = (generator.seen(each, when[0], when[-1], reading) for each in (inputs, probe))
            return self._integrator(states, next(seen), next(seen), when)

        states = np.tile(self._system.start, (len(signals), 1)) if kept is None else kept
        now, found = generator.parting(last_reading), []
        at_once = 1 if generator.readings_part else max(1, _NUMBERS_AT_ONCE // states.size)
        for first in range(0, len(times), at_once):
            some = times[first : first + at_once]
            partings = np.r_[now, list(map(generator.parting, some))]
            read = evolved(states, partings)
            states, now = read[-1], partings[-1]
            if generator.readings_part:
                read = evolved(states, np.array([now, some[0] + generator.ramp]), some[0])
            populations = self._system.populations(read.reshape(-1, read.shape[2]), self._turn)
            populations /= populations.sum(axis=1, keepdims=True)  # rounding lets the sum drift
            measured = np.column_stack([populations @ self._shown, populations @ self._is_leaked])
            found.append(measured.reshape(len(some), len(signals), -1))
        by_signal = np.concatenate(found).swapaxes(0, 1)
        return Readings(by_signal[..., :-1], by_signal[..., -1].clip(min=0), states)
