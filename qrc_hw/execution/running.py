"""A reservoir that keeps its state for more input, and feedback, which is a loop around that."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from qrc_hw import progress
from qrc_hw.devices.cost import SECONDS_PER_JOB
from qrc_hw.errors import InputError
from qrc_hw.execution.trace import Trace
from qrc_hw.model.feed import (
    Feed,
    Past,
    as_real_array,
    checked_signals,
    opened,
    warn_if_cut,
    with_draws,
)
from qrc_hw.model.observables import Observables, PauliSums, observables_of
from qrc_hw.model.reservoir import Reservoir

Stepper = Callable[[Feed], Trace]  # runs a feed that has a past
# An engine's stepper for a reservoir without feedback, its observables, and feeds like this one.
StepperFor = Callable[[Reservoir, Observables, Feed], Stepper]

_STATE_BYTES_AT_ONCE = 2**27
_LARGEST_SIZED = 12  # qubits; more are free fermions, or run one signal at a time anyway
_INPUT = "input"  # the key under which a past holds all the input so far
_USE_A_SIMULATOR = (
    "Use a simulator, which can have a `device`'s noise. A circuit's gates may depend on a bit "
    "that it has just measured, which a device does by itself"
)


class Running:
    """A reservoir in the midst of its input. `Engine.start` gives one.

    Args:
        stepper_for: the engine's method `stepper`.
        reservoir: the model.
        observables: what is wanted of each reading.

    Attributes:
        n_steps: how many input values each signal has had.
    """

    def __init__(
        self, stepper_for: StepperFor, reservoir: Reservoir, observables: Observables
    ) -> None:
        self._stepper_for, self._reservoir, self._names = stepper_for, reservoir, observables.names
        self._measured = _with_feedback(reservoir, observables)
        self._stepper: Stepper | None = None
        self._past: Past | None = None
        self._fed_back = np.zeros((0, 0))
        self.n_steps = 0

    def step(self, values: ArrayLike) -> Trace:
        """Feed more input, and return the readings at all of its nodes.

        Args:
            values: (n_signals, n_steps) or (n_signals, n_steps, n_channels), as for `Engine.run`,
                with the same signals and channels in every call. For one signal of one channel,
                they may also be a number or a list.

        Raises:
            InputError: as `Engine.run` does. The state is then as it was.
        """
        array = as_real_array(values, "values")
        signals = checked_signals(array.reshape(1, -1) if array.ndim < 2 else array)
        if self._past:
            n_signals, n_channels = self._past.last_values.shape
            n_channels -= len(self._reservoir.feedback)
            if (len(signals), signals.shape[2]) != (n_signals, n_channels):
                raise InputError(
                    f"this reservoir runs {n_signals} signal(s) of {n_channels} channel(s), so "
                    f"values must have the shape ({n_signals}, n_steps, {n_channels}); got "
                    f"{array.shape}"
                )
        warn_if_cut(self._reservoir, signals)
        return self.advance(Feed(signals, np.arange(signals.shape[1] * self._reservoir.n_nodes)))

    def advance(self, feed: Feed) -> Trace:
        """Feed more input that has been checked, and return only the readings that it names.

        Args:
            feed: the input, whose readings are counted from its own start.
        """
        reservoir, n_nodes = self._reservoir, self._reservoir.n_nodes
        open_loop, widened = opened(reservoir, feed)
        past = self._past or Past.at_the_start(len(feed), widened.n_channels)
        fed_back = self._fed_back if self._past else widened.signals[:, 0, feed.n_channels :]
        n_steps = int(feed.read_at[-1]) // n_nodes + 1
        at_once, found = 1 if reservoir.feedback else n_steps, []
        for first in range(0, n_steps, at_once):
            signals = widened.signals[:, first : first + at_once]
            if reservoir.feedback:
                signals[:, 0, feed.n_channels :] = fed_back
            piece = replace(feed, signals=signals, read_at=np.arange(at_once * n_nodes), past=past)
            stepper = self._stepper or self._stepper_for(open_loop, self._measured, piece)
            trace, self._stepper = stepper(piece), stepper
            past, fed_back = past.followed_by(piece), trace.values[:, -1, len(self._names) :]
            found.append(trace.estimates[..., : len(self._names)])
        times = reservoir.reading_times(feed.read_at + self.n_steps * n_nodes)
        self._past, self._fed_back, self.n_steps = past, fed_back, self.n_steps + n_steps
        return Trace.of(np.concatenate(found, axis=2)[:, :, feed.read_at], times, self._names)


def _with_feedback(reservoir: Reservoir, observables: Observables) -> Observables:
    """The observables and then those of the feedback, so that all come from the same shots."""
    if not reservoir.feedback:
        return observables
    fed_back = observables_of(reservoir, [dict(terms) for terms in reservoir.feedback])
    return PauliSums(observables.n_sites, [*observables.sums, *fed_back.sums])


def closed_loop(
    stepper_for: StepperFor, reservoir: Reservoir, feeds: Iterable[Feed], observables: Observables
) -> Iterator[Trace]:
    """The trace of each feed, for a reservoir with feedback."""
    steppers: dict[int, Stepper] = {}

    def shared(open_loop: Reservoir, measured: Observables, feed: Feed) -> Stepper:
        if feed.n_channels not in steppers:
            steppers[feed.n_channels] = stepper_for(open_loop, measured, feed)
        return steppers[feed.n_channels]

    start = partial(Running, shared, reservoir, observables)
    at_once = max(1, _STATE_BYTES_AT_ONCE // (16 * 4 ** min(reservoir.n_qubits, _LARGEST_SIZED)))
    for feed in with_draws(feeds):
        found = []
        with progress.bar("feedback", len(feed)) as advance:
            for first in range(0, len(feed), at_once):
                found.append(start().advance(feed[first : first + at_once]))
                advance(len(found[-1].values))
        estimates = np.concatenate([trace.estimates for trace in found], axis=1)
        yield Trace.of(estimates, found[0].times, observables.names)


def input_so_far(feed: Feed) -> np.ndarray:
    """The signals of a feed with a past, from their start. It keeps them for the next feed."""
    assert feed.past is not None
    earlier = feed.past.states(_INPUT)
    signals = feed.signals if earlier is None else np.concatenate([earlier, feed.signals], axis=1)
    feed.past.keep(_INPUT, signals.copy())
    return signals


def host_loop_refusal(
    what: str, n_steps: int | None = None, advice: str = _USE_A_SIMULATOR
) -> InputError:
    """The error for work that would wait for this computer between a device's steps."""
    total = (
        f", so {n_steps * SECONDS_PER_JOB:,.0f} s for these {n_steps:,} steps" if n_steps else ""
    )
    return InputError(
        f"{what} needs this computer between any two steps, so a device would take a job for each "
        f"step, and would run all the earlier steps again in it. Before any shot, a job costs "
        f"{SECONDS_PER_JOB:g} s of QPU time and a wait in the queue{total}. {advice}"
    )
