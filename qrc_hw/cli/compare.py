"""`qrc-hw compare`."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qrc_hw.cli import options
from qrc_hw.cli.output import OutputFolder, print_json, print_table, result_files


@options.with_groups
def compare(
    reading: options.ReadOptions,
    model: options.ModelOptions,
    circuit: options.CircuitOptions,
    pulse: options.PulseOptions,
    data: Annotated[str, Argument(help="duffing, logistic or a file.")] = "duffing",
    signal: options.SignalNumber = 1,
    steps: Annotated[
        int | None, Option(min=1, help="How many of its samples to feed (40).")
    ] = None,
    preset: options.Preset = "paper",
    engine: Annotated[
        list[str] | None, Option(help="An engine to set beside the exact one; may be repeated.")
    ] = None,
    seed: options.Seed = 0,
    out: options.Out = Path("results"),
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Run one signal through several engines, and plot them against the exact solution.

    By default: Trotter circuits on Aer, with T1 and T2 from γ in every step (qubit jumps).
    """
    from qrc_hw import progress
    from qrc_hw.cli.resolve import first_steps, one_signal, setup_from
    from qrc_hw.studies import comparison
    from qrc_hw.studies.figures.comparison import draw_comparison

    files = result_files("compare", summary=True, table=True, figure=True)
    folder = OutputFolder(out, files, [data, circuit.device], force)
    if preset == "paper" and circuit.circuits != "compressed":
        model = replace(model, jumps=model.jumps or "qubit")
    circuit = replace(circuit, shots=4096 if circuit.shots is None else circuit.shots)
    names = [name for name in dict.fromkeys(engine or ["aer"]) if name != "exact"]
    setup = setup_from(preset, model, circuit, engines=names, pulse=pulse)
    # A seed each, or two engines would draw the same shots.
    engines = [setup.engine(name, seed + 1000 * index) for index, name in enumerate(names)]
    whole, read = one_signal(data, signal, seed, reading)
    fed = first_steps(whole, steps, 40)
    with progress.shown():
        result = comparison.compare(setup.reservoir, fed, engines)

    summary = {
        "engines": result.summary(),
        "shots": setup.shots,
        "steps": len(result.signal),
        "read": read,
    }
    if as_json:
        print_json(summary)
    else:
        rates = setup.reservoir.rates
        noise = f"{rates.jumps} jumps, T1 = {rates.t1:.4g}, T2 = {rates.t2:.4g}"
        print(
            f"{setup.reservoir.n_sites} sites, {noise if rates.t2 < math.inf else 'closed'}; "
            f"{len(result.signal)} steps, {setup.circuits}, {setup.shots or 'no'} shots"
        )
        if "dynamics" in names:
            unit = setup.line.time_unit_us
            print(
                f"{setup.line}: 1/J = 1/(2π·{setup.line.j_mhz:g} MHz) = {1000 * unit:.3g} ns, "
                f"T1 = {rates.t1 * unit:.3g} µs, T2 = {rates.t2 * unit:.3g} µs"
            )
        errors = ("max_error", "rms_error", "rms_stderr")
        print_table(
            ["⟨n_j⟩ against exact", "largest error", "rms error", "rms stderr", "in 95% interval"],
            [
                [name, *(f"{row[key]:.2g}" for key in errors), _percent(row["coverage"])]
                for name, row in result.summary().items()
            ],
        )
    folder.save("compare", summary, result.table(), draw_comparison(result))


def _percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{fraction:.1%}"
