"""The figures of pulses."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from qrc_hw.model.pulses.generator import Generator
from qrc_hw.model.pulses.line import ControlLine
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.studies.figures.canvas import COLOURS, GREY, lettered, panels

_CAUSES = {
    "level_2": "level 2",
    "decoherence": "decoherence",
    "line": "the line",
    "calibration": "calibration",
}
_FLOOR = 1e-4  # of an error that is shown
_N_POINTS = 4000


def draw_pulse_study(
    table: pd.DataFrame, spread: float, reservoir: Reservoir, line: ControlLine, signal: np.ndarray
) -> Figure:
    """The errors against J, the leakage, and the pulse for this signal at the line's own J."""
    figure, ((errors, leakage, pulse),) = panels(1, 3, (3.9, 3.3), width_ratios=(1.1, 0.8, 1.3))
    for colour, (cause, label) in zip(COLOURS, _CAUSES.items(), strict=False):
        if table[cause].any():
            errors.loglog(table.j_mhz, table[cause], "o-", color=colour, ms=3, lw=1, label=label)
    errors.loglog(table.j_mhz, table.total, "o-", color="black", ms=4, label="total")
    errors.axhline(spread, color=GREY, linestyle="--", lw=1, label="signals' spread")
    errors.set_ylim(bottom=max(errors.get_ylim()[0], min(_FLOOR, table.total.min() / 10)))
    errors.set_ylabel(rf"rms error of $\langle n_j\rangle$ after {len(signal)} values")
    leakage.semilogx(table.j_mhz, table.leakage, "o-", color="black", ms=4)
    leakage.set(
        ylabel="chance of a site above level 1", yscale="log" if table.leakage.any() else "linear"
    )
    for panel in (errors, leakage):
        panel.axvline(line.j_mhz, color=GREY, linewidth=0.7, label="best $J$")
        panel.set_xlabel(r"$J/2\pi$ (MHz)")
    _draw_pulse(pulse, Generator(reservoir, line, signal.shape[1]), signal)
    lettered(figure)
    for panel in (errors, pulse):  # above the panel, where it covers no curve
        panel.legend(
            fontsize="x-small",
            frameon=False,
            ncols=3,
            loc="lower right",
            bbox_to_anchor=(1, 1),
            columnspacing=0.8,
            handlelength=1.4,
        )
    return figure


def seen_pulses(
    generator: Generator, signal: np.ndarray, begin: float, end: float
) -> tuple[np.ndarray, np.ndarray]:
    """Times, and what arrives on each line that carries input, in J, for a reading at the end."""
    times, inputs = np.linspace(begin, end, _N_POINTS), generator.inputs(signal[None])
    seen = generator.seen(inputs, begin, end, len(signal) * generator.hold)
    return times, seen(times)[:, 0, generator.wiring.gains.any(axis=1)]


def _draw_pulse(panel: Any, generator: Generator, signal: np.ndarray) -> None:
    """The first driven line: what is wanted, what is played and what arrives."""
    line, wiring = generator.line, generator.wiring
    edges = generator.hold * np.arange(len(signal) + 1)
    driven = wiring.gains.any(axis=1).argmax()
    name, played = wiring.names[wiring.carries[:, driven].argmax()], generator.frame(signal)
    wanted = line.j_mhz * signal @ wiring.gains[driven]
    times, seen = seen_pulses(generator, signal, -generator.ramp, edges[-1] + generator.ramp)
    panel.step(
        played.time_ns,
        played[f"{name}_mhz"],
        where="post",
        color=COLOURS[4],
        lw=0.7,
        label="played",
    )
    panel.stairs(
        wanted, line.time_unit_ns * edges, baseline=None, color="black", lw=1.6, label="wanted"
    )
    panel.plot(
        line.time_unit_ns * times, line.j_mhz * seen[:, :1], color=COLOURS[5], lw=0.9, label="seen"
    )
    panel.set(
        xlabel=rf"time (ns), at $J/2\pi$ = {line.j_mhz:g} MHz", ylabel=f"pulse on {name} (MHz)"
    )
    if generator.ramp:  # the ramps would dwarf the input
        panel.set_ylim(np.array([-2.5, 2.5]) * np.abs(wanted).max())
