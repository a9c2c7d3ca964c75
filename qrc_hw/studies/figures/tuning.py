"""The figure of a search."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

from qrc_hw.studies.figures.canvas import BASELINE_STYLES, COLOURS, GREY, panels, with_legend_below
from qrc_hw.studies.figures.studies import draw_references

if TYPE_CHECKING:
    from qrc_hw.tasks.tune.result import Tuning

_STAGES = {"rough": ("trial, rough noise", GREY, 3), "rehearsal": ("finalist", COLOURS[1], 7)}


def draw_tuning(result: "Tuning") -> Figure:
    """The winner's score against QPU seconds, and that of every trial."""
    figure = _accuracies(result) if result.score == "accuracy" else _errors(result)
    by_cost = figure.axes[0]
    by_cost.set(xscale="log", xlabel="QPU seconds")
    by_cost.set_xticks(result.curve().qpu_seconds.round().unique())
    by_cost.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    return with_legend_below(figure)


def _errors(result: "Tuning") -> Figure:
    figure, ((by_cost, by_phase),) = panels(1, 2, (4.6, 3.8), sharey=True)
    curve = result.curve()
    by_cost.plot(curve.qpu_seconds, curve.nmse, "o-", color=COLOURS[0], label="best settings")
    for style, (name, nmse) in zip(BASELINE_STYLES, result.baselines.items(), strict=False):
        by_cost.axhline(
            nmse, color=GREY, linestyle=style, linewidth=0.9, label=result.baseline_names[name]
        )
    by_cost.set(yscale="log", ylabel="NMSE")
    has_phase = result.experiment.reservoir.is_driven_by_field
    for stage, (label, colour, size) in _STAGES.items():
        rows = result.table[result.table.stage == stage]
        drive = rows.kappa * rows.hold if has_phase else rows.hold
        by_phase.plot(drive, rows.nmse, ".", color=colour, ms=size, label=label)
    by_phase.set(xlabel="phase for an input of 1 (rad)" if has_phase else "hold ($1/J$)")
    figure.suptitle(f"validated on {result.n_signals:,} training steps", fontsize="medium")
    return figure


def _accuracies(result: "Tuning") -> Figure:
    figure, ((by_cost, by_span),) = panels(1, 2, (4.6, 3.8), sharey=True)
    curve = result.curve()
    reach = 100 * np.array([curve.accuracy - curve.low, curve.high - curve.accuracy])
    style = {"color": COLOURS[0], "marker": "o", "capsize": 3}
    by_cost.errorbar(curve.qpu_seconds, 100 * curve.accuracy, reach, label="best settings", **style)
    draw_references(by_cost, result.baselines)
    by_cost.set(ylabel="accuracy (%)")
    for stage, (label, colour, size) in _STAGES.items():
        rows = result.table[result.table.stage == stage]
        span = rows.stride * rows.lengths.map(max)
        by_span.plot(span, 100 * rows.accuracy, ".", color=colour, ms=size, label=label)
    by_span.set(xscale="log", xlabel="samples in a window")
    title = f"cross-validated on {result.n_signals} training signals, with 95% intervals"
    figure.suptitle(title, fontsize="medium")
    return figure
