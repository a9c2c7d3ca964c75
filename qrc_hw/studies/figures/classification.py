"""The figure of a scored experiment."""

import numpy as np
from matplotlib.figure import Figure

from qrc_hw.experiments.classification import Classification
from qrc_hw.learning.baselines import DESCRIPTIONS
from qrc_hw.studies.figures.canvas import COLOURS, GREY, literal, panels


def draw_classification(result: Classification) -> Figure:
    """Accuracies, and each engine's features against the exact ones."""
    errors = result.feature_errors()
    figure, axes = panels(1, 2 if errors else 1, (4.8, 3.4))
    figure.suptitle(literal(result.problem.data.source), fontsize="medium", wrap=True)

    bars = axes[0, 0]
    scores = {f"reservoir, {name}": run.accuracies for name, run in result.runs.items()}
    scores |= {DESCRIPTIONS[name]: values for name, values in result.baselines.items()}
    colours = [*COLOURS[: len(result.runs)], *[GREY] * len(result.baselines)]
    drawn = bars.barh(list(scores), [100 * s.mean() for s in scores.values()], color=colours)
    bars.bar_label(drawn, fmt="%.1f", label_type="center", color="white")
    for row, values in enumerate(scores.values()):
        bars.plot(100 * values, np.full(len(values), row), "k|", markersize=6, clip_on=False)
    bars.set(xlim=(0, 100), xlabel="test accuracy (%); a tick for each split")
    bars.invert_yaxis()
    if not errors:
        return figure

    exact = result.runs["exact"].features[0].ravel()
    every = -(-len(exact) // 20_000)
    for colour, (name, error) in zip(COLOURS, errors.items(), strict=False):
        residual = result.runs[name].features[0].ravel() - exact
        label = f"{name}: rms {error:.2g}"
        axes[0, 1].plot(exact[::every], residual[::every], ".", ms=1, color=colour, label=label)
    axes[0, 1].axhline(0, color="black", linewidth=0.6)
    axes[0, 1].set(xlabel="exact feature", ylabel="feature − exact")
    axes[0, 1].legend(markerscale=8, fontsize="small")
    return figure
