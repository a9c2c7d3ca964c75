"""The task calibrate: what a device's noise means for a reservoir."""

import math
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.graphs import Pair, Shape
from qrc_hw.circuits.program import Program
from qrc_hw.circuits.routing import shape_of
from qrc_hw.circuits.trotter import Trotter
from qrc_hw.devices.device import Device, profile_text
from qrc_hw.devices.noise import LOST_CONTRAST, block_ns, contrast_loss, hop_error
from qrc_hw.devices.tiling import Tile, TileChoice, expected_errors
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.plan import Plan
from qrc_hw.model.dissipation import Dissipation
from qrc_hw.model.hamiltonians import Family, GraphName
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.types import Count
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.result import Report, Result, Rows
from qrc_hw.workflow.result_folder import ResultFolder, result_files, safe_name
from qrc_hw.workflow.task import (
    ENGINE_KEYS,
    LEARNING_KEYS,
    MODEL_KEYS,
    Evaluation,
    PreparedTask,
    Task,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Calibrate(Task):
    """Say what a device's noise amounts to, for a chain of this length and this formula.

    Attributes:
        n_sites: the number of sites.
        trotter: the formula whose step is described.
        graph: in place of the chain, an Ising model on a "ring", on a "complete" graph, or on a
            "patch" of the device.
    """

    n_sites: Count = Family.n_sites
    trotter: Trotter = Trotter()
    graph: Literal["chain", "ring", "complete", "patch"] = "chain"

    kind = "calibrate"
    ignores = MODEL_KEYS | LEARNING_KEYS | ENGINE_KEYS - {"device", "tiles"} | {"sweep"}

    def files(self) -> list[str]:
        return []  # their names depend on the device

    def prepare(self, experiment: Experiment, data: None) -> "PreparedCalibrate":
        return PreparedCalibrate(experiment, data)


@dataclass(frozen=True)
class NoiseSummary:
    """A device's noise, as medians over its tiles. Rates are in J, and a step lasts dt.

    Attributes:
        damping, dephasing: the γ that T1 and T2 amount to.
        gate_rate: the rate at which gate errors depolarise a qubit.
        steps_until_lost: Trotter steps until a tenth of the contrast is left; None without noise.
        compressed_contrast: what a compressed circuit keeps, before readout and mitigation.
            Only a chain has one.
        errors_per_shot: on each tile, readout included. For a chain they are those of a compressed
            circuit, and otherwise those of one step.
        bonds: the pairs of each tile's qubits that gates join, counted from 0.
    """

    tiles: tuple[Tile, ...]
    errors_per_shot: tuple[float, ...]
    dt: float
    step_ns: float
    gates_per_step: int
    damping: float
    dephasing: float
    gate_rate: float
    steps_until_lost: int | None
    compressed_contrast: float | None
    bonds: tuple[Pair, ...]


@dataclass(frozen=True, eq=False)
class CalibrationResult(Result):
    """What a device's `noise` amounts to, for chains that run the formula `trotter`."""

    device: Device
    trotter: Trotter
    noise: NoiseSummary

    def summary(self) -> dict[str, Any]:
        return {"device": self.device.name, "notes": self.device.notes, **asdict(self.noise)}

    def figure(self) -> "Figure":
        from qrc_hw.studies.figures.device_map import draw_device

        return draw_device(
            self.device, self.noise.tiles, Shape(len(self.noise.tiles[0]), self.noise.bonds)
        )

    def files(self) -> dict[str, Any]:
        profile, *maps = _files_of(self.device)
        return {profile: profile_text(self.device).encode()} | dict.fromkeys(maps, self.figure())

    def report(self) -> Report:
        device, trotter, noise = self.device, self.trotter, self.noise
        paper, dt = Dissipation().on_sites(1), noise.dt
        usable = sum(qubit.usable for qubit in device.qubits)
        yield f"{device.name} {device.calibrated}: {usable} of {len(device.qubits)} qubits usable"
        for remark in device.notes:
            yield f"  {remark}"
        chains = zip(noise.tiles, noise.errors_per_shot, strict=True)
        yield Rows(
            [
                "tile",
                "errors per compressed shot" if noise.compressed_contrast else "errors in a step",
            ],
            [[" ".join(map(str, tile)), f"{errors:.2f}"] for tile, errors in chains],
        )
        yield (
            f"A step of {trotter} has {noise.gates_per_step} two-qubit gates and takes "
            f"{noise.step_ns:,.0f} ns."
        )
        rates = [
            ("γ_damp, from T1", noise.damping, paper.loss[0]),
            ("γ_deph, from T2", noise.dephasing, paper.dephasing[0]),
            ("depolarising, from gate errors", noise.gate_rate, 0.0),
        ]
        yield Rows(
            ["rate (J)", "device", "paper", "device, per step", "paper, per step"],
            [[what, *(f"{r:.3g}" for r in (a, b, a * dt, b * dt))] for what, a, b in rates],
        )
        if steps := noise.steps_until_lost:
            yield (
                f"The signal is lost (a tenth of its contrast is left) after {steps:,} Trotter "
                f"steps: {steps * noise.gates_per_step:,} two-qubit gates, t = {steps * dt:.3g}."
            )
        if noise.compressed_contrast:
            kept = noise.compressed_contrast
            yield f"A compressed circuit keeps {kept:.0%}, for any input length."


class PreparedCalibrate(PreparedTask):
    """The task calibrate, with its device loaded."""

    def __init__(self, experiment: Experiment, data: None) -> None:
        super().__init__(experiment, data)
        if (device := experiment.loaded_device) is None:
            raise InputError("calibrate needs a device: a snapshot's name, or a calibration file")
        self._device = device

    def evaluations(self, engine: Engine | None) -> dict[Hashable, Evaluation]:
        return {}

    def reserve(self, folder: ResultFolder) -> None:
        """Claim its files. A profile that has these numbers already stays as it is."""
        files, keep = _files_of(self._device), []
        with suppress(InputError):
            if folder.path and Device.load(folder.path / files[0]) == self._device:
                keep.append(files[0])
        folder.reserve(files, keep)

    def result(self, evaluated: Mapping[Any, Any]) -> CalibrationResult:
        task = self.experiment.task
        assert isinstance(task, Calibrate)
        noise = noise_summary(
            self._device, task.n_sites, task.trotter, self.experiment.tiles, task.graph
        )
        return CalibrationResult(self._device, task.trotter, noise)


def _files_of(device: Device) -> list[str]:
    """The names of its profile, and then of its map."""
    name = safe_name(device.name)
    return [f"{name}.json", *result_files(f"{name}_map", ("png", "pdf"))]


def noise_summary(
    device: Device,
    n_sites: int,
    trotter: Trotter,
    tiles: TileChoice,
    graph: GraphName | Literal["patch"],
) -> NoiseSummary:
    """What the noise of a device's best tiles amounts to, in the model's own units."""
    is_chain = graph == "chain"
    if is_chain:
        model = Reservoir.aah(n_sites, dissipation=None)
    else:
        model = Reservoir.ising(n_sites, graph=device.patch(n_sites) if graph == "patch" else graph)
    plan = Plan(model, trotter, None).on(device, tiles)
    step, dt, rows = plan.program(1), trotter.step(model), []
    for chain in plan.chains:
        ns = block_ns(step, chain)
        microseconds = ns / 1000 / dt  # in one unit of the model's time
        rows.append(
            [
                ns,
                microseconds * np.mean([1 / q.t1_us for q in chain.qubits]),
                microseconds * np.mean([2 / q.t2_us - 1 / q.t1_us for q in chain.qubits]),
                2 * _gate_errors(step, chain) / n_sites / dt,
                contrast_loss(step, chain),
            ]
        )
    ns, damping, dephasing, gate_rate, loss = np.median(rows, axis=0).tolist()
    if is_chain:
        compressed = Compressed().program(model)
        errors = [expected_errors(device, tile) for tile in plan.tiles]
        contrast = math.exp(-np.median([contrast_loss(compressed, each) for each in plan.chains]))
    else:
        errors = [
            _gate_errors(step, chain) + sum(qubit.read_error for qubit in chain.qubits)
            for chain in plan.chains
        ]
        contrast = None
    return NoiseSummary(
        tiles=plan.tiles,
        errors_per_shot=tuple(errors),
        dt=dt,
        step_ns=ns,
        gates_per_step=step.gates_per_block,
        damping=damping,
        dephasing=dephasing,
        gate_rate=gate_rate,
        steps_until_lost=round(-math.log(LOST_CONTRAST) / loss) if loss else None,
        compressed_contrast=contrast,
        bonds=shape_of(step).pairs,
    )


def _gate_errors(step: Program, chain: Device) -> float:
    """The expected errors of a step's two-qubit gates. A hop's are those of two CZ."""
    gates = step.entangling_gates
    return sum(hop_error(chain, *gate.qubits) * gate.two_qubit_gates / 2 for gate in gates)
