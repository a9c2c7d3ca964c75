"""The figure of a sweep."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from qrc_hw.learning.evaluation.baselines import DESCRIPTIONS
from qrc_hw.studies.figures.canvas import BASELINE_STYLES, COLOURS, GREY, literal, panels

if TYPE_CHECKING:
    from qrc_hw.workflow.sweep import SweepResult

_MARKERS = "osD^v<>P"


def draw_sweep(result: "SweepResult") -> Figure:
    """The main score against the first setting, with a curve for each combination of the others.

    Beside it stand the exact engine's score and the classical baselines, where the task has them.
    """
    main, intervals = result.score_names[0], result.intervals()
    first, *others = result.keys or ["experiment"]
    if not result.keys:
        intervals[first] = ""
    values = list(dict.fromkeys(intervals[first]))
    is_numeric = all(isinstance(v, int | float) and not isinstance(v, bool) for v in values)
    intervals["x"] = intervals[first] if is_numeric else intervals[first].map(values.index)
    figure, ((panel,),) = panels(1, 1, (8, 3.8))

    groups = list(intervals.groupby(others, sort=False)) if others else [((), intervals)]
    for index, (combination, rows) in enumerate(groups):
        style = {"color": COLOURS[index % len(COLOURS)], "linestyle": "-" if is_numeric else "none"}
        label = ", ".join(f"{k} = {v}" for k, v in zip(others, combination, strict=True))
        own, exact = (_curve(rows, score) for score in (main, f"exact_{main}"))
        # Side by side, so that one interval does not hide another.
        shift = 0.0 if is_numeric else 0.5 * (index - (len(groups) - 1) / 2) / len(groups)
        panel.errorbar(
            own.x + shift,
            own["mean"],
            np.nan_to_num([own["mean"] - own.low, own.high - own["mean"]]).clip(min=0),
            marker=_MARKERS[index // len(COLOURS) % len(_MARKERS)],
            markersize=4,
            capsize=3,
            label=literal(label or "reservoir"),
            **style,
        )
        if len(exact) and not np.array_equal(exact["mean"], own["mean"]):
            name = "exact engine" if index == 0 else None
            panel.plot(exact.x + shift, exact["mean"], "x", color=style["color"], label=name)
    _draw_baselines(panel, intervals, result.score_names)

    if not is_numeric:
        panel.set_xticks(range(len(values)), [literal(value) for value in values])
        panel.set_xlim(-0.5, len(values) - 0.5)
    elif min(values) > 0 and max(values) > 30 * min(values):
        panel.set_xscale("log")
    shown = intervals[intervals.score.isin([main]) | intervals.score.str.startswith("baseline_")]
    if shown["mean"].min() > 0 and shown["mean"].max() > 30 * shown["mean"].min():
        panel.set_yscale("log")
    n_seeds = result.table.seed.nunique()
    title = f"mean of {n_seeds} seeds, with 95% intervals" if n_seeds > 1 else "one seed"
    panel.set(xlabel=literal(first), ylabel=main.replace("_", " "))
    panel.set_title(title, fontsize="small")
    figure.legend(loc="outside right upper", fontsize="x-small", frameon=False)
    return figure


def _curve(rows: pd.DataFrame, score: str) -> pd.DataFrame:
    return rows[rows.score == score].sort_values("x")


def _draw_baselines(panel: Any, intervals: pd.DataFrame, scores: list[str]) -> None:
    """Draw each baseline at its best over the other settings, which mostly do not matter."""
    baselines = [score for score in scores if score.startswith("baseline_")]
    best = "max" if scores[0] == "accuracy" else "min"
    for score, linestyle in zip(baselines, BASELINE_STYLES, strict=False):
        means = _curve(intervals, score).groupby("x")["mean"].agg(best)
        name = score.removeprefix("baseline_")
        label = f"baseline: {DESCRIPTIONS.get(name, name.replace('_', ' '))}"
        style = {"color": GREY, "linestyle": linestyle, "label": label}
        if np.ptp(means) == 0:
            panel.axhline(means.iloc[0], **style)
        else:
            panel.plot(means.index, means, **style)
