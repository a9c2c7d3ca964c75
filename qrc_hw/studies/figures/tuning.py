"""The figure of a search."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

from qrc_hw.experiments.tuning import Tuning
from qrc_hw.studies.figures.canvas import COLOURS, GREY, panels
from qrc_hw.studies.figures.studies import draw_references


def draw_tuning(result: Tuning) -> Figure:
    """The winner's accuracy against QPU seconds, and every trial's against its window's span."""
    figure, ((by_cost, by_span),) = panels(1, 2, (4.6, 3.8), sharey=True)
    curve = result.curve()
    reach = 100 * np.array([curve.accuracy - curve.low, curve.high - curve.accuracy])
    style = {"color": COLOURS[0], "marker": "o", "capsize": 3}
    by_cost.errorbar(curve.qpu_seconds, 100 * curve.accuracy, reach, label="best settings", **style)
    draw_references(by_cost, result.baselines)
    by_cost.set(xscale="log", xlabel="QPU seconds", ylabel="accuracy (%)")
    by_cost.set_xticks(curve.qpu_seconds.round().unique())
    by_cost.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())

    stages = {"rough": ("trial, rough noise", GREY, 3), "rehearsal": ("finalist", COLOURS[1], 7)}
    for stage, (label, colour, size) in stages.items():
        rows = result.table[result.table.stage == stage]
        span = rows.stride * rows.lengths.map(max)
        by_span.plot(span, 100 * rows.accuracy, ".", color=colour, ms=size, label=label)
    by_span.set(xscale="log", xlabel="samples in a window")
    title = f"cross-validated on {result.n_signals} training signals, with 95% intervals"
    figure.suptitle(title, fontsize="medium")
    figure.legend(loc="outside lower center", ncols=4, fontsize="x-small", frameon=False)
    return figure
