"""The figures of a forecast and of a screened series."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from sklearn.decomposition import PCA

from qrc_hw.studies.figures.canvas import COLOURS, GREY, finished, literal, panels
from qrc_hw.studies.periodogram import lomb_scargle

if TYPE_CHECKING:
    from qrc_hw.tasks.forecast.result import ForecastResult
    from qrc_hw.tasks.screen import Screening

_SHOWN = 300


def draw_forecast(result: "ForecastResult") -> Figure:
    """The start of the test part with its predictions, and each method's error there."""
    figure, ((course,), (errors,)) = panels(2, 1, (8, 2.4), sharex=True)
    title = f"{literal(result.series.name)}, {result.ahead} step(s) ahead"
    if (alone := result.nmse_without_reservoir) is not None:
        title += f"\nwith raw samples, which have an NMSE of {alone:.2g} without the reservoir"
    figure.suptitle(title, fontsize="medium")
    after_gaps = np.flatnonzero(np.diff(result.steps[:_SHOWN]) > 1) + 1

    def shown(values: np.ndarray) -> np.ndarray:
        """With a NaN in each gap, so that no line is drawn across it."""
        return np.insert(values[:_SHOWN].astype(float), after_gaps, np.nan)

    steps, truth = shown(result.steps), shown(result.truth)
    course.plot(steps, truth, color="black", linewidth=0.8, label="truth")
    course.plot(
        steps,
        shown(result.predictions["reservoir"]),
        ".",
        color=COLOURS[0],
        ms=3,
        label="reservoir",
    )
    colours = {
        "persistence": GREY,
        "linear": COLOURS[1],
        "echo_state": COLOURS[4],
        "exact": COLOURS[2],
        "rehearsal": COLOURS[3],
        "reservoir": COLOURS[0],
    }
    for method, colour in colours.items():
        if method not in result.predictions:
            continue
        name = f"reservoir, {result.engine}" if method == "reservoir" else method.replace("_", " ")
        label = f"{name}: NMSE {result.nmse(method):.2g}"
        errors.plot(
            steps,
            shown(result.predictions[method]) - truth,
            color=colour,
            linewidth=0.8,
            label=label,
        )
    course.set_ylabel("value")
    errors.set(xlabel="step, at the start of the test part", ylabel="error")
    finished(figure)
    for panel in (course, errors):  # the curves fill them
        panel.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="x-small", frameon=False)
    return figure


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
    spectrum.axvline(
        peak, color=GREY, linestyle="--", linewidth=0.8, label=f"period {1 / peak:.4g}"
    )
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
        panel.set(xlabel="first principal component", ylabel="second")
    return finished(figure)
