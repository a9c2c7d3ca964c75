"""The figures of the reproduced paper."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from qrc_hw.learning.statistics import t_reach
from qrc_hw.studies.figures.canvas import COLOURS, GREY, lettered, panels, with_legend_below
from qrc_hw.studies.spectra import Transitions

Curve = tuple[np.ndarray, np.ndarray]
_ORDER = ("delocalised", "critical", "localised", "β mismatched", "β = 8/13", "disorder", "GUE")


def _colour(name: str) -> str:
    return COLOURS[_ORDER.index(name)]


def _possible(limits: tuple[float, float], lowest: float = 0) -> tuple[float, float]:
    """An axis's limits, cut near the ends of the percentages, which an interval may pass."""
    return max(limits[0], lowest - 2), min(limits[1], 102)


@dataclass(frozen=True)
class SpectralCurves:
    """The curves that the figure of the spectra shows."""

    examples: Mapping[str, np.ndarray]
    signal_spectra: Mapping[str, Curve]
    contrast: Curve
    lines: Mapping[str, Transitions]
    driven: Mapping[str, Curve]
    gains: Mapping[str, Curve]
    spacings: Mapping[str, np.ndarray]
    staircases: Mapping[str, Curve]


def draw_spectra(curves: SpectralCurves) -> Figure:
    """The figure of the reservoirs' transitions, beside the signals' spectra."""
    figure, axes = panels(4, 3)
    *portraits, power, sparse, dense, kernel, contrast, gain, driven, dressed, spacing, stairs = (
        axes.flat
    )
    for panel, colour, (name, x) in zip(
        portraits, COLOURS[3:], curves.examples.items(), strict=False
    ):
        panel.plot(x, np.gradient(x, 0.25), color=colour, linewidth=0.4)
        panel.set(xlabel=f"$x$, {name}", ylabel=r"$\dot x$")
        power.semilogy(*curves.signal_spectra[name], color=colour, linewidth=0.7, label=name)
    power.set(xlim=(0, 5), ylim=(1e-5, None), ylabel="signal spectrum")
    for panel, name in ((sparse, "delocalised"), (dense, "GUE")):
        lines = curves.lines[name]
        panel.hist(
            lines.frequencies,
            bins=600,
            range=(0, 15),
            weights=lines.weights,
            histtype="step",
            color=_colour(name),
        )
        panel.set_ylabel(f"transition weight, {name}")

    omegas = np.linspace(0, 15, 750)
    kernels = {name: lines.broadened(omegas) for name, lines in curves.lines.items()}
    for name, broadened in kernels.items():
        line = {"color": _colour(name), "linewidth": 0.9}
        kernel.plot(omegas, broadened, label=name, **line)
        gain.plot(omegas, broadened / broadened.max(), alpha=0.4, **line)
        probes, gains = curves.gains[name]
        gain.plot(probes, gains / gains.max(), "o", markersize=3, **line)
        driven.semilogy(*curves.driven[name], **line)
    kernel.set_ylabel(r"broadened kernel $A(\omega)$")
    gain.set_ylabel("weak-probe gain (dots), kernel")
    driven.set(xlim=(0, 10), ylim=(1e-13, None), ylabel=r"spectrum of driven $\langle n_1\rangle$")
    for panel, name, (x, y) in [
        (contrast, r"$|\Delta S|^2$", curves.contrast),
        (dressed, "driven spectrum", curves.driven["critical"]),
    ]:
        panel.plot(x, y / y[x > 0.5].max(), color=GREY, linewidth=0.9, label=name)
        critical = kernels["critical"] / kernels["critical"].max()
        panel.plot(
            omegas, critical, color=_colour("critical"), linewidth=0.9, label="critical kernel"
        )
        panel.set(xlim=(0, 6), ylim=(0, 1.3), ylabel="relative to the peak")
    for panel in (power, sparse, dense, kernel, contrast, gain, driven, dressed):
        panel.set_xlabel(r"$\omega/J$")

    s = np.linspace(0, 3, 61)
    for name, values in curves.spacings.items():
        spacing.stairs(np.histogram(values, s)[0] / len(values) / s[1], s, color=_colour(name))
        stairs.step(*curves.staircases[name], where="post", color=_colour(name), linewidth=0.9)
    spacing.plot(s, np.pi / 2 * s * np.exp(-np.pi * s**2 / 4), "--", color=GREY, label="Wigner")
    spacing.plot(s, np.exp(-s), ":", color=GREY, label="Poisson")
    spacing.set(xlabel="level spacing $s$", ylabel="$P(s)$", yscale="log", ylim=(0.01, None))
    stairs.set(xlabel="$E/J$", ylabel="integrated density of states")
    for panel in (power, kernel, contrast, dressed, spacing):
        panel.legend(fontsize="x-small", frameon=False)
    return lettered(figure)


def draw_horizons(groups: Mapping[str, tuple[Sequence[int], Mapping[str, np.ndarray]]]) -> Figure:
    """A panel for each size, from accuracies (n_seeds, n_horizons), with 95% intervals."""
    figure, axes = panels(1, len(groups), (4.6, 3.2), sharey=True)
    for panel, (size, (horizons, accuracies)) in zip(axes.flat, groups.items(), strict=True):
        for shift, (name, values) in enumerate(accuracies.items()):
            reach = [100 * t_reach(column) for column in values.T]
            at, style = np.array(horizons) * 1.015**shift, {"color": _colour(name), "markersize": 3}
            panel.errorbar(at, 100 * values.mean(axis=0), reach, fmt="o-", label=name, **style)
        panel.set(xscale="log", xlabel=f"horizon $T$\n{size}", ylabel="test accuracy (%)")
        panel.set_xticks(horizons, list(map(str, horizons)), fontsize="x-small")
    axes[0, 0].set_ylim(_possible(axes[0, 0].get_ylim()))
    return with_legend_below(lettered(figure), 6)


