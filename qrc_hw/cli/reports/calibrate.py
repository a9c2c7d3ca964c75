"""The report of a device's noise, with its profile and its map."""

from contextlib import suppress
from dataclasses import asdict

from qrc_hw.circuits.trotter import Trotter
from qrc_hw.cli.output import print_table
from qrc_hw.cli.session import Session
from qrc_hw.devices.device import Device, profile_text
from qrc_hw.errors import InputError
from qrc_hw.model.dissipation import Dissipation
from qrc_hw.studies.calibration import NoiseSummary, calibrate
from qrc_hw.studies.figures.device_map import draw_device
from qrc_hw.workflow.results import file_stem, result_files
from qrc_hw.workflow.tasks import Calibrate


def report(session: Session) -> None:
    experiment, folder = session.load(says_notes=False), session.folder
    task, device = experiment.task, experiment.loaded_device
    assert isinstance(task, Calibrate)
    if device is None:
        raise InputError("calibrate needs a device: a snapshot's name, or a calibration file")
    name = file_stem(device.name)
    profile, keep = f"{name}.json", []
    with suppress(InputError):
        if folder.path and Device.load(folder.path / profile) == device:
            keep.append(profile)
    folder.reserve([profile, *result_files(f"{name}_map", figure=True)], keep)
    result = calibrate(device, task.n_sites, task.trotter, experiment.tiles)
    summary = {"device": device.name, "notes": device.notes, **asdict(result)}
    session.show(summary, lambda: _print(device, task.trotter, result))
    if folder:
        folder.add(profile, profile_text(device).encode())
        folder.save(f"{name}_map", figure=draw_device(device, result.tiles))


def _print(device: Device, trotter: Trotter, result: NoiseSummary) -> None:
    paper, dt = Dissipation().on_sites(1), result.dt
    usable = sum(qubit.usable for qubit in device.qubits)
    print(f"{device.name} {device.calibrated}: {usable} of {len(device.qubits)} qubits usable")
    for remark in device.notes:
        print(f"  {remark}")
    chains = zip(result.tiles, result.errors_per_shot, strict=True)
    print_table(
        ["chain", "errors per compressed shot"],
        [[" ".join(map(str, tile)), f"{errors:.2f}"] for tile, errors in chains],
    )
    print(
        f"A step of {trotter} has {result.gates_per_step} two-qubit gates and takes "
        f"{result.step_ns:,.0f} ns."
    )
    rates = [
        ("γ_damp, from T1", result.damping, paper.loss[0]),
        ("γ_deph, from T2", result.dephasing, paper.dephasing[0]),
        ("depolarising, from gate errors", result.gate_rate, 0.0),
    ]
    print_table(
        ["rate (J)", "device", "paper", "device, per step", "paper, per step"],
        [[what, *(f"{r:.3g}" for r in (a, b, a * dt, b * dt))] for what, a, b in rates],
    )
    if steps := result.steps_until_lost:
        print(
            f"The signal is lost (a tenth of its contrast is left) after {steps:,} Trotter "
            f"steps: {steps * result.gates_per_step:,} two-qubit gates, t = {steps * dt:.3g}."
        )
    print(f"A compressed circuit keeps {result.compressed_contrast:.0%}, for any input length.")
