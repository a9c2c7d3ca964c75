"""The figures of a forecast."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from qrc_hw.datasets.containers import Series
from qrc_hw.studies.figures.canvas import (
    COLOURS,
    GREY,
    lettered,
    literal,
    panels,
    with_legend_below,
)

if TYPE_CHECKING:
    from qrc_hw.tasks.forecast.future import Future
    from qrc_hw.tasks.forecast.path_scores import PathScores
    from qrc_hw.tasks.forecast.result import ForecastResult

_SHOWN = 300
_MOST_TARGETS = 3
_FEWEST_PAST, _MOST_FUTURE, _ORBIT_STEPS = 100, 2000, 2000
_COLOURS = {
    "persistence": GREY,
    "linear": COLOURS[1],
    "echo_state": COLOURS[4],
    "next_generation": COLOURS[5],
    "exact": COLOURS[2],
    "rehearsal": COLOURS[3],
    "reservoir": COLOURS[0],
}


def draw_forecast(result: "ForecastResult") -> Figure:
    """The figure of a forecast's result."""
    return _draw_paths(result) if result.paths else _draw_lead(result)


def _draw_lead(result: "ForecastResult") -> Figure:
    """The start of the test part with its predictions, and each method's error there."""
    figure, ((course,), (errors,)) = panels(2, 1, (8, 2.4), sharex=True)
    title = f"{literal(result.series.name)}, {result.ahead} step(s) ahead"
    if (alone := result.nmse_without_reservoir) is not None:
        title += f"\nwith raw samples, which have an NMSE of {alone:.2g} without the reservoir"
    figure.suptitle(title, fontsize="medium")
    steps = result.steps[:_SHOWN]
    spanned = np.union1d(steps, steps[:-1] + 1)

    def shown(values: np.ndarray) -> np.ndarray:
        """With a NaN in each gap, so that no line is drawn across it."""
        return pd.Series(values[:_SHOWN], steps).reindex(spanned).to_numpy()

    times, truth = _on_an_axis(result.series.times(spanned)), shown(result.truth)
    course.plot(times, truth, color="black", linewidth=0.8, label="truth")
    ours = shown(result.predictions["reservoir"])
    course.plot(times, ours, ".", color=COLOURS[0], ms=3, label="reservoir")
    for method, colour in _COLOURS.items():
        if method in result.predictions:
            label = f"{_name(method, result.engine)}: NMSE {result.nmse(method):.2g}"
            misses = shown(result.predictions[method]) - truth
            errors.plot(times, misses, color=colour, linewidth=0.8, label=label)
    course.set_ylabel("value")
    errors.set_ylabel("error")
    _label_times(errors, times, ", at the start of the test part")
    return _with_legends_beside(figure, [course, errors])


def draw_future(series: Series, targets: list[int], future: "Future") -> Figure:
    """The end of a series, and its forecast with the intervals."""
    figure, axes = panels(min(len(targets), _MOST_TARGETS), 1, (8, 2.2), sharex=True)
    figure.suptitle(literal(series.name), fontsize="medium")
    _draw_courses(list(axes[:, 0]), series, targets, future)
    return _with_legends_beside(figure, [axes[0, 0]])


def _draw_paths(result: "ForecastResult") -> Figure:
    """The forecast, its errors against the horizon, and a free run's attractor beside the true."""
    assert result.paths is not None
    series, targets, future = result.series, result.roles.targets, result.future
    n_courses = min(len(targets), _MOST_TARGETS) if future else 0
    orbit = result.free_run(_ORBIT_STEPS)
    last_row = ["errors"] if orbit is None else ["errors", "true", "free"]
    mosaic = [*([f"course {n}"] * len(last_row) for n in range(n_courses)), last_row]
    heights = [*[2.4 if n_courses == 1 else 1.4] * n_courses, 3.2]
    figure = Figure((10, sum(heights)), dpi=160, layout="constrained")
    axes = figure.subplot_mosaic(mosaic, height_ratios=heights)  # type: ignore[arg-type]
    for panel in axes.values():
        panel.spines[["top", "right"]].set_visible(False)
    title = f"{literal(series.name)}, {result.strategy.replace('_', ' ')}"
    figure.suptitle(
        title + (", with raw samples" if result.uses_raw_samples else ""), fontsize="medium"
    )
    courses = [axes[f"course {n}"] for n in range(n_courses)]
    if future:
        _draw_courses(courses, series, targets, future)
    _draw_errors(axes["errors"], result.paths, result.engine)
    if orbit is not None:
        _draw_attractors(axes["true"], axes["free"], series, targets, orbit)
    return with_legend_below(lettered(figure), 5)


