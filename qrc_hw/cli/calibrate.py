"""`qrc-hw calibrate`."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qrc_hw.cli import options
from qrc_hw.cli.output import OutputFolder, file_stem, print_json, print_table, result_files
from qrc_hw.errors import InputError


def calibrate(
    device: Annotated[
        str, Argument(help="A snapshot's name, IBM's calibration CSV, or a profile.")
    ] = "fake_kingston",
    sites: Annotated[int, Option(help="Length of the chain.")] = 8,
    order: Annotated[int, Option(help="Trotter order: 1, 2 or 4.")] = 2,
    dt: Annotated[float, Option(help="Trotter step.")] = 0.05,
    tiles: Annotated[int | None, Option(help="Use at most this many chains.")] = None,
    out: options.Out = Path("calibration"),
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write a device's profile and map, and say what its noise amounts to."""
    from qrc_hw import Device, Dissipation, Trotter
    from qrc_hw.devices.profile import profile_text
    from qrc_hw.studies import calibration
    from qrc_hw.studies.figures.device_map import draw_device

    loaded, trotter, paper = Device.load(device), Trotter(order, dt), Dissipation()
    name = file_stem(loaded.name)
    profile, keep = f"{name}.json", []
    with suppress(InputError):
        if out and Device.load(out / profile) == loaded:
            keep.append(profile)
    files = [profile, *result_files(f"{name}_map", figure=True)]
    folder = OutputFolder(out, files, [device], force, keep)
    result = calibration.calibrate(loaded, sites, trotter, tiles)
    if as_json:
        print_json({"device": loaded.name, "notes": loaded.notes, **asdict(result)})
    else:
        usable = sum(qubit.usable for qubit in loaded.qubits)
        print(f"{loaded.name} {loaded.calibrated}: {usable} of {len(loaded.qubits)} qubits usable")
        for remark in loaded.notes:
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
            ("γ_damp, from T1", result.damping, paper.damping),
            ("γ_deph, from T2", result.dephasing, paper.dephasing),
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
    folder.write(profile, profile_text(loaded).encode())
    folder.save(f"{name}_map", figure=draw_device(loaded, result.tiles))
