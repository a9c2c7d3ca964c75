"""The report of a forecast."""

import pandas as pd

from qrc_hw.cli.output import print_table
from qrc_hw.cli.reports.cost import print_cost
from qrc_hw.cli.session import Session
from qrc_hw.learning.forecasting.remedies import OFF, REMEDIES
from qrc_hw.workflow.forecast_result import BASELINES, WITHOUT_RESERVOIR, ForecastResult
from qrc_hw.workflow.results import result_files


def report(session: Session) -> None:
    session.reserve(result_files("forecast", summary=True, table=True, figure=True))
    session.load()
    result: ForecastResult = session.run()
    summary = result.summary()
    session.show(summary, lambda: _print(result))
    if session.folder:
        from qrc_hw.studies.figures.series import draw_forecast

        table = pd.DataFrame({"step": result.steps, "truth": result.truth, **result.predictions})
        if result.uses_raw_samples:
            table["stand_in"] = result.is_stand_in
        session.folder.save("forecast", summary, table, draw_forecast(result))


def _print(result: ForecastResult) -> None:
    readings = f" from the last {result.n_readings} reading(s)" if result.n_readings else ""
    print(
        f"{result.ahead} step(s) ahead; {result.n_train:,} steps to train, the later "
        f"{len(result.steps):,} to test; windows of up to {result.reach} samples; "
        f"input gain {result.gain:g}, hold {result.hold:g}; "
        f"{result.n_features:,} features{readings}"
    )
    if result.remedy != OFF:
        print(f"remedy for a trend: {result.remedy} ({REMEDIES[result.remedy]})")
    names = {name: f"baseline: {words}" for name, words in BASELINES.items()}
    names["reservoir"] = f"reservoir, {result.engine}"
    if result.uses_raw_samples:
        names["reservoir"] += ", with raw samples"
        names[WITHOUT_RESERVOIR] = "the same without the reservoir"
    rows = []
    for method in result.predictions:
        relative = result.relative_error(method)
        scores = [f"{result.nmse(method):.3g}", "" if relative is None else f"{relative:.3g}"]
        if (wrong := result.symbol_error(method)) is not None:
            scores.append(f"{wrong:.2%}")
        rows.append([names.get(method, f"reservoir, {method}"), *scores])
    print_table(["method", "NMSE", "over persistence", "symbol error"][: len(rows[0])], rows)
    if result.uses_raw_samples:
        _print_what_the_reservoir_adds(result)
    print_cost(result.cost)


def _print_what_the_reservoir_adds(result: ForecastResult) -> None:
    if n_stand_ins := result.is_stand_in.sum():
        print(f"A classical forecast stood in at {n_stand_ins:,} of the test steps.")
    ours, without = result.nmse(), result.nmse(WITHOUT_RESERVOIR)
    if ours < 0.995 * without:
        effect = f"The reservoir takes {1 - ours / without:.1%} off their error"
    else:
        effect = "The reservoir does not improve on them"
    print(f"Raw samples reach this forecast. {effect}; --remedy off leaves them out.")
