"""The figures of a classification and of a regression."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from qrc_hw.studies.figures.canvas import COLOURS, GREY, literal, panels

if TYPE_CHECKING:
    from qrc_hw.tasks.classify import Classification
    from qrc_hw.tasks.regress import Regression
    from qrc_hw.tasks.supervised.result import SupervisedResult


def _with_score_bars(
    result: "SupervisedResult", n_panels: int, factor: float, style: str
) -> tuple[Figure, Any]:
    """A figure and its row of panels. The first has each method's score, times `factor`."""
    methods = result.methods()
    figure, (axes,) = panels(1, n_panels, (5.6, 1.4 + 0.3 * len(methods)))
    figure.suptitle(literal(result.task.data.source), fontsize="medium", wrap=True)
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


def draw_classification(result: "Classification") -> Figure:
    """Accuracies, and each engine's features against those without noise."""
    others = list(result.runs | result.controls)[1:]
    reference = next((name for name in ("noiseless", "exact") if name in others), None)
    figure, axes = _with_score_bars(result, 2 if reference else 1, 100, ".1f")
    axes[0].set(xlim=(0, 112), xticks=range(0, 101, 20))
    axes[0].set(xlabel="test accuracy (%), with 95% intervals")
    if reference:
        _draw_feature_errors(axes[1], result, reference)
    return figure


def _draw_feature_errors(panel: Any, result: "Classification", name: str) -> None:
    reference = (result.runs | result.controls)[name]
    every = -(-reference.features.size // 20_000)
    ideal = reference.features.ravel()[::every]
    errors = result.feature_errors(reference)
    for colour, (engine, error) in zip(COLOURS, errors.items(), strict=False):
        residual = result.runs[engine].features.ravel()[::every] - ideal
        panel.plot(ideal, residual, ".", ms=1, color=colour, label=f"{engine}: rms {error:.2g}")
    panel.axhline(0, color="black", linewidth=0.6)
    panel.set(xlabel=f"{name} feature", ylabel=f"feature − {name}")
    above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1)}  # where it covers no point
    panel.legend(markerscale=8, fontsize="small", frameon=False, **above)


def draw_regression(result: "Regression") -> Figure:
    """Each method's error, and the main engine's predictions against the truth."""
    figure, (bars, panel) = _with_score_bars(result, 2, 1, ".3g")
    bars.set(xlabel="rms test error, with 95% intervals")
    truth, predicted = result.task.truth(), np.concatenate(result.main.predictions)
    every = -(-len(truth) // 5000)
    panel.plot(truth[::every], predicted[::every], ".", ms=3, alpha=0.5, color=COLOURS[0])
    ends = [truth.min(), truth.max()]
    panel.plot(ends, ends, color="black", linewidth=0.6)
    panel.set(xlabel="true value of a test signal", ylabel=f"predicted, {next(iter(result.runs))}")
    return figure
