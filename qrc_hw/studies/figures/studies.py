"""The figures of the studies."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from qrc_hw.circuits.fitted import Fitted
from qrc_hw.learning.evaluation.baselines import DESCRIPTIONS
from qrc_hw.studies.figures.canvas import BASELINE_STYLES, COLOURS, GREY, finished, panels
from qrc_hw.studies.trotter import fitted_slopes, worst_over_time


def draw_trotter(table: pd.DataFrame, references: Mapping[str, float]) -> Figure:
    """The figure of `qrc.trotter_study`'s table, with these accuracies as grey lines."""
    wanted = ["dt", "time", "gates"]
    if "device_error" in table:
        wanted.append("device")
    if table.n_sites.nunique() > 1:
        wanted.append("size")
    if "accuracy" in table:
        wanted.append("accuracy")
    figure, axes = panels(*{3: (1, 3), 4: (2, 2)}.get(len(wanted), (2, 3)), size=(3.7, 3.1))
    at, slopes = dict(zip(wanted, axes.flat, strict=False)), fitted_slopes(table)
    for colour, (order, rows) in zip(
        COLOURS, worst_over_time(table).groupby("order"), strict=False
    ):
        slope = f": slope {slopes[order]:.2f}" if slopes[order] else ""
        at["dt"].loglog(
            rows.dt, rows.error, "o-", color=colour, ms=4, label=f"order {order}{slope}"
        )
        at["dt"].loglog(rows.dt, rows.bound, ":", color=colour)
        at["dt"].loglog(rows.dt, rows.estimate, "+", color="black", ms=7, mew=0.7)
        middle = table[(table.order == order) & (table.dt == _middle(table.dt))]
        _draw_formulas(at, rows, middle, colour)
        for name, n_products, style in (("richardson", 2, "s--"), ("multi_product", 3, "^-.")):
            gates = rows.two_qubit_gates[::-1].rolling(n_products).sum()[::-1]
            hollow = {"color": colour, "ms": 4, "linewidth": 0.8, "fillstyle": "none"}
            at["gates"].loglog(gates, rows[f"{name}_error"], style, **hollow)
        if "accuracy" in at:
            at["accuracy"].semilogx(rows.two_qubit_gates, 100 * rows.accuracy, "o-", c=colour, ms=4)
    if not (rows := worst_over_time(table, Fitted.kind)).empty:
        at["dt"].plot([], [], "o-", color=COLOURS[3], ms=4, label="fitted")
        _draw_formulas(at, rows, table[table.span == _middle(table.span)], COLOURS[3])
        if "accuracy" in at:
            at["accuracy"].semilogx(
                rows.two_qubit_gates, 100 * rows.accuracy, "o-", c=COLOURS[3], ms=4
            )
    _label_trotter_panels(at, table, references)
    for panel in axes.flat[len(wanted) :]:
        panel.remove()
    finished(figure)
    # One legend below all panels, where it covers no curve.
    entries: dict[str, Any] = {}
    for panel in figure.axes:
        handles, labels = panel.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
        if legend := panel.get_legend():
            legend.remove()
    handles, labels = list(entries.values()), list(entries)
    figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return figure


def _middle(column: pd.Series) -> float:
    """The middle one of its distinct values."""
    return np.sort(column.dropna().unique())[column.nunique() // 2]


def _draw_formulas(
    at: Mapping[str, Any], worst: pd.DataFrame, one: pd.DataFrame, colour: str
) -> None:
    """The `worst` rows of some formulas against their gates, and `one` against time and size."""
    line, own = {"color": colour, "markersize": 4}, one[one.n_sites == one.n_sites.iloc[0]]
    at["time"].semilogy(own.time, own.error, "-", own.time, own.bound, ":", **line)
    at["gates"].loglog(worst.two_qubit_gates, worst.error, "o-", **line)
    if "device" in at:
        lost = worst[worst.saturated.astype(bool)]
        at["device"].loglog(worst.two_qubit_gates, worst.device_error, "o-", **line)
        at["device"].loglog(lost.two_qubit_gates, lost.device_error, "o", mfc="white", **line)
    if "size" in at:
        sizes = one.groupby("n_sites").error.max()
        at["size"].loglog(sizes.index, sizes, "o-", **line)


def _label_trotter_panels(
    at: Mapping[str, Any], table: pd.DataFrame, references: Mapping[str, float]
) -> None:
    keys = at["gates"]
    at["dt"].plot([], [], "+", color="black", mew=0.7, label="estimate")
    if table.bound.notna().any():
        at["dt"].plot([], [], ":", color=GREY, label="commutator bound")
    keys.plot([], [], "s--", fillstyle="none", color=GREY, ms=4, label="Richardson, both circuits")
    keys.plot(
        [], [], "^-.", fillstyle="none", color=GREY, ms=4, label="three products, all circuits"
    )
    steps = np.sort(table.dt.dropna().unique())[::2]
    at["dt"].set_xticks(steps, [f"{dt:.3g}" for dt in steps])
    at["dt"].set(xlabel="$dt$", ylabel="largest error")
    shown = f"$dt$ = {_middle(table.dt):.3g}"
    shown += f", span {_middle(table.span):g}" if "span" in table else ""
    at["time"].set(xlabel=f"time ($1/J$); {shown}", ylabel="largest error")
    at["gates"].set(xlabel="two-qubit gates", ylabel="largest error, ideal gates")
    if "device" in at:
        at["device"].plot([], [], "o", mfc="white", color=GREY, ms=4, label="saturated")
        if table.compressed_error.notna().any():  # not every model has such a circuit
            at["device"].axhline(table.compressed_error.max(), color="black", label="compressed")
        at["device"].set(xlabel="two-qubit gates", ylabel="largest error on the device")
    if "size" in at:
        sizes = np.sort(table.n_sites.unique())
        at["size"].set_xticks(sizes, map(str, sizes))
        at["size"].set(xlabel=f"sites; {shown}", ylabel="largest error")
    if "accuracy" in at:
        draw_references(at["accuracy"], references)
        at["accuracy"].set(xlabel="two-qubit gates", ylabel="test accuracy (%)")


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
        if np.isnan(accuracy):  # the exact engine could not hold the model
            continue
        label = DESCRIPTIONS.get(name, "exact engine")
        panel.axhline(
            100 * accuracy, color=GREY, linestyle=styles[name], linewidth=0.9, label=label
        )


_FLOOR = 1e-10  # of a distance; below it lies the solver's own error
