"""The result of the study of capacity."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from qrc_hw.studies.capacity import steps_to_forget
from qrc_hw.workflow.result import Report, Result, Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EXACT, UNCOUPLED = "exact", "uncoupled"

ByOrder = Mapping[int, float]


@dataclass(frozen=True, eq=False)
class Measured:
    """What one engine's readings give. Each mapping goes by shots, which are infinite for none.

    Attributes:
        table: a row for each function and each number of `shots`. A function is a product of
            Legendre polynomials, with its `degree`, its `delays` and its `capacity`, which is 0
            below the `threshold`.
        independent_readings: the rank of the readings without shots, which bounds the total.
        resolvable: the resolvable expressive capacity, in which the constant counts as one.
        parity: the capacity for the parity of the latest bits, by their number.
        narma: the NMSE on held-out steps, by the order.
        linear_narma: the NMSE of a linear model of the raw input, by the order of NARMA.
        forgetting: after each step, the rms distance between the readings from two initial states.
    """

    table: pd.DataFrame
    independent_readings: int
    resolvable: Mapping[float, float]
    parity: Mapping[float, ByOrder]
    narma: Mapping[float, ByOrder]
    linear_narma: ByOrder
    forgetting: np.ndarray

    def by_degree(self) -> pd.DataFrame:
        """Summed capacities, with a row for each number of shots and a column for each degree."""
        return self.table.pivot_table("capacity", "shots", "degree", "sum")

    def by_delay(self) -> pd.DataFrame:
        """The linear memory, with a row for each number of shots and a column for each delay."""
        linear = self.table[self.table.degree == 1]
        return linear.assign(delay=linear.delays.astype(int)).pivot_table(
            "capacity", "shots", "delay"
        )

    def rows(self) -> list[dict[str, Any]]:
        """The figures for each number of shots, as JSON has them. The last row has no shots."""
        degrees, delays = self.by_degree(), self.by_delay()
        thresholds = self.table.groupby("shots").threshold.max()
        return [
            {
                "shots": None if np.isinf(shots) else int(shots),
                "total": float(degrees.loc[shots].sum()),
                "by_degree": degrees.loc[shots].tolist(),
                "by_delay": delays.loc[shots].tolist(),
                "threshold": float(thresholds[shots]),
                "resolvable": float(self.resolvable[shots]),
                "parity": _by_text(self.parity.get(shots, {})),
                "narma": _by_text(self.narma[shots]),
            }
            for shots in degrees.index
        ]


@dataclass(frozen=True, eq=False)
class Capacity(Result):
    """The result of `capacity_study`.

    Attributes:
        engine: "exact", or the name of the device that was rehearsed.
        main: what its readings give, such as `parity`, `narma` and `resolvable`, each by shots.
        beside: the same for "uncoupled" and, with a device, for "exact".
    """

    engine: str
    main: Measured
    beside: Mapping[str, Measured]

    @property
    def forgetting(self) -> np.ndarray:
        """After each step, the rms distance between the readings from two initial states."""
        return self.main.forgetting

    @property
    def table(self) -> pd.DataFrame:
        """A row for each function and number of `shots`: its `degree`, `delays` and `capacity`."""
        return self.main.table

    @property
    def independent_readings(self) -> int:
        """The `independent_readings` of `main`."""
        return self.main.independent_readings

    def by_degree(self) -> pd.DataFrame:
        """The summed capacities of `main`, by shots and degree."""
        return self.main.by_degree()

    def by_delay(self) -> pd.DataFrame:
        """The linear memory of `main`, by shots and delay."""
        return self.main.by_delay()

    @property
    def steps_to_forget(self) -> int | None:
        """After how many steps `forgetting` stays below a hundredth of its peak; None if never."""
        return steps_to_forget(self.forgetting)

    def summary(self) -> dict[str, Any]:
        rows = self.main.rows()
        return {
            "engine": self.engine,
            "total_capacity": rows[-1]["total"],
            "linear_memory": rows[-1]["by_degree"][0],
            "independent_readings": self.independent_readings,
            "steps_to_forget": self.steps_to_forget,
            "forgetting": self.forgetting.tolist(),
            "rows": rows,
            "beside": {name: each.rows() for name, each in self.beside.items()},
            "linear_narma": _by_text(self.main.linear_narma),
        }

    def scores(self) -> dict[str, float]:
        summary = self.summary()
        *sampled, unsampled = summary["rows"]
        return (
            {key: summary[key] for key in ("total_capacity", "linear_memory")}
            | {f"capacity_{row['shots']}_shots": row["total"] for row in sampled}
            | {f"resolvable_{row['shots']}_shots": row["resolvable"] for row in sampled}
            | {f"parity_{order}": value for order, value in unsampled["parity"].items()}
            | {f"narma_{order}": value for order, value in unsampled["narma"].items()}
            | {f"baseline_narma_{order}": value for order, value in self.main.linear_narma.items()}
            | {f"{name}_capacity": rows[-1]["total"] for name, rows in summary["beside"].items()}
        )

    def frame(self) -> pd.DataFrame:
        return self.table

    def figure(self) -> "Figure":
        from qrc_hw.studies.figures.capacity import draw_capacity

        return draw_capacity(self)

    def report(self) -> Report:
        named = [(self.engine, row) for row in self.main.rows()]
        named += [(name, each.rows()[-1]) for name, each in self.beside.items()]
        labels = [[name, f"{row['shots']:,}" if row["shots"] else "none"] for name, row in named]
        rows = [row for _, row in named]
        degrees = [f"degree {degree}" for degree, _ in enumerate(rows[0]["by_degree"], 1)]
        capacities = [(row["total"], *row["by_degree"], row["resolvable"]) for row in rows]
        yield Rows(
            ["engine", "shots", "total", *degrees, "resolvable", "threshold"],
            [
                [*label, *(f"{each:.2f}" for each in own), f"{row['threshold']:.2g}"]
                for label, own, row in zip(labels, capacities, rows, strict=True)
            ],
        )
        yield f"The total cannot exceed the {self.independent_readings} independent readings."
        if rows[0]["parity"] or self.main.linear_narma:
            yield from self._tasks_report(labels, rows)
        if self.steps_to_forget is None:
            yield f"The initial state is not forgotten within {len(self.forgetting)} steps."
        else:
            yield (
                f"A hundredth of the initial state's effect is left after {self.steps_to_forget} "
                "steps."
            )

    def _tasks_report(self, labels: list[list[str]], rows: list[dict[str, Any]]) -> Report:
        parities = list(rows[0]["parity"])
        linear = {"parity": dict.fromkeys(parities, 0.0), "narma": self.main.linear_narma}
        yield Rows(
            ["engine", "shots"]
            + [f"parity {order}" for order in parities]
            + [f"NARMA {order}" for order in self.main.linear_narma],
            [
                label
                + [f"{capacity:.2f}" for capacity in row["parity"].values()]
                + [f"{error:.2g}" for error in row["narma"].values()]
                for label, row in zip([*labels, ["linear", ""]], [*rows, linear], strict=True)
            ],
        )
        yield "Parity is a capacity, of at most 1. NARMA is an NMSE, so less is better."


def _by_text(by_order: ByOrder) -> dict[str, float]:
    return {str(order): value for order, value in by_order.items()}
