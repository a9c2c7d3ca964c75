"""The report of a screen."""

import pandas as pd

from qrc_hw.cli.output import print_frame
from qrc_hw.cli.reports.cost import print_cost
from qrc_hw.cli.session import Session
from qrc_hw.workflow.results import file_stem, result_files
from qrc_hw.workflow.screen import Screenings


def report(session: Session) -> None:
    experiment = session.load()
    targets = experiment.load_series().series
    figures = [f"screen_{n}_{file_stem(target.name)}" for n, target in enumerate(targets, 1)]
    files = result_files("screen", summary=True, table=True)
    session.reserve(files + [file for name in figures for file in result_files(name, figure=True)])
    result: Screenings = session.run()
    summary = result.summary()
    table = pd.DataFrame([row | {"read": row["read"]["source"]} for row in summary])
    session.show(summary, lambda: _print(result, table))
    if session.folder:
        from qrc_hw.studies.figures.series import draw_screening

        session.folder.save("screen", summary, table)
        for name, screening in zip(figures, result.main, strict=True):
            session.folder.save(name, figure=draw_screening(screening))


def _print(result: Screenings, table: pd.DataFrame) -> None:
    others = tuple(f"{name}_" for name in list(result.runs)[1:])
    print_frame(table[[name for name in table if name != "read" and not name.startswith(others)]])
    for name in list(result.runs)[1:]:
        print(f"{name}:")
        print_frame(pd.DataFrame([{"target": s.series.name} | s.scores for s in result.runs[name]]))
    print_cost(result.cost)
    print("A small p_iaaft means structure beyond the spectrum and the distribution of values.")
    print("It does not show chaos or a strange attractor: a trend or a flare can cause it too.")
