"""The figure of a classification or a regression."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from qrc_hw.experiments.regression import Regression
from qrc_hw.experiments.supervised import SupervisedResult
from qrc_hw.studies.figures.canvas import COLOURS, GREY, literal, panels


def draw_supervised(result: SupervisedResult) -> Figure:
    """Each method's score; then a regression's predictions, or else the errors of the features."""
    is_regression = isinstance(result, Regression)
    has_second = is_regression or (len(result.runs | result.controls) > 1)
    figure, axes = panels(1, 2 if has_second else 1, (5.6, 1.4 + 0.3 * len(result.methods())))
    figure.suptitle(literal(result.problem.data.source), fontsize="medium", wrap=True)
    if isinstance(result, Regression):
        _draw_scores(axes[0, 0], result, 1, ".3g")
        axes[0, 0].set(xlabel="rms test error, with 95% intervals")
        _draw_predictions(axes[0, 1], result)
        return figure
    _draw_scores(axes[0, 0], result, 100, ".1f")
    axes[0, 0].set(xlim=(0, 112), xticks=range(0, 101, 20))
    axes[0, 0].set(xlabel="test accuracy (%), with 95% intervals")
    if has_second:
        _draw_feature_errors(axes[0, 1], result)
    return figure


def _draw_scores(panel: Any, result: SupervisedResult, factor: float, style: str) -> None:
    methods = result.methods()
    scores = factor * np.array([scored.score for scored in methods.values()])
    reach = np.abs(factor * np.transpose([result.interval(s) for s in methods.values()]) - scores)
    colours = [*COLOURS[: len(methods) - len(result.baselines)], *[GREY] * len(result.baselines)]
    bars = panel.barh(list(methods), scores, xerr=reach, color=colours, capsize=2)
    panel.bar_label(bars, fmt=f"%{style}", padding=3, fontsize="small")
    panel.margins(x=0.15)
    panel.invert_yaxis()


def _draw_predictions(panel: Any, result: Regression) -> None:
    truth, predicted = result.problem.truth(), np.concatenate(result.main.predictions)
    every = -(-len(truth) // 5000)
    panel.plot(truth[::every], predicted[::every], ".", ms=3, alpha=0.5, color=COLOURS[0])
    ends = [truth.min(), truth.max()]
    panel.plot(ends, ends, color="black", linewidth=0.6)
    panel.set(xlabel="true value of a test signal", ylabel=f"predicted, {next(iter(result.runs))}")


def _draw_feature_errors(panel: Any, result: SupervisedResult) -> None:
    name = "noiseless" if result.controls else "exact"
    reference = (result.runs | result.controls)[name]
    every = -(-reference.features.size // 20_000)
    ideal = reference.features.ravel()[::every]
    errors = result.feature_errors(reference)
    for colour, (engine, error) in zip(COLOURS, errors.items(), strict=False):
        residual = result.runs[engine].features.ravel()[::every] - ideal
        panel.plot(ideal, residual, ".", ms=1, color=colour, label=f"{engine}: rms {error:.2g}")
    panel.axhline(0, color="black", linewidth=0.6)
    panel.set(xlabel=f"{name} feature", ylabel=f"feature − {name}")
    panel.legend(markerscale=8, fontsize="small")
