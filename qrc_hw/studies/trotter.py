"""Trotter error, measured on the circuits that the engines run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from qrc_hw import progress
from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.error_bound import commutator_bound
from qrc_hw.circuits.trotter import Order, Trotter
from qrc_hw.devices.device import Device
from qrc_hw.errors import checked_sweep
from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.learning.signals import scale
from qrc_hw.learning.statistics import log_slope
from qrc_hw.model.feed import Feed, checked_signals
from qrc_hw.model.observable_choice import observables_of
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait
from qrc_hw.workflow.classification import ClassificationProblem
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.loaded import SignalSet
from qrc_hw.workflow.one_signal import first_steps
from qrc_hw.workflow.tasks import TrotterStudy

_SHORTER = "To shorten it, take fewer --sites or --steps, a larger --dt, or --no-accuracy."
_FLOOR = 1e-10  # below this, an error may be the exact engine's own


def trotter_study(
    reservoir: Reservoir,
    signals: ArrayLike,
    orders: Sequence[Order] = TrotterStudy.orders,
    dts: Sequence[float] | None = None,
    device: Device | None = None,
    experiment: Experiment | None = None,
) -> pd.DataFrame:
    """A row for each order, dt and input step, which is read at its end only.

    Errors are the largest over the signals and observables.

    Args:
        dts: each must divide the hold. By default the hold over 1, 2, 4, 8 and 16.
        device: adds `device_error`, with the noise of its best chain and mitigation, and the
            compressed circuit's as `compressed_error`.
        experiment: adds the `accuracy` of each formula, without sampling.

    Returns:
        Also `two_qubit_gates`; `error`; `richardson_error`, from this dt and the next larger one;
        and, for closed free chains, the commutator `bound`.
    """
    reservoir, inputs = replace(reservoir, n_nodes=1), checked_signals(signals)
    orders = checked_sweep("order", orders, Trotter)
    default = [reservoir.hold / 2**halvings for halvings in range(5)]
    dts = checked_sweep(
        "dt",
        default if dts is None else dts,
        lambda dt: Trotter(dt=dt).steps_per_reading(reservoir),
    )

    feed, observables = Feed(inputs, np.arange(inputs.shape[1])), observables_of(reservoir, "all")
    _emulator(Trotter(orders[-1], dts[0]), None).check(reservoir, feed, observables)
    scored = None
    if experiment:
        once_a_step = replace(experiment.reservoir, n_nodes=1)
        scored = ClassificationProblem(replace(experiment, reservoir=once_a_step))
        scored.require_response(ExactEngine())

    def seconds() -> float:
        formulas = [Trotter(order, dt) for order in orders for dt in dts]
        ideal = [_emulator(trotter, None) for trotter in formulas]
        noisy = [_emulator(trotter, device) for trotter in formulas if device]
        followed = sum(each.seconds(reservoir, feed, observables) for each in [*ideal, *noisy])
        return len(feed) * followed + (sum(map(scored.seconds, ideal)) if scored else 0.0)

    with progress.job(seconds, _SHORTER):
        return _errors(reservoir, feed, orders, dts, device, scored)


def _emulator(circuits: Compiler, device: Device | None) -> EmulatorEngine:
    return EmulatorEngine(circuits, None, 0, device, tiles=1 if device else None)


def _errors(
    reservoir: Reservoir,
    feed: Feed,
    orders: Sequence[Order],
    dts: Sequence[float],
    device: Device | None,
    scored: ClassificationProblem | None,
) -> pd.DataFrame:
    """The table of `trotter_study`, from its checked arguments."""
    inputs = feed.signals

    def run(circuits: Compiler, noisy: bool = False) -> np.ndarray:
        return _emulator(circuits, device if noisy else None).run(reservoir, inputs).values

    def error(values: np.ndarray) -> np.ndarray:
        return np.abs(values - exact.values).max(axis=(0, 2))

    if device:  # first, so that a chain that the device cannot hold is refused at once
        run(Trotter(1, reservoir.hold), noisy=True)
    exact, frames = ExactEngine().run(reservoir, inputs), []
    compressed: np.ndarray | float = np.nan
    if device and Compressed().carries(reservoir):
        compressed = error(run(Compressed(), noisy=True))
    closed = reservoir.is_chain and reservoir.traits <= {Trait.GROUND_STATE}
    with progress.task("formulas", len(orders) * len(dts)) as advance:
        for order in orders:
            constant = (
                commutator_bound(reservoir, order, np.abs(inputs).max(axis=(0, 1)))
                if closed
                else np.nan
            )
            coarser, coarser_dt = exact.values * np.nan, np.inf
            for dt in reversed(dts):
                trotter = Trotter(order, dt)
                values, gain = run(trotter), (coarser_dt / dt) ** order
                program = trotter.program(reservoir, inputs.shape[2])
                columns = {
                    "order": order,
                    "dt": dt,
                    "time": exact.times,
                    "two_qubit_gates": [
                        program.two_qubit_gates(trotter.n_blocks(reservoir, i))
                        for i in feed.read_at
                    ],
                    "error": error(values),
                    "bound": constant * exact.times * dt**order,
                    "richardson_error": error(values + (values - coarser) / (gain - 1)),
                }
                if device:
                    columns |= {
                        "device_error": error(run(trotter, True)),
                        "compressed_error": compressed,
                    }
                if scored:
                    columns["accuracy"] = scored.evaluate(_emulator(trotter, None)).score
                frames.append(pd.DataFrame(columns))
                coarser, coarser_dt = values, dt
                advance(1)
    return pd.concat(frames, ignore_index=True)


def followed_signals(data: SignalSet, task: TrotterStudy) -> list[np.ndarray]:
    """The starts of four signals, spread over the set, scaled to [−1, 1] and of one length."""
    spread = [scale(signal, None) for signal in data.signals[:: -(-len(data.signals) // 4)]]
    length = min(len(first_steps(signal, task.steps, task.usual_steps)) for signal in spread)
    return [first_steps(signal, length, length) for signal in spread]


def wants_accuracy(task: TrotterStudy, reservoir: Reservoir) -> bool:
    """Unless the task says, only where classifying with every formula is quick."""
    if task.accuracy is not None:
        return task.accuracy
    return reservoir.n_sites <= 10 and reservoir.is_closed and reservoir.is_free


def worst_over_time(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each order and dt."""
    return table.groupby(["order", "dt"], as_index=False).max().drop(columns="time")


def fitted_slopes(table: pd.DataFrame) -> dict[int, float | None]:
    """Of error against dt, over the three smallest steps whose error can be measured."""
    worst = worst_over_time(table)
    fitted = {int(o): worst[(worst.order == o) & (worst.error > _FLOOR)][:3] for o in worst.order}
    return {order: log_slope(rows["dt"], rows.error) for order, rows in fitted.items()}


def cheapest(table: pd.DataFrame, tolerance: float) -> Trotter | None:
    """The formula with the fewest two-qubit gates whose error never exceeds the tolerance."""
    worst = worst_over_time(table)
    good = worst[worst.error <= tolerance].sort_values(["two_qubit_gates", "error"])
    return None if good.empty else Trotter(int(good.order.iloc[0]), float(good["dt"].iloc[0]))


def best_on_device(table: pd.DataFrame) -> Trotter:
    """The formula for which Trotter error and device noise together are least."""
    best = worst_over_time(table).sort_values("device_error").iloc[0]
    return Trotter(int(best.order), float(best["dt"]))
