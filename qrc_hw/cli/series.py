"""`qrc-hw forecast` and `qrc-hw screen`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qrc_hw.cli import options
from qrc_hw.cli.output import (
    OutputFolder,
    file_stem,
    print_frame,
    print_json,
    print_table,
    result_files,
)


@options.on_cluster
@options.with_groups
def forecast(
    data: Annotated[
        list[str], Argument(help="narma, mackey-glass, a file, or one star's FITS files.")
    ],
    reading: options.ReadOptions,
    model: options.ModelOptions,
    circuit: options.CircuitOptions,
    pulse: options.PulseOptions,
    ahead: Annotated[int, Option(help="How many steps ahead to predict.")] = 1,
    length: Annotated[int | None, Option(min=1, help="Use only the first so many samples.")] = None,
    train_fraction: Annotated[float, Option(help="The share to train on; the rest is scored.")] = 2
    / 3,
    window: Annotated[list[int] | None, Option(help="A window length; may be repeated.")] = None,
    preset: options.Preset = "hardware",
    engine: options.EngineName = "exact",
    seed: options.Seed = 0,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Predict a series some steps ahead, beside persistence and a linear autoregression."""
    import pandas as pd

    from qrc_hw import progress
    from qrc_hw.cli.resolve import say_what_was_read, series_from, setup_from
    from qrc_hw.studies import forecast as study

    files = result_files("forecast", summary=True, table=True, figure=True)
    folder = OutputFolder(out, files, [*data, circuit.device], force)
    setup = setup_from(preset, model, circuit, None, [engine], pulse)
    series = series_from(data, reading, length, seed)
    read = say_what_was_read(series)
    with progress.shown():
        lengths, chosen = window or study.LENGTHS, setup.engine(engine, seed)
        gains = study.GAINS if model.kappa is None else [1.0]
        result = study.forecast(
            series, ahead, train_fraction, lengths, setup.reservoir, chosen, gains
        )
    summary = result.summary() | {"read": read}
    if as_json:
        print_json(summary)
    else:
        print(
            f"{ahead} step(s) ahead; {result.n_train:,} steps to train, "
            f"the later {len(result.steps):,} to test; input gain {result.gain:g}"
        )
        names = {
            "reservoir": f"reservoir, {engine}",
            "linear": "baseline: linear autoregression",
            "persistence": "baseline: persistence",
        }
        print_table(
            ["method", "NMSE"], [[name, f"{result.nmse(m):.3g}"] for m, name in names.items()]
        )
    if folder:
        from qrc_hw.studies.figures.series import draw_forecast

        table = pd.DataFrame({"step": result.steps, "truth": result.truth, **result.predictions})
        folder.save("forecast", summary, table, draw_forecast(result))


@options.on_cluster
@options.with_groups
def screen(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="One star's FITS files are stitched.")
    ],
    reading: options.ReadOptions,
    model: options.ModelOptions,
    circuit: options.CircuitOptions,
    surrogates: Annotated[
        int | None, Option(help="For each null: by default 99, or 20 per target if that is more.")
    ] = None,
    preset: options.Preset = "hardware",
    engine: options.EngineName = "exact",
    seed: options.Seed = 0,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Test series against Fourier and IAAFT surrogates, without training."""
    import pandas as pd

    from qrc_hw import datasets, progress
    from qrc_hw.cli.resolve import choices_from, say_what_was_read, setup_from
    from qrc_hw.studies import screen as study
    from qrc_hw.studies.periodogram import lomb_scargle

    setup = setup_from(preset, model, circuit, None, [engine])
    targets = datasets.read_series(*files, choices=choices_from(reading))
    figures = [f"screen_{n}_{file_stem(target.name)}" for n, target in enumerate(targets, 1)]
    written = result_files("screen", summary=True, table=True)
    written += [file for name in figures for file in result_files(name, figure=True)]
    folder = OutputFolder(out, written, [*files, circuit.device], force)
    reads = [say_what_was_read(target) for target in targets]
    with progress.shown():
        chosen = setup.engine(engine, seed)
        results = study.screen(targets, setup.reservoir, chosen, surrogates, preset, seed=seed)
    rows = []
    for result in results:
        frequencies, power = lomb_scargle(result.series)
        rows.append(result.summary() | {"period": float(1 / frequencies[power.argmax()])})
    summary = [row | {"read": read} for row, read in zip(rows, reads, strict=True)]
    if as_json:
        print_json(summary)
    else:
        print_frame(pd.DataFrame(rows).drop(columns="read"))
        print("A small p_iaaft means structure beyond the spectrum and the distribution of values.")
        print("It does not show chaos or a strange attractor: a trend or a flare can cause it too.")
    if folder:
        from qrc_hw.studies.figures.series import draw_screening

        folder.save("screen", summary, pd.DataFrame(rows))
        for name, result in zip(figures, results, strict=True):
            folder.save(name, figure=draw_screening(result))
