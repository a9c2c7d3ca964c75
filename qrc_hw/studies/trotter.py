"""What the table of `qrc.trotter_study` says. Of several sizes, it takes the reservoir's own."""

from collections.abc import Mapping
from typing import Any, cast

import pandas as pd

from qrc_hw.circuits.fitted import Fitted
from qrc_hw.circuits.trotter import Order, Trotter
from qrc_hw.learning.statistics import log_slope

_FLOOR = 1e-10  # below this, an error may be the exact engine's own
_NAMING = {Trotter.kind: ["order", "dt"], Fitted.kind: ["span", "layers"]}


def worst_over_time(table: pd.DataFrame, kind: str = Trotter.kind) -> pd.DataFrame:
    """A row for each "trotter" or each "fitted" formula, which has its largest errors."""
    own = table[(table.circuits == kind) & (table.n_sites == table.n_sites.iloc[0])]
    if own.empty:
        return own
    others = [name for each, names in _NAMING.items() if each != kind for name in names]
    kept = own.drop(columns=["circuits", "n_sites", "time", *others], errors="ignore")
    whole = {name: int for name in _NAMING[kind] if name != "dt"}
    return kept.astype(whole).groupby(_NAMING[kind], as_index=False).max()


def by_size(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each formula and size, with its largest error and its gates."""
    naming = [name for names in _NAMING.values() for name in names if name in table]
    groups = table.groupby([*naming, "n_sites"], as_index=False, dropna=False)
    return groups[["two_qubit_gates", "error", "rms_error"]].max()


def fitted_slopes(table: pd.DataFrame) -> dict[int, float | None]:
    """For each order, the power of dt that its error follows over the three smallest steps."""
    worst = worst_over_time(table)
    fitted = {int(o): worst[(worst.order == o) & (worst.error > _FLOOR)][:3] for o in worst.order}
    return {order: log_slope(rows["dt"], rows.error) for order, rows in fitted.items()}


def cheapest(
    table: pd.DataFrame, tolerance: float, kind: str = Trotter.kind
) -> Trotter | Fitted | None:
    """The formula of this kind with the fewest two-qubit gates that keeps to the tolerance."""
    worst = worst_over_time(table, kind)
    good = worst[worst.error <= tolerance].sort_values(["two_qubit_gates", "error"])
    return None if good.empty else _formula_of(good.iloc[0])


def best_on_device(table: pd.DataFrame, kind: str = Trotter.kind) -> Trotter | Fitted | None:
    """The formula of this kind with the least error on the device; None if all are saturated."""
    worst = worst_over_time(table, kind)
    alive = worst[~worst.saturated.astype(bool)].sort_values("device_error")
    return None if alive.empty else _formula_of(alive.iloc[0])


def label(row: Mapping[str, Any]) -> str:
    """A short name for the formula of a row."""
    if pd.notna(row.get("span")):
        return f"fitted, span {row['span']:g}"
    return f"order {row['order']:g}, dt {row['dt']:.3g}"


def _formula_of(row: pd.Series) -> Trotter | Fitted:
    if "span" in row:
        return Fitted(int(row.span), int(row.layers))
    return Trotter(cast(Order, int(row.order)), float(row["dt"]))
