"""The figure of one signal through several engines."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from qrc_hw.model.pulses.generator import Generator
from qrc_hw.studies.figures.canvas import COLOURS, panels
from qrc_hw.studies.figures.pulses import seen_pulses

if TYPE_CHECKING:
    from qrc_hw.tasks.compare.result import Comparison

_MOST_SITES = 6  # that are all shown


def draw_comparison(result: "Comparison") -> Figure:
    """The input, then ⟨n_j⟩(t) and its residual on all sites or on four, with 95% bands."""
    reservoir, times = result.reservoir, result.times
    n_read, has_bands = reservoir.n_read, any(each.stderr.any() for each in result.curves.values())
    remarks = ["bands: 95% intervals"] if has_bands else []
    sites = list(range(n_read))
    if n_read > _MOST_SITES:
        sites = [0, 1, n_read // 2, n_read - 1]
        remarks.insert(0, f"4 of {n_read} sites")
    figure, axes = panels(len(sites) + 1, 2, (4.6, 1.45), sharex=True)
    edges = reservoir.hold * np.arange(len(result.signal) + 1)
    for channel in result.signal.T:
        axes[0, 0].stairs(channel, edges, baseline=None, color="black")
    axes[0, 0].set_ylabel("input $s$")
    if result.pulsed and reservoir.kappa and not reservoir.feedback:
        line, ns = result.pulsed.line, result.pulsed.line.time_unit_ns
        generator = Generator(reservoir, line, result.signal.shape[1])
        fine, seen = seen_pulses(generator, result.signal, 0.0, edges[-1])
        seen /= generator.wiring.gains.sum(axis=1)[generator.wiring.gains.any(axis=1)]
        axes[0, 0].set_ylim(np.array([-1.3, 1.3]) * np.abs(result.signal).max(initial=1.0))
        colour = COLOURS[list(result.traces).index("dynamics")]
        axes[0, 0].plot(fine, seen, color=colour, linewidth=1)
        top = axes[0, 0].secondary_xaxis("top", (lambda t: t * ns, lambda t: t / ns))
        top.set_xlabel("time (ns); in colour, the pulse that the qubit sees", fontsize="small")

    for (curve, residual), site in zip(axes[1:], sites, strict=True):
        label, reference = result.reference or (None, None)
        exact = reference.values[0, :, site] if reference else np.nan * times
        curve.plot(times, exact, color="black", linewidth=0.8, label=label, zorder=3)
        residual.axhline(0, color="black", linewidth=0.6)
        for colour, (name, trace) in zip(COLOURS, result.curves.items(), strict=False):
            values, band = trace.values[0, :, site], 1.96 * trace.stderr[0, :, site]
            shade = {"color": colour, "alpha": 0.25, "linewidth": 0}
            curve.plot(times, values, color=colour, linewidth=1.2, label=name)
            curve.fill_between(times, values - band, values + band, **shade)
            residual.plot(times, values - exact, ".", color=colour, markersize=2.5)
            residual.fill_between(times, -band, band, **shade)
        curve.set_ylabel(rf"$\langle n_{{{reservoir.read_qubits[site] + 1}}}\rangle$")
        residual.set_ylabel("residual")

    axes[0, 1].axis("off")
    legend = axes[1, 0].get_legend_handles_labels()
    axes[0, 1].legend(*legend, loc="center", ncols=4, title="; ".join(remarks))
    for panel in axes[-1]:
        panel.set_xlabel("time ($1/J$)")
    return figure
