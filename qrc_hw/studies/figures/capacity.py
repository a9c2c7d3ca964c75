"""The figure of the study of capacity."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qrc_hw.studies.figures.canvas import (
    BASELINE_STYLES,
    COLOURS,
    GREY,
    lettered,
    literal,
    panels,
    with_legend_below,
)

if TYPE_CHECKING:
    from qrc_hw.tasks.studies.capacity.result import Capacity

_FLOOR = 1e-16


def draw_capacity(result: "Capacity") -> Figure:
    """Memory, capacity by degree, forgetting, resolvable capacity, parity and NARMA."""
    figure, ((memory, total, forgetting), (resolvable, parity, narma)) = panels(2, 3, (3.9, 3.2))
    main, beside = result.main.rows(), result.beside.items()
    rows = main + [each.rows()[-1] for _, each in beside]
    names = [f"{row['shots']:,}\nshots" if row["shots"] else literal(result.engine) for row in main]
    names[-1] = names[-1].replace("_", "\n")
    names += list(result.beside)
    shades = colormaps["viridis"](np.linspace(0.85, 0, len(main)))
    styles: list[dict[str, Any]] = [{"color": shade, "marker": "."} for shade in shades]
    styles += [{"color": COLOURS[1], "linestyle": s} for s in BASELINE_STYLES[: len(beside)]]
    for name, row, style in zip(names, rows, styles, strict=True):
        memory.plot(row["by_delay"], label=name.replace("\n", " "), **style)
        for panel, key in ((parity, "parity"), (narma, "narma")):
            panel.plot(list(map(int, row[key])), list(row[key].values()), **style)
    if linear := result.main.linear_narma:
        narma.plot(
            list(linear), list(linear.values()), "s-", color=GREY, ms=3, label="linear model"
        )
        narma.set(yscale="log")
    memory.set(xlabel="delay (steps)", ylabel="linear memory", ylim=(-0.02, 1.02))
    parity.set(xlabel="bits", ylabel="capacity for their parity", ylim=(-0.02, 1.02))
    narma.set(xlabel="order of NARMA", ylabel="NMSE")
    for panel in (memory, parity, narma):
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))

    _draw_degrees(total, names, np.array([row["by_degree"] for row in rows]), result)
    steps = np.arange(1, len(result.forgetting) + 1)
    forgetting.semilogy(steps, result.forgetting.clip(min=_FLOOR), color=COLOURS[0])
    forgetting.set(xlabel="step", ylabel="distance between two starts")

    engines = [result.main, *result.beside.values()]
    for each, style in zip(engines, styles[len(main) - 1 :], strict=True):
        shots = sorted(each.resolvable)[:-1]
        resolvable.semilogx(shots, [each.resolvable[n] for n in shots], **style)
    resolvable.set(xlabel="shots", ylabel="resolvable capacity", ylim=(0, None))
    for panel in (resolvable, parity, narma):
        if not any(len(line.get_xdata()) for line in panel.lines):  # it was not asked for
            panel.remove()
    return with_legend_below(lettered(figure), 6)


def _draw_degrees(panel: Any, names: list[str], by_degree: np.ndarray, result: "Capacity") -> None:
    below = by_degree.cumsum(axis=1) - by_degree
    for index, (heights, bottoms) in enumerate(zip(by_degree.T, below.T, strict=True)):
        colour = COLOURS[index % len(COLOURS)]
        panel.bar(names, heights, bottom=bottoms, color=colour, label=f"degree {index + 1}")
    panel.axhline(result.independent_readings, color=GREY, ls="--", label="independent readings")
    panel.set(ylabel="capacity")
    panel.tick_params(axis="x", labelsize="x-small")
