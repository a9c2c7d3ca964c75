"""The report of one signal through several engines."""

import numpy as np

from qrc_hw.cli.output import print_table
from qrc_hw.cli.reports.cost import print_cost
from qrc_hw.cli.session import Session
from qrc_hw.model.dissipation import PerSite
from qrc_hw.studies.figures.comparison import draw_comparison
from qrc_hw.workflow.comparison import Comparison
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.results import result_files


def report(session: Session) -> None:
    session.reserve(result_files("compare", summary=True, table=True, figure=True))
    experiment = session.load()
    result: Comparison = session.run()
    summary = {
        "engines": result.summary(),
        "shots": experiment.shots,
        "steps": len(result.signal),
        **result.cost,
        "read": experiment.load_data().read,
    }
    session.show(summary, lambda: _print(experiment, result))
    if session.folder:
        session.folder.save("compare", summary, result.table(), draw_comparison(result))


def _print(experiment: Experiment, result: Comparison) -> None:
    reservoir, rates = experiment.reservoir, experiment.reservoir.rates
    noise = f"{rates.jumps} jumps, T1 = {_span(rates.t1)}, T2 = {_span(rates.t2)}"
    print(
        f"{reservoir.n_sites} sites, {'closed' if reservoir.is_closed else noise}; "
        f"{len(result.signal)} steps, {experiment.circuits}, {experiment.shots or 'no'} shots"
    )
    if line := result.line:
        unit = line.time_unit_us
        print(
            f"{line}: 1/J = 1/(2π·{line.j_mhz:g} MHz) = {1000 * unit:.3g} ns, "
            f"T1 = {_span(rates.t1, unit, 3)} µs, T2 = {_span(rates.t2, unit, 3)} µs"
        )
    errors = ("max_error", "rms_error", "rms_stderr")
    print_table(
        ["⟨n_j⟩ against exact", "largest error", "rms error", "rms stderr", "in 95% interval"],
        [
            [name, *(f"{row[key]:.2g}" for key in errors), _percent(row["coverage"])]
            for name, row in result.summary().items()
        ],
    )
    print_cost(result.cost)


def _span(times: PerSite, unit: float = 1.0, digits: int = 4) -> str:
    """The time of all sites, or else the shortest and the longest."""
    ends = dict.fromkeys(f"{unit * end:.{digits}g}" for end in (np.min(times), np.max(times)))
    return " to ".join(ends)


def _percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{fraction:.1%}"
