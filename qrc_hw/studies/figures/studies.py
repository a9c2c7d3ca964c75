"""The figures of the studies."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qrc_hw.learning.evaluation.baselines import DESCRIPTIONS
from qrc_hw.studies.figures.canvas import BASELINE_STYLES, COLOURS, GREY, finished, panels
from qrc_hw.studies.trotter import fitted_slopes, worst_over_time

if TYPE_CHECKING:
    from qrc_hw.tasks.studies.capacity import Capacity


def draw_trotter(table: pd.DataFrame, references: Mapping[str, float]) -> Figure:
    """The figure of `qrc.trotter_study`'s table, with these accuracies as grey lines."""
    worst, slopes = worst_over_time(table), fitted_slopes(table)
    extras = [column for column in ("device_error", "accuracy") if column in table]
    shape = (2, 2) if len(extras) == 1 else (2, 3) if extras else (1, 3)
    figure, axes = panels(*shape)
    by_dt, by_time, by_gates, *others = axes.flat
    middle = np.sort(table.dt.unique())[table.dt.nunique() // 2]
    for colour, (order, rows) in zip(COLOURS, worst.groupby("order"), strict=False):
        slope, line = slopes[order], {"color": colour, "markersize": 4}
        label = f"order {order}" + (f": slope {slope:.2f}" if slope else "")
        by_dt.loglog(rows.dt, rows.error, "o-", label=label, **line)
        by_dt.loglog(rows.dt, rows.bound, ":", **line)
        course = table[(table.order == order) & (table.dt == middle)]
        by_time.semilogy(course.time, course.error, "-", course.time, course.bound, ":", **line)
        by_gates.loglog(rows.two_qubit_gates, rows.error, "o-", **line)
        both = rows.two_qubit_gates + rows.two_qubit_gates.shift(-1)
        by_gates.loglog(both, rows.richardson_error, "s--", fillstyle="none", **line)
        for panel, column in zip(others, extras, strict=False):
            panel.semilogx(
                rows.dt, rows[column] * (100 if column == "accuracy" else 1), "o-", **line
            )

    if table.bound.notna().any():
        by_dt.plot([], [], ":", color=GREY, label="commutator bound")
    by_gates.plot([], [], "s--", fillstyle="none", color=GREY, label="Richardson, both circuits")
    by_dt.set(xlabel="$dt$", ylabel="largest error")
    by_time.set(xlabel="time ($1/J$)", ylabel=f"error at $dt$ = {middle:g}")
    by_gates.set(xlabel="two-qubit gates", ylabel="largest error")
    for panel, column in zip(others, extras, strict=False):
        if column == "accuracy":
            draw_references(panel, references)
            panel.set(xlabel="$dt$", ylabel="test accuracy (%)")
        else:
            if worst.compressed_error.notna().any():  # not every model has such a circuit
                panel.axhline(worst.compressed_error.max(), color="black", label="compressed")
            panel.set(xlabel="$dt$", ylabel="largest error on the device", yscale="log")
    steps = np.sort(worst["dt"].unique())[::2]
    for panel in [by_dt, *others]:
        panel.set_xticks(steps, [f"{dt:.3g}" for dt in steps])
    for panel in others[len(extras) :]:
        panel.remove()
    return finished(figure)


def draw_shots(
    table: pd.DataFrame, slopes: Mapping[str, float | None], baselines: Mapping[str, float]
) -> Figure:
    """The figure of `qrc.shots_study`'s table: error and accuracy against shots and time."""
    figure, ((errors, by_shots, by_seconds),) = panels(1, 3)
    for colour, (name, rows) in zip(COLOURS, table.groupby("protocol", sort=False), strict=False):
        line, slope = {"color": colour, "markersize": 4}, slopes[name]
        label = name + (f": slope {slope:.2f}" if slope else "")
        errors.loglog(rows.shots, rows.feature_error, "o-", label=label, **line)
        for panel, cost in ((by_shots, rows.shots), (by_seconds, rows.qpu_seconds)):
            panel.semilogx(cost, 100 * rows.accuracy, "o-", **line)
            panel.axhline(100 * rows.exact_accuracy.iloc[0], color=colour, linewidth=0.7)
    by_seconds.plot([], [], color=GREY, linewidth=0.7, label="exact engine")
    draw_references(by_shots, baselines)
    errors.set(xlabel="shots per circuit", ylabel="rms sampling error of a feature")
    by_shots.set(xlabel="shots per circuit", ylabel="test accuracy (%)")
    by_seconds.set(xlabel="QPU time (s)", ylabel="test accuracy (%)")
    return finished(figure)


def draw_noise(table: pd.DataFrame, baselines: Mapping[str, float]) -> Figure:
    """The figure of `qrc.noise_study`'s table, with a panel for each source of noise."""
    titles = {
        "gates": "gate errors",
        "relaxation": "$1/T_1$ and $1/T_2$",
        "readout": "readout errors",
    }
    figure, axes = panels(2, table.source.nunique(), (3.6, 2.4), sharex=True, sharey="row")
    for (top, bottom), (source, rows) in zip(
        axes.T, table.groupby("source", sort=False), strict=True
    ):
        for colour, (mitigation, run) in zip(COLOURS, rows.groupby("mitigation"), strict=False):
            line = {"color": colour, "markersize": 4}
            label = "raw" if mitigation == "none" else "mitigated"
            top.semilogx(run.scale, 100 * run.accuracy, "o-", **line)
            bottom.loglog(run.scale, run.feature_error, "o-", label=label, **line)
        draw_references(top, {"exact": rows.exact_accuracy.iloc[0], **baselines})
        bottom.set_xlabel(f"factor on {titles[source]}")
    axes[0, 0].set_ylabel("test accuracy (%)")
    axes[1, 0].set_ylabel("rms feature error")
    finished(figure)
    for panel in axes[:, 1:].flat:
        panel.get_legend().remove()
    return figure


def draw_references(panel: Any, accuracies: Mapping[str, float]) -> None:
    """A grey line for each baseline, and for "exact"."""
    styles = {"exact": "-", **dict(zip(DESCRIPTIONS, BASELINE_STYLES, strict=True))}
    for name, accuracy in accuracies.items():
        label = DESCRIPTIONS.get(name, "exact engine")
        panel.axhline(
            100 * accuracy, color=GREY, linestyle=styles[name], linewidth=0.9, label=label
        )


_FLOOR = 1e-10  # of a distance; below it lies the solver's own error


def draw_capacity(result: "Capacity") -> Figure:
    """Linear memory by delay, capacity by degree, and the distance between two initial states."""
    figure, ((memory, total, forgetting),) = panels(1, 3, (3.9, 3.2))
    delays, degrees = result.by_delay(), result.by_degree()
    names = ["exact" if np.isinf(shots) else f"{shots:,.0f}" for shots in degrees.index]
    shades = colormaps["viridis"](np.linspace(0.85, 0, len(names)))
    for name, shade, row in zip(names, shades, delays.to_numpy(), strict=True):
        label = name if name == "exact" else f"{name} shots"
        memory.plot(delays.columns, row, ".-", color=shade, label=label)
    memory.set(xlabel="delay", ylabel="linear memory", ylim=(-0.02, 1.02))
    memory.xaxis.set_major_locator(MaxNLocator(integer=True))

    below = degrees.cumsum(axis=1) - degrees
    for index, degree in enumerate(degrees):
        colour = COLOURS[index % len(COLOURS)]
        total.bar(
            names, degrees[degree], bottom=below[degree], color=colour, label=f"degree {degree}"
        )
    total.axhline(
        result.independent_readings, color=GREY, linestyle="--", label="independent readings"
    )
    headroom = 1.25 + 0.15 * len(degrees.columns)  # for the legend
    total.set(
        xlabel="shots", ylabel="capacity", ylim=(0, headroom * max(1, result.independent_readings))
    )

    steps = np.arange(1, len(result.forgetting) + 1)
    forgetting.semilogy(steps, result.forgetting.clip(min=_FLOOR), color=COLOURS[0])
    forgetting.set(xlabel="step", ylabel="distance between two starts")
    return finished(figure)
