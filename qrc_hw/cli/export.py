"""`qrc-hw export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qrc_hw.cli import options
from qrc_hw.cli.output import OutputFolder, file_stem, print_json, print_table


@options.with_groups
def export(
    reading: options.ReadOptions,
    model: options.ModelOptions,
    data: Annotated[str, Argument(help="duffing, logistic or a file.")] = "duffing",
    signal: options.SignalNumber = 1,
    steps: Annotated[int | None, Option(min=1, help="How many of its samples to feed (4).")] = None,
    circuits: Annotated[str | None, Option(help="compressed or trotter; by default both.")] = None,
    order: Annotated[int, Option(help="Trotter order: 1, 2 or 4.")] = 2,
    dt: Annotated[float, Option(help="Trotter step.")] = 0.05,
    device: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Use its gates and its best chain.")
    ] = None,
    preset: options.Preset = "hardware",
    seed: options.Seed = 0,
    out: options.Out = Path("circuits"),
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write the circuit for one signal as OpenQASM 3 and QPY."""
    from qrc_hw import Compressed, Device, Trotter
    from qrc_hw.cli.resolve import first_steps, one_signal, reservoir_from
    from qrc_hw.errors import check_choice
    from qrc_hw.studies.export import circuit_files, exportable_circuit

    check_choice("--circuits", circuits or "trotter", ("compressed", "trotter"))
    reservoir = reservoir_from(preset, model)
    whole, read = one_signal(data, signal, seed, reading)
    fed = first_steps(whole, steps, 4)
    target = Device.load(device) if device else None
    ending = f"_n{reservoir.n_sites}" + (file_stem(f"_{target.name}") if target else "")
    built = {
        name + ending: exportable_circuit(reservoir, compiler, fed, target)
        for name, compiler in {
            "compressed": Compressed(),
            f"trotter{order}": Trotter(order, dt),
        }.items()
        if name.startswith(circuits or "")
    }
    assert out is not None
    contents, written = {}, []
    for name, circuit in built.items():
        for suffix, content in circuit_files(circuit).items():
            contents[file := f"{name}.{suffix}"] = content
            written.append([str(out / file), circuit.depth(), circuit.num_nonlocal_gates()])
    same = [f for f in contents if (out / f).is_file() and (out / f).read_bytes() == contents[f]]
    folder = OutputFolder(out, contents, [data, device], force, keep=same)
    for file, content in contents.items():
        folder.write(file, content)
    if as_json:
        keys = ("file", "depth", "two_qubit_gates", "read")
        print_json([dict(zip(keys, [*row, read], strict=True)) for row in written])
    else:
        print_table(["file", "depth", "two-qubit gates"], written)
