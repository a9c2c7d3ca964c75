"""The figures of the studies."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from qrc_hw.circuits.fitted import Fitted
from qrc_hw.learning.evaluation.baselines import DESCRIPTIONS
from qrc_hw.studies.figures.canvas import (
    BASELINE_STYLES,
    COLOURS,
    GREY,
    lettered,
    literal,
    panels,
    with_legend_below,
)
from qrc_hw.studies.trotter import fitted_slopes, worst_over_time

# The start of each one's column, its number of circuits, its style and its label.
_MULTI_PRODUCTS = (
    ("richardson", 2, "s--", "Richardson, both circuits"),
    ("multi_product", 3, "^-.", "three products, all circuits"),
)
_ACCURACY = "test accuracy (%), 95% interval"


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
        for name, n_products, style, _ in _MULTI_PRODUCTS:
            gates = rows.two_qubit_gates[::-1].rolling(n_products).sum()[::-1]
            hollow = {"color": colour, "ms": 4, "linewidth": 0.8, "fillstyle": "none"}
            at["gates"].loglog(gates, rows[f"{name}_error"], style, **hollow)
    if not (rows := worst_over_time(table, Fitted.kind)).empty:
        at["dt"].plot([], [], "o-", color=COLOURS[3], ms=4, label="fitted")
        _draw_formulas(at, rows, table[table.span == _middle(table.span)], COLOURS[3])
    _label_trotter_panels(at, table, references)
    for panel in axes.flat[len(wanted) :]:
        panel.remove()
    return with_legend_below(lettered(figure))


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
    if "accuracy" in at:
        at["accuracy"].semilogx(worst.two_qubit_gates, 100 * worst.accuracy, "o-", **line)


def _label_trotter_panels(
    at: Mapping[str, Any], table: pd.DataFrame, references: Mapping[str, float]
) -> None:
    at["dt"].plot([], [], "+", color="black", mew=0.7, label="estimate")
    if table.bound.notna().any():
        at["dt"].plot([], [], ":", color=GREY, label="commutator bound")
    for name, _, style, label in _MULTI_PRODUCTS:
        if table[f"{name}_error"].notna().any():
            at["gates"].plot([], [], style, fillstyle="none", color=GREY, ms=4, label=label)
    steps = np.sort(table.dt.dropna().unique())[::2]
    at["dt"].set_xticks(steps, [f"{dt:.3g}" for dt in steps])
    at["dt"].set(xlabel="$dt$ ($1/J$)", ylabel="largest error")
    shown = f"$dt$ = {_middle(table.dt):.3g}"
    shown += f", span {_middle(table.span):g}" if "span" in table else ""
    at["time"].set(xlabel=f"time ($1/J$); {shown}", ylabel="largest error")
    at["gates"].set(xlabel="two-qubit gates", ylabel="largest error, ideal gates")
    if "device" in at:
        if table.saturated.any():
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
    figure, ((errors, by_shots, by_seconds),) = panels(1, 3, (3.6, 3.6))
    for colour, (name, rows) in zip(COLOURS, table.groupby("protocol", sort=False), strict=False):
        label = literal(name) + (f": slope {slopes[name]:.2f}" if slopes[name] else "")
        errors.loglog(rows.shots, rows.feature_error, "o-", color=colour, ms=4, label=label)
        for panel, cost in ((by_shots, rows.shots), (by_seconds, rows.qpu_seconds)):
            _draw_accuracies(panel, cost, rows, colour)
            if not np.isnan(exact := 100 * rows.exact_accuracy.iloc[0]):
                panel.axhline(
                    exact, color=colour, linewidth=0.7, label=f"{literal(name)}, exact engine"
                )
    draw_references(by_shots, baselines)
    errors.set(xlabel="shots per circuit", ylabel="rms sampling error of a feature")
    by_shots.set(xlabel="shots per circuit", ylabel=_ACCURACY)
    by_seconds.set(xlabel="QPU time (s)", ylabel=_ACCURACY)
    return with_legend_below(lettered(figure))


def draw_noise(table: pd.DataFrame, baselines: Mapping[str, float]) -> Figure:
    """The figure of `qrc.noise_study`'s table, with a panel for each source of noise."""
    titles = {
        "gates": "gate errors",
        "relaxation": "$1/T_1$ and $1/T_2$",
        "readout": "readout errors",
    }
    n_sources = table.source.nunique()
    size = max(3.6, 6 / n_sources), 3.0  # one source alone still leaves room for the legend
    figure, axes = panels(2, n_sources, size, sharex=True, sharey="row")
    for (top, bottom), (source, rows) in zip(
        axes.T, table.groupby("source", sort=False), strict=True
    ):
        for mitigation, label, colour, shift in (
            ("auto", "mitigated", COLOURS[0], 0.98),  # side by side, so that both intervals show
            ("none", "raw", COLOURS[1], 1.02),
        ):
            own = rows[rows.mitigation == mitigation]
            _draw_accuracies(top, shift * own.scale, own, colour)
            bottom.semilogx(own.scale, own.feature_error, "o-", color=colour, ms=4, label=label)
        draw_references(top, {"exact": rows.exact_accuracy.iloc[0], **baselines})
        scales = rows.scale.unique()
        bottom.set_xticks(scales, [f"{scale:g}" for scale in scales])
        bottom.set_xlabel(f"factor on {titles[source]}")
    axes[0, 0].set_ylabel(_ACCURACY)
    axes[1, 0].set(ylabel="rms feature error", ylim=(0, None))
    return with_legend_below(lettered(figure), max(2, n_sources + 1))


def _draw_accuracies(panel: Any, x: pd.Series, rows: pd.DataFrame, colour: str) -> None:
    """The accuracies of a study's rows, with their intervals, against a logarithmic x."""
    reach = 100 * np.array([rows.accuracy - rows.accuracy_low, rows.accuracy_high - rows.accuracy])
    panel.errorbar(x, 100 * rows.accuracy, reach, fmt="o-", color=colour, ms=4, elinewidth=0.8)
    panel.set_xscale("log")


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
