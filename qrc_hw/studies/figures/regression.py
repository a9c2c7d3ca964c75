"""The figure of a regression."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from qrc_hw.studies.figures.canvas import COLOURS
from qrc_hw.studies.figures.classification import with_score_bars

if TYPE_CHECKING:
    from qrc_hw.tasks.regress import Regression


def draw_regression(result: "Regression") -> Figure:
    """Each method's error, and the main engine's predictions against the truth."""
    figure, (bars, panel) = with_score_bars(result, 2, 1, ".3g")
    bars.set(xlabel="rms test error, with 95% intervals")
    truth, predicted = result.task.truth(), np.concatenate(result.main.predictions)
    every = -(-len(truth) // 5000)
    panel.plot(truth[::every], predicted[::every], ".", ms=3, alpha=0.5, color=COLOURS[0])
    ends = [truth.min(), truth.max()]
    panel.plot(ends, ends, color="black", linewidth=0.6)
    panel.set(xlabel="true value of a test signal", ylabel=f"predicted, {next(iter(result.runs))}")
    return figure
