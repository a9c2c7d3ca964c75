"""The figure of a reservoir's capacities."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qrc_hw.studies.capacity import Capacity
from qrc_hw.studies.figures.canvas import COLOURS, GREY, finished, panels

_FLOOR = 1e-10  # of a distance; below it lies the solver's own error


def draw_capacity(result: Capacity) -> Figure:
    """Linear memory by delay, capacity by degree, and the distance between two initial states."""
    figure, ((memory, total, forgetting),) = panels(1, 3, (3.9, 3.2))
    delays, degrees = result.by_delay(), result.by_degree()
    names = ["exact" if np.isinf(shots) else f"{shots:,.0f}" for shots in degrees.index]
    shades = colormaps["viridis"](np.linspace(0.85, 0, len(names)))
    for name, shade, row in zip(names, shades, delays.to_numpy(), strict=True):
        label = name if name == "exact" else f"{name} shots"
        memory.plot(delays.columns, row, ".-", color=shade, label=label)
    memory.set(xlabel="delay", ylabel="linear memory", ylim=(-0.02, 1.02))
    memory.xaxis.set_major_locator(MaxNLocator(integer=True))

    below = degrees.cumsum(axis=1) - degrees
    for index, degree in enumerate(degrees):
        colour = COLOURS[index % len(COLOURS)]
        total.bar(
            names, degrees[degree], bottom=below[degree], color=colour, label=f"degree {degree}"
        )
    total.axhline(
        result.independent_readings, color=GREY, linestyle="--", label="independent readings"
    )
    headroom = 1.25 + 0.15 * len(degrees.columns)  # for the legend
    total.set(
        xlabel="shots", ylabel="capacity", ylim=(0, headroom * max(1, result.independent_readings))
    )

    steps = np.arange(1, len(result.forgetting) + 1)
    forgetting.semilogy(steps, result.forgetting.clip(min=_FLOOR), color=COLOURS[0])
    forgetting.set(xlabel="step", ylabel="distance between two starts")
    return finished(figure)
