"""The report of the study of capacity."""

from typing import Any

from qrc_hw import progress
from qrc_hw.cli.output import print_table
from qrc_hw.cli.reports.studies import start
from qrc_hw.cli.session import Session
from qrc_hw.studies.capacity import capacity_study
from qrc_hw.studies.figures.capacity import draw_capacity
from qrc_hw.workflow.tasks import CapacityStudy


def report(session: Session) -> None:
    experiment = start(session, "capacity")
    assert isinstance(experiment.task, CapacityStudy)
    settings: dict[str, Any] = vars(experiment.task) | {"seed": experiment.seed}
    with progress.shown():
        result = capacity_study(experiment.reservoir, experiment.observables, **settings)
    summary = result.summary()
    session.show(summary, lambda: _print(summary))
    if session.folder:
        session.folder.save("capacity", summary, result.table, draw_capacity(result))


def _print(summary: dict[str, Any]) -> None:
    rows, steps = summary["rows"], summary["steps_to_forget"]
    degrees = [f"degree {degree}" for degree, _ in enumerate(rows[0]["by_degree"], 1)]
    print_table(
        ["shots", "total", *degrees, "threshold"],
        [
            [
                f"{row['shots']:,}" if row["shots"] else "exact",
                *(f"{capacity:.2f}" for capacity in (row["total"], *row["by_degree"])),
                f"{row['threshold']:.2g}",
            ]
            for row in rows
        ],
    )
    print(f"The total cannot exceed the {summary['independent_readings']} independent readings.")
    if steps is None:
        print(f"The initial state is not forgotten within {len(summary['forgetting'])} steps.")
    else:
        print(f"A hundredth of the initial state's effect is left after {steps} steps.")
