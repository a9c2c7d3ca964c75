"""What the table of `qrc.trotter_study` says."""

from typing import cast

import pandas as pd

from qrc_hw.circuits.trotter import Order, Trotter
from qrc_hw.learning.statistics import log_slope

_FLOOR = 1e-10  # below this, an error may be the exact engine's own


def worst_over_time(table: pd.DataFrame) -> pd.DataFrame:
    """The table with one row for each order and dt, which has its largest errors."""
    return table.groupby(["order", "dt"], as_index=False).max().drop(columns="time")


def fitted_slopes(table: pd.DataFrame) -> dict[int, float | None]:
    """For each order, the power of dt that its error follows over the three smallest steps."""
    worst = worst_over_time(table)
    fitted = {int(o): worst[(worst.order == o) & (worst.error > _FLOOR)][:3] for o in worst.order}
    return {order: log_slope(rows["dt"], rows.error) for order, rows in fitted.items()}


def cheapest(table: pd.DataFrame, tolerance: float) -> Trotter | None:
    """The formula with the fewest two-qubit gates whose error never exceeds the tolerance."""
    worst = worst_over_time(table)
    good = worst[worst.error <= tolerance].sort_values(["two_qubit_gates", "error"])
    return None if good.empty else _formula_of(good.iloc[0])


def best_on_device(table: pd.DataFrame) -> Trotter:
    """The formula for which Trotter error and device noise together are least."""
    return _formula_of(worst_over_time(table).sort_values("device_error").iloc[0])


def _formula_of(row: pd.Series) -> Trotter:
    return Trotter(cast(Order, int(row.order)), float(row["dt"]))
