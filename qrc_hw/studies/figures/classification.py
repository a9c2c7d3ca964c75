"""The figure of a classification."""

from typing import Any

from matplotlib.figure import Figure

from qrc_hw.studies.figures.canvas import COLOURS
from qrc_hw.studies.figures.supervised import with_score_bars
from qrc_hw.workflow.classification import Classification


def draw_classification(result: Classification) -> Figure:
    """Accuracies, and each engine's features against those without noise."""
    others = list(result.runs | result.controls)[1:]
    reference = next((name for name in ("noiseless", "exact") if name in others), None)
    figure, axes = with_score_bars(result, 2 if reference else 1, 100, ".1f")
    axes[0].set(xlim=(0, 112), xticks=range(0, 101, 20))
    axes[0].set(xlabel="test accuracy (%), with 95% intervals")
    if reference:
        _draw_feature_errors(axes[1], result, reference)
    return figure


def _draw_feature_errors(panel: Any, result: Classification, name: str) -> None:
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
