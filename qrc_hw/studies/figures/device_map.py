"""A device's qubits and couplers, with the chosen tiles."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from scipy.optimize import minimize
from scipy.sparse.csgraph import shortest_path

from qrc_hw.circuits.graphs import Shape
from qrc_hw.devices.device import Device
from qrc_hw.devices.tiling import Tile
from qrc_hw.studies.figures.canvas import literal, panels


def draw_device(device: Device, tiles: Sequence[Tile], shape: Shape | None = None) -> Figure:
    """A map of the device's qubits and couplers, with these tiles, which by default are chains."""
    at = _positions(device)
    width, height = np.ptp(at, axis=0) + 2
    figure, ((axes,),) = panels(1, 1, (10, 0.6 + max(2.0, 8.5 * height / width)))
    for index, tile in enumerate(tiles):
        colour = colormaps["tab20"](index % 20)
        pairs = (shape or Shape.line(len(tile))).pairs
        # One path with gaps, so that the shade is no darker where its bonds meet.
        path = np.vstack([[at[tile[a]], at[tile[b]], [np.nan] * 2] for a, b in pairs])
        axes.plot(*path.T, color=colour, linewidth=21, alpha=0.55, solid_capstyle="round")

    working = [coupler for coupler in device.couplers if coupler.usable]
    lines = LineCollection(
        [at[[coupler.first, coupler.second]] for coupler in working],
        array=[max(coupler.error, 1e-5) for coupler in working],
        norm=LogNorm(),
        cmap="viridis",
        linewidth=3.5,
        zorder=3,
    )
    axes.add_collection(lines)
    figure.colorbar(lines, label=f"{device.gate.upper()} error", shrink=0.8)
    for coupler in device.couplers:
        if not coupler.usable:
            axes.plot(*at[[coupler.first, coupler.second]].T, ":", color="red", zorder=3)

    faces = ["white" if qubit.usable else "#ff9999" for qubit in device.qubits]
    axes.scatter(*at.T, s=170, c=faces, edgecolors="black", linewidths=0.5, zorder=4)
    for qubit, (x, y) in enumerate(at):
        axes.text(x, y, str(qubit), ha="center", va="center", fontsize=5.5, zorder=5)
    title = f"{literal(device.name)}: {len(tiles)} tile(s) of {len(tiles[0])} qubits, shaded"
    is_whole = len(working) == len(device.couplers) and all(q.usable for q in device.qubits)
    axes.set_title(title if is_whole else f"{title}; red is not usable")
    (left, bottom), (right, top) = at.min(axis=0) - 1, at.max(axis=0) + 1
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")  # a line has no height
    axes.axis("off")
    return figure


def _positions(device: Device) -> np.ndarray:
    """A point for each qubit. Calibrations hold none, so distances follow the couplers."""
    n = len(device.qubits)
    coupled = np.zeros((n, n))
    for coupler in device.couplers:
        coupled[coupler.first, coupler.second] = 1
    # Qubits without couplers are held, loosely, near their neighbours in number.
    coupled += np.eye(n, k=1) * (coupled + coupled.T == 0) * n**0.5 * 4
    apart = shortest_path(coupled, directed=False)
    centring = np.eye(n) - 1 / n
    values, vectors = np.linalg.eigh(-centring @ apart**2 @ centring / 2)
    start = (vectors * np.sqrt(np.abs(values)))[:, [-1, -2]]
    weights = (1 - np.eye(n)) / (apart + np.eye(n)) ** 2

    def stress(flat: np.ndarray) -> tuple[float, np.ndarray]:
        offsets = flat.reshape(n, 1, 2) - flat.reshape(1, n, 2)
        drawn = np.linalg.norm(offsets, axis=-1) + 1e-9
        pull = weights * (drawn - apart)
        gradient = 4 * (offsets * (pull / drawn)[..., None]).sum(axis=1)
        return (pull * (drawn - apart)).sum(), gradient.ravel()

    start += np.random.default_rng(0).normal(0, 1e-3, start.shape)
    return minimize(stress, start.ravel(), jac=True, method="L-BFGS-B").x.reshape(n, 2)
