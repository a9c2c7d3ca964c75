"""The figure of a scored experiment."""

import numpy as np
from matplotlib.figure import Figure

from qrc_hw.experiments.classification import Classification
from qrc_hw.studies.figures.canvas import COLOURS, GREY, literal, panels


def draw_classification(result: Classification) -> Figure:
    """Accuracies, and each engine's features against those without noise."""
    name = "noiseless" if result.controls else "exact"
    reference = (result.runs | result.controls).get(name)
    errors, methods = result.feature_errors(reference), result.methods()
    figure, axes = panels(1, 2 if errors else 1, (5.6, 1.4 + 0.3 * len(methods)))
    figure.suptitle(literal(result.problem.data.source), fontsize="medium", wrap=True)

    bars, means = axes[0, 0], np.array([accuracies.mean() for accuracies in methods.values()])
    reach = np.abs(np.transpose([result.interval(each) for each in methods.values()]) - means)
    colours = [*COLOURS[: len(methods) - len(result.baselines)], *[GREY] * len(result.baselines)]
    bars.barh(list(methods), 100 * means, xerr=100 * reach, color=colours, capsize=2)
    for row, mean in enumerate(means):
        bars.text(2, row, f"{100 * mean:.1f}", va="center", color="white" if mean > 0.15 else "k")
    bars.set(xlim=(0, 101), xlabel="test accuracy (%), with 95% intervals")
    bars.invert_yaxis()
    if reference is None or not errors:
        return figure

    ideal = reference.features[0].ravel()
    every = -(-len(ideal) // 20_000)
    for colour, (engine, error) in zip(COLOURS, errors.items(), strict=False):
        residual = result.runs[engine].features[0].ravel() - ideal
        label = f"{engine}: rms {error:.2g}"
        axes[0, 1].plot(ideal[::every], residual[::every], ".", ms=1, color=colour, label=label)
    axes[0, 1].axhline(0, color="black", linewidth=0.6)
    axes[0, 1].set(xlabel=f"{name} feature", ylabel=f"feature − {name}")
    axes[0, 1].legend(markerscale=8, fontsize="small")
    return figure
