"""What the study of Trotter error gives, and what follows from its table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from qrc_hw.circuits.fitted import Fitted
from qrc_hw.circuits.trotter import Trotter
from qrc_hw.studies import trotter
from qrc_hw.tasks.studies.accuracy import reference_lines
from qrc_hw.workflow.result import Report, Result, Rows, records

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The columns that are printed, under short headings. The JSON and the CSV have all.
_OF_IDEAL_GATES = {
    "two_qubit_gates": "gates",
    "error": "error",
    "estimate": "estimate",
    "bound": "bound",
    "richardson_error": "Richardson",
    "multi_product_error": "3 products",
    "accuracy": "accuracy",
}
_OF_THE_DEVICE = {
    "two_qubit_gates": "gates",
    "device_error": "error on device",
    "device_rms_error": "its rms",
    "device_richardson_error": "Richardson",
    "saturated": "saturated",
}


@dataclass(frozen=True, eq=False)
class TrotterErrors(Result):
    """The error of each formula.

    Attributes:
        table: that of `qrc.trotter_study`.
        references: the accuracies of the exact engine and the baselines, if formulas have any.
        tolerance: the error for which the cheapest formulas are named, if any.
        device: the name of the one whose noise was added, if any.
        read: what was read, as the JSON's field of that name has it.
    """

    table: pd.DataFrame
    references: Mapping[str, float]
    tolerance: float | None
    device: str | None
    read: dict[str, Any]

    def summary(self) -> dict[str, Any]:
        table, found = self.table, dict[str, Any]()
        for kind in self._kinds:
            own, ending = ("", "") if kind == Trotter.kind else (f"{kind}_", f"_{kind}")
            found[f"{own}rows"] = records(trotter.worst_over_time(table, kind))
            if self.tolerance is not None:
                found[f"cheapest{ending}"] = _settings(
                    trotter.cheapest(table, self.tolerance, kind)
                )
            if self.device:
                found[f"best{ending}_on_device"] = _settings(trotter.best_on_device(table, kind))
        if table.n_sites.nunique() > 1:
            found["sizes"] = records(trotter.by_size(table))
        slopes = trotter.fitted_slopes(table)
        return {
            "slopes": slopes,
            "reference_accuracies": self.references,
            "read": self.read,
        } | found

    def scores(self) -> dict[str, float]:
        worst, found = trotter.worst_over_time(self.table), dict[str, float]()
        found["error"] = float(worst.error.min())
        found |= {f"error_order_{p}": e for p, e in worst.groupby("order").error.min().items()}
        if self.device:
            found["device_error"] = float(worst.device_error.min())
        if Fitted.kind in self._kinds:
            found["error_fitted"] = float(
                trotter.worst_over_time(self.table, Fitted.kind).error.min()
            )
        return found

    def frame(self) -> pd.DataFrame:
        return self.table

    def figure(self) -> "Figure":
        from qrc_hw.studies.figures.studies import draw_trotter

        return draw_trotter(self.table, self.references)

    def report(self) -> Report:
        yield self._rows(_OF_IDEAL_GATES)
        yield from reference_lines(self.references)
        for order, slope in trotter.fitted_slopes(self.table).items():
            if slope is not None:
                yield f"order {order}: slope {slope:.2f}"
        if (tolerance := self.tolerance) is not None:
            found = [trotter.cheapest(self.table, tolerance, kind) for kind in self._kinds]
            answer = " or ".join(map(str, filter(None, found)))
            yield f"cheapest within {tolerance:g}: {answer or 'none of these; add smaller `dts`'}"
        if self.table.n_sites.nunique() > 1:
            yield self._rows_by_size()
        if self.device:
            yield self._rows(_OF_THE_DEVICE)
            yield from self._device_lines()

    @property
    def _kinds(self) -> list[str]:
        return list(self.table.circuits.unique())

    def _rows(self, columns: Mapping[str, str]) -> Rows:
        """These columns for every formula, as far as it has them."""
        frames = []
        for kind in self._kinds:
            worst = trotter.worst_over_time(self.table, kind)
            formulas = list(map(trotter.label, worst.to_dict("records")))
            frames.append(worst.reindex(columns=list(columns)).assign(formula=formulas))
        shown = pd.concat([each.dropna(axis="columns", how="all") for each in frames])
        shown = shown.reindex(columns=["formula", *columns]).rename(columns=columns)
        return Rows.of(shown.map(_short))

    def _rows_by_size(self) -> Rows:
        sizes = trotter.by_size(self.table)
        sizes["formula"] = list(map(trotter.label, sizes.to_dict("records")))
        errors = sizes.pivot_table("error", "formula", "n_sites", sort=False)
        return Rows.of(errors.add_prefix("error, N = ").reset_index().map(_short))

    def _device_lines(self) -> Iterator[str]:
        for kind in self._kinds:
            if best := trotter.best_on_device(self.table, kind):
                worst = trotter.worst_over_time(self.table, kind)
                error = worst.device_error[~worst.saturated.astype(bool)].min()
                yield f"best {kind} formula on {self.device}: {best}, with an error of {error:.2g}"
            else:
                yield (
                    f"every {kind} formula is saturated on {self.device}, so none is best; take "
                    'fewer `steps`, or `mitigation="zne"`'
                )
        if self.table.compressed_error.notna().any():
            yield f"the compressed circuit has {self.table.compressed_error.max():.2g}"


def _settings(formula: Trotter | Fitted | None) -> dict[str, Any] | None:
    return vars(formula) if formula else None


def _short(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return float(f"{value:.3g}") if isinstance(value, float) else value