def _draw_courses(axes: list[Axes], series: Series, targets: list[int], future: "Future") -> None:
    n_samples, n_future = len(series.values), min(len(future.values), _MOST_FUTURE)
    past = np.arange(max(0, n_samples - max(_FEWEST_PAST, min(3 * n_future, _SHOWN))), n_samples)
    times, n_band = _on_an_axis(future.times[:n_future]), min(len(future.half_widths), n_future)
    band = f"{100 * future.coverage:g}% interval"
    for index, (panel, target) in enumerate(zip(axes, targets, strict=False)):
        seen, ours = series.values[past, target], future.values[:n_future, index]
        panel.plot(
            _on_an_axis(series.times(past)), seen, color="black", linewidth=0.8, label="series"
        )
        marker = "." if n_future < 30 else ""
        panel.plot(times, ours, marker=marker, color=COLOURS[0], linewidth=1, label="forecast")
        if n_band:
            ends = future.lower[:n_band, index], future.upper[:n_band, index]
            panel.fill_between(times[:n_band], *ends, color=COLOURS[0], alpha=0.2, label=band)
        panel.set_ylabel(literal(future.channels[index]))
        panel.tick_params(labelbottom=panel is axes[-1])
    _label_times(axes[-1], times)


def _draw_errors(panel: Axes, paths: "PathScores", engine: str) -> None:
    leads = 1 + np.arange(paths.horizon)
    for method, colour in _COLOURS.items():
        if method in paths.paths:
            panel.plot(
                leads * (paths.lyapunov_per_step or 1),
                paths.errors(method),
                color=colour,
                marker="." if paths.horizon < 30 else "",
                linewidth=1.6 if method == "reservoir" else 1,
                label=_name(method, engine),
            )
    unit = "Lyapunov times" if paths.lyapunov_per_step else "steps"
    panel.set(
        yscale="log", xlabel=f"{unit} ahead", ylabel=f"NMSE from {len(paths.starts):,} starts"
    )
    if not paths.lyapunov_per_step:
        panel.locator_params(axis="x", integer=True, min_n_ticks=1)


def _draw_attractors(
    true: Axes, free: Axes, series: Series, targets: list[int], orbit: np.ndarray
) -> None:
    """The first target against the last or, if there is one, against its own past."""
    seen = series.values[-_ORBIT_STEPS:, targets]
    names = [
        literal(series.channels[t] if series.channels else f"channel {t + 1}") for t in targets
    ]
    delay = 0 if len(targets) > 1 else _delay(seen[:, 0])
    if delay:
        name = names[0] if series.channels else "value"
        names = [f"{name}, {delay} step(s) earlier", name]
    is_smooth = np.nanstd(np.diff(seen[:, 0])) < 0.5 * np.nanstd(seen[:, 0])
    style = {"linewidth": 0.3} if is_smooth else {"linestyle": "", "marker": ".", "ms": 1}
    free.sharex(true)
    free.sharey(true)
    for panel, points, colour in ((true, seen, "black"), (free, orbit, COLOURS[0])):
        panel.plot(points[: len(points) - delay, 0], points[delay:, -1], color=colour, **style)
        panel.set(xlabel=names[0], ylabel=names[-1])
    true.set_title("the series", fontsize="medium")
    free.set_title(f"{len(orbit):,} free steps", fontsize="medium")


def _delay(values: np.ndarray) -> int:
    """The first delay at which a series has lost half of its correlation, up to 50 steps."""
    column, delays = pd.Series(values), range(1, max(2, min(50, len(values) // 4)))
    return next((delay for delay in delays if column.autocorr(delay) < 0.5), delays[-1])


def _on_an_axis(times: pd.Index) -> pd.Index:
    """Times as Matplotlib can draw them: durations in seconds."""
    is_duration = isinstance(times, pd.TimedeltaIndex)
    return times.total_seconds().rename("time (s)") if is_duration else times


def _name(method: str, engine: str) -> str:
    return f"reservoir, {engine}" if method == "reservoir" else method.replace("_", " ")


def _label_times(panel: Axes, times: pd.Index, remark: str = "") -> None:
    if isinstance(times, pd.DatetimeIndex):
        panel.xaxis.set_major_locator(locator := AutoDateLocator())
        panel.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    panel.set_xlabel(f"{times.name}{remark}")


def _with_legends_beside(figure: Figure, filled: list[Axes]) -> Figure:
    lettered(figure)
    for panel in filled:
        panel.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="x-small", frameon=False)
    return figure