def draw_seeds(
    groups: Mapping[str, Mapping[str, np.ndarray]], size: str, are_differences: bool = False
) -> Figure:
    """For each group and row: every seed's value, their mean and its 95% interval."""
    names = list(next(iter(groups.values())))
    figure, ((panel,),) = panels(1, 1, (7, 1.8 + 0.16 * len(names) * (len(groups) + 1)))
    for index, (group, scores) in enumerate(groups.items()):
        rows = np.arange(len(names)) + (index - (len(groups) - 1) / 2) / (len(groups) + 1)
        seeds, colour = [100 * scores[name] for name in names], COLOURS[index]
        means, reach = zip(*((row.mean(), t_reach(row)) for row in seeds), strict=True)
        panel.errorbar(means, rows, xerr=reach, fmt="o", color=colour, label=group)
        panel.plot(np.concatenate(seeds), np.repeat(rows, list(map(len, seeds))), "|", color=colour)
    panel.set_yticks(range(len(names)), names)
    quantity = "difference in accuracy (points)" if are_differences else "test accuracy (%)"
    panel.set(xlabel=f"{quantity}, with 95% intervals over seeds\n{size}")
    if are_differences:
        panel.axvline(0, color=GREY, linewidth=0.8)
    panel.set_xlim(_possible(panel.get_xlim(), -100 if are_differences else 0))
    panel.invert_yaxis()
    return with_legend_below(figure, 2)


def draw_size(
    lengths: Sequence[int],
    accuracies: np.ndarray,
    overlaps: Sequence[float],
    across: Mapping[str, tuple[float, float]],
) -> Figure:
    """The figure of accuracy against the number of sites."""
    figure, ((between, by_length, growth),) = panels(1, 3)
    for name, (overlap, accuracy) in across.items():
        between.plot(overlap, 100 * accuracy, "o", color=_colour(name))
        between.annotate(
            name, (overlap, 100 * accuracy), (0, 5), textcoords="offset points", ha="center"
        )
    between.margins(0.2)
    between.set(xlabel=r"overlap $\Omega$", ylabel="best accuracy (%)")
    reach = [100 * t_reach(row) for row in accuracies]
    by_length.errorbar(
        lengths, 100 * accuracies.mean(axis=1), reach, fmt="o-", color=_colour("critical")
    )
    by_length.set(xlabel="sites $N$", ylabel="best accuracy (%)", xticks=lengths)
    by_length.set_ylim(_possible(by_length.get_ylim()))
    growth.semilogy(lengths, overlaps, "o-", color=_colour("critical"))
    growth.set(xlabel="sites $N$", ylabel=r"overlap $\Omega$", xticks=lengths)
    return lettered(figure)


def draw_lyapunov(true: np.ndarray, predicted: np.ndarray) -> Figure:
    """The predicted Lyapunov exponents against the true ones."""
    figure, ((panel,),) = panels(1, 1, (4, 3.6))
    for label, colour, rows in (("SNA", COLOURS[0], true <= 0), ("chaos", COLOURS[1], true > 0)):
        panel.scatter(true[rows], predicted[rows], 10, colour, label=label)
    panel.axline((0, 0), slope=1, color=GREY, linestyle="--")
    panel.locator_params(nbins=5)
    panel.set(xlabel="Lyapunov exponent", ylabel="predicted, on held-out signals")
    return with_legend_below(figure)


def draw_memory(
    memories: Mapping[str, np.ndarray],
    ratios: Mapping[str, np.ndarray],
    horizons: Sequence[int],
    means: Mapping[str, np.ndarray],
) -> Figure:
    """The figure of the reservoirs' memory."""
    figure, ((memory, ranked, by_horizon),) = panels(1, 3)
    for name, values in memories.items():
        memory.plot(values, ".-", color=_colour(name), label=name)
        ranked.plot(np.sort(ratios[name])[::-1], color=_colour(name))
        by_horizon.plot(horizons, means[name], "o-", color=_colour(name))
    memory.set(xlabel="delay (steps)", ylabel="$R^2$")
    ranked.set(xlabel="feature, by rank", ylabel="Fisher ratio at the best $T$")
    by_horizon.set(xlabel="horizon $T$", ylabel="mean Fisher ratio")
    return with_legend_below(lettered(figure))


def draw_dissipation(
    dephasings: Sequence[float], dampings: Sequence[float], accuracies: np.ndarray
) -> Figure:
    """The figure of accuracy against the rates of dissipation."""
    figure, ((panel,),) = panels(1, 1, (4.4, 3.4))
    figure.colorbar(panel.imshow(100 * accuracies, "cividis", origin="lower"), label="accuracy (%)")
    for (row, column), value in np.ndenumerate(accuracies):
        colour = "black" if value > accuracies.min() + np.ptp(accuracies) / 2 else "white"
        panel.text(column, row, f"{100 * value:.1f}", ha="center", va="center", color=colour)
    panel.set_xticks(range(len(dampings)), list(map(str, dampings)))
    panel.set_yticks(range(len(dephasings)), list(map(str, dephasings)))
    panel.set(xlabel=r"$\gamma_\mathrm{damp}/J$", ylabel=r"$\gamma_\mathrm{deph}/J$")
    return figure
