"""The figure of a screened series."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from sklearn.decomposition import PCA

from qrc_hw.studies.figures.canvas import (
    COLOURS,
    GREY,
    lettered,
    literal,
    panels,
)
from qrc_hw.studies.periodogram import lomb_scargle

if TYPE_CHECKING:
    from qrc_hw.tasks.screen import Screening

_SHOWN = 300


def draw_screening(result: "Screening") -> Figure:
    """A stretch of the series, its periodogram, and its place among each null's surrogates."""
    figure, ((curve, spectrum), clouds) = panels(2, 2, (4.4, 3))
    series, x = result.series, result.series.one_channel()
    figure.suptitle(literal(series.name), fontsize="medium")
    filled = np.convolve(series.present, np.ones(min(_SHOWN, len(x))), "valid")
    shown = np.arange(len(x))[filled.argmax() :][:_SHOWN]
    curve.plot(
        shown * series.cadence, x[shown], ".-", color=COLOURS[0], markersize=2, linewidth=0.6
    )
    curve.set(xlabel="time from the first sample", ylabel="value")
    frequencies, power = lomb_scargle(series)
    peak = frequencies[power.argmax()]
    spectrum.semilogy(frequencies, power, color=COLOURS[0], linewidth=0.5)
    spectrum.axvline(peak, color=GREY, linestyle="--", linewidth=0.8)
    spectrum.set_title(f"peak at a period of {1 / peak:.4g}", loc="right", fontsize="small")
    spectrum.set(xlabel="frequency", ylabel="Lomb–Scargle power")

    for panel, (null, features) in zip(clouds, result.features.items(), strict=False):
        scaled = (features - features[1:].mean(axis=0)) / features[1:].std(axis=0).clip(min=1e-12)
        points = PCA(2).fit(scaled[1:]).transform(scaled)
        name = "Fourier" if null == "ft" else "IAAFT"
        panel.plot(*points[1:].T, ".", color=GREY)
        panel.add_patch(Ellipse((0, 0), *4 * points[1:].std(axis=0), fill=False, color=GREY))
        panel.plot(*points[0], "*", color=COLOURS[1], markersize=13)
        title = f"★ among {name} surrogates (2σ): p = {result.scores[f'p_{null}']:.2g}"
        panel.set_title(title, loc="right", fontsize="small")
        panel.set(xlabel="first principal component", ylabel="second principal component")
    return lettered(figure)
