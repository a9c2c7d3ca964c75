"""What all figures share."""

from string import ascii_lowercase
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
GREY = "#999999"
BASELINE_STYLES = (":", "--", "-.", (0, (1, 4)), (0, (9, 3)), (0, (5, 2, 1, 2, 1, 2)))


def panels(
    n_rows: int, n_columns: int, size: tuple[float, float] = (3.6, 2.8), **options: Any
) -> tuple[Figure, Any]:
    """A figure, and a two-dimensional array of axes of about this size in inches."""
    figure = Figure((size[0] * n_columns, size[1] * n_rows), dpi=160, layout="constrained")
    axes = figure.subplots(n_rows, n_columns, squeeze=False, **options)
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def literal(text: object) -> str:
    """Users' text, kept from being read as mathematics."""
    return str(text).replace("$", r"\$")


def lettered(figure: Figure) -> Figure:
    """The figure, with a letter on each of several panels, and no labels on minor ticks of x."""
    for letter, panel in zip(ascii_lowercase, figure.axes, strict=False):
        if len(figure.axes) > 1:
            panel.set_title(f"({letter})", loc="left", fontsize="medium")
        panel.xaxis.set_minor_formatter(NullFormatter())
    return figure


def with_legend_below(figure: Figure, n_columns: int = 4) -> Figure:
    """The figure, with one legend for all panels below them, where it covers no curve."""
    entries: dict[str, Any] = {}
    for panel in figure.axes:
        handles, labels = panel.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.legend(
        entries.values(),
        entries.keys(),
        loc="outside lower center",
        ncols=n_columns,
        fontsize="small",
        frameon=False,
    )
    return figure
