"""`qrc-hw reproduce`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qrc_hw.cli import options
from qrc_hw.cli.output import note, print_frame, print_json, records

_PARTS = (
    "spectra, horizon, size, lyapunov, memory, dissipation, amplitude, ablation, interventions, "
    "logistic, controls, shots or question; by default all."
)


@options.on_cluster
def reproduce(
    parts: Annotated[list[str] | None, Argument(metavar="[PART]...", help=_PARTS)] = None,
    full: Annotated[bool, Option("--full", help="The paper's size, which takes hours.")] = False,
    n_per_class: Annotated[
        int | None, Option(help="Signals per class, for free fermions alone.")
    ] = None,
    seeds: Annotated[int | None, Option(help="Seeds, for free fermions alone.")] = None,
    horizon: Annotated[int | None, Option(help="Longest horizon, for free fermions alone.")] = None,
    dense_sites: Annotated[int | None, Option(help="N, in comparisons with the rest.")] = None,
    dense_per_class: Annotated[int | None, Option(help="Signals per class, in those.")] = None,
    dense_seeds: Annotated[int | None, Option(help="Seeds, in those.")] = None,
    dense_horizon: Annotated[int | None, Option(help="Longest horizon, in those.")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="For the report and its trials.")] = Path(
        "results/paper"
    ),
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Recompute the paper's results, and set each of its numbers beside ours."""
    from qrc_hw import progress
    from qrc_hw.cli.resolve import given
    from qrc_hw.studies.paper import report, trials

    base = trials.FULL if full else trials.DEFAULT
    free = given(n_per_class=n_per_class, n_seeds=seeds, horizon=horizon)
    mixed = given(
        n_sites=dense_sites, n_per_class=dense_per_class, n_seeds=dense_seeds, horizon=dense_horizon
    )
    sizes = trials.Sizes(replace(base.free, **free), replace(base.mixed, **mixed))
    with progress.shown():
        table = report.reproduce(out, parts or (), sizes, note, force)
    if as_json:
        print_json(records(table))
    else:
        print_frame(table)
