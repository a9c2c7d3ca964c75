"""The report of a forecast."""

import pandas as pd

from qrc_hw.cli.output import print_table
from qrc_hw.cli.reports.cost import print_cost
from qrc_hw.cli.session import Session
from qrc_hw.experiments.forecast_result import BASELINES, ForecastResult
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
    readings = f" from the last {result.n_readings} reading(s)" if result.n_readings else ""
    print(
        f"{result.ahead} step(s) ahead; {result.n_train:,} steps to train, the later "
        f"{len(result.steps):,} to test; input gain {result.gain:g}, hold {result.hold:g}; "
        f"{result.n_features:,} features{readings}"
    )
    names = {name: f"baseline: {words}" for name, words in BASELINES.items()}
    names["reservoir"] = f"reservoir, {result.engine}"
    rows = []
    for method in result.predictions:
        rows.append([names.get(method, f"reservoir, {method}"), f"{result.nmse(method):.3g}"])
        if (wrong := result.symbol_error(method)) is not None:
            rows[-1].append(f"{wrong:.2%}")
    print_table(["method", "NMSE", "symbol error"][: len(rows[0])], rows)
    print_cost(result.cost)
