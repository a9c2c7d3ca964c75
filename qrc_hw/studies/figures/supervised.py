"""What the figures of a classification and of a regression share."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from qrc_hw.studies.figures.canvas import COLOURS, GREY, literal, panels
from qrc_hw.workflow.supervised import SupervisedResult


def with_score_bars(
    result: SupervisedResult, n_panels: int, factor: float, style: str
) -> tuple[Figure, Any]:
    """A figure and its row of panels. The first has each method's score, times `factor`."""
    methods = result.methods()
    figure, (axes,) = panels(1, n_panels, (5.6, 1.4 + 0.3 * len(methods)))
    figure.suptitle(literal(result.problem.data.source), fontsize="medium", wrap=True)
    scores = factor * np.array([scored.score for scored in methods.values()])
    intervals = list(map(result.interval, methods.values()))
    ends = [
        each or (scored.score,) * 2
        for each, scored in zip(intervals, methods.values(), strict=True)
    ]
    reach = np.abs(factor * np.transpose(ends) - scores)
    colours = [*COLOURS[: len(methods) - len(result.baselines)], *[GREY] * len(result.baselines)]
    bars = axes[0].barh(list(methods), scores, xerr=reach, color=colours, capsize=2)
    labels = [
        f"{score:{style}}{'' if interval else ', interval withheld'}"
        for score, interval in zip(scores, intervals, strict=True)
    ]
    axes[0].bar_label(bars, labels, padding=3, fontsize="small")
    axes[0].margins(x=0.15)
    axes[0].invert_yaxis()
    return figure, axes
