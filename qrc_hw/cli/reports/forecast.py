"""The report of a forecast."""

import pandas as pd

from qrc_hw.cli.output import print_table
from qrc_hw.cli.reports.cost import print_cost
from qrc_hw.cli.session import Session
from qrc_hw.experiments.forecast import ForecastResult
from qrc_hw.experiments.results import result_files


def report(session: Session) -> None:
    session.reserve(result_files("forecast", summary=True, table=True, figure=True))
    session.load()
    result: ForecastResult = session.run()
    summary = result.summary()
    session.show(summary, lambda: _print(result))
    if session.folder:
        from qrc_hw.studies.figures.series import draw_forecast

        table = pd.DataFrame({"step": result.steps, "truth": result.truth, **result.predictions})
        session.folder.save("forecast", summary, table, draw_forecast(result))


def _print(result: ForecastResult) -> None:
    print(
        f"{result.ahead} step(s) ahead; {result.n_train:,} steps to train, "
        f"the later {len(result.steps):,} to test; input gain {result.gain:g}"
    )
    names = {
        "reservoir": f"reservoir, {result.engine}",
        "linear": "baseline: linear autoregression",
        "persistence": "baseline: persistence",
    }
    rows = [[names.get(m, f"reservoir, {m}"), f"{result.nmse(m):.3g}"] for m in result.predictions]
    print_table(["method", "NMSE"], rows)
    print_cost(result.cost)
