"""The task screen: does a series drive the reservoir otherwise than its surrogates do?"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from qrc_hw import progress
from qrc_hw.datasets.containers import Series
from qrc_hw.datasets.readers.in_memory import as_series
from qrc_hw.errors import InputError, check_integer
from qrc_hw.execution.engines.base import Engine
from qrc_hw.learning import surrogates
from qrc_hw.learning.forecasting.features import window_feeds
from qrc_hw.learning.probes import require_response
from qrc_hw.learning.protocols.cuts import pool
from qrc_hw.learning.signals import whole_window_starts
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.types import Count, Tried
from qrc_hw.studies.periodogram import lomb_scargle
from qrc_hw.workflow.data import Data, LoadedSeries
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.preparation import prepare
from qrc_hw.workflow.result import Cost, Report, Result, Rows, cost_lines
from qrc_hw.workflow.result_folder import ResultFolder, result_files, safe_name
from qrc_hw.workflow.runner import result_on
from qrc_hw.workflow.task import LEARNING_KEYS, PreparedTask, Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Null = Literal["ft", "iaaft"]
NULLS = get_args(Null)
LENGTHS = np.array([2, 4, 8, 16])
SURROGATES_PER_TARGET = 20
_MOST_SAMPLES = 1_000_000
_FEWEST_WINDOWS = 100
_MOST_IN_TWO_LEVELS = 0.9
_PAPER_SAMPLES, _PAPER_WASHOUT = 1000, 200


class Screen(Task):
    """Test series against their surrogates, without training.

    Attributes:
        surrogates: for each null. By default 99, and always at least 20 for each series, without
            which no corrected p could reach 0.05.
        nulls: "ft" for Fourier surrogates, and "iaaft".
        recipe: "windows", or "paper" for one run through the central 1,000 samples.
    """

    surrogates: Count | None = None
    nulls: Tried[Null] = NULLS
    recipe: Literal["windows", "paper"] = "windows"

    kind = "screen"
    ignores = LEARNING_KEYS - {"observables"}
    preset = "compressed"
    reads_series = True
    shortened_by = ("fewer `surrogates`",)

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        if preset == "paper":
            return {"engine": "exact", "task.recipe": "paper", "observables": "occupations"}
        return {"engine": "exact"}

    def files(self) -> list[str]:
        return result_files("screen", ("json", "csv"))

    def prepare(self, experiment: Experiment, data: LoadedSeries) -> "PreparedScreen":
        return PreparedScreen(experiment, data)


@dataclass(frozen=True, eq=False)
class Screening:
    """The test of one series.

    Attributes:
        series: the one that was tested.
        n_samples: how many of its samples were used.
        features: for each null, a row for the series and then one for each surrogate.
        scores: for each null, z, p, and p corrected for the number of series.
    """

    series: Series
    n_samples: int
    features: dict[str, np.ndarray]
    scores: dict[str, float]

    def summary(self) -> dict[str, Any]:
        """What was tested, and its scores."""
        return {
            "target": self.series.name,
            "read": self.series.source,
            "n_samples": self.n_samples,
            "n_surrogates": len(next(iter(self.features.values()))) - 1,
            **self.scores,
        }


@dataclass(frozen=True, eq=False)
class Screenings(Result):
    """The tests of all series on each engine, by its name. The main engine comes first."""

    runs: dict[str, list[Screening]]
    read: list[dict[str, Any]]

    @property
    def main(self) -> list[Screening]:
        """The tests on the main engine."""
        return next(iter(self.runs.values()))

    def summary(self) -> list[dict[str, Any]]:
        """A row for each series. Beside a device's scores stand those of the other engines."""
        rows = []
        for index, screening in enumerate(self.main):
            frequencies, power = lomb_scargle(screening.series)
            row = screening.summary() | {"period": float(1 / frequencies[power.argmax()])}
            for name in list(self.runs)[1:]:
                row |= {f"{name}_{k}": v for k, v in self.runs[name][index].scores.items()}
            rows.append(row | {"read": self.read[index]})
        return rows

    def scores(self) -> dict[str, float]:
        """Its row in a sweep's table. With several series, each name ends in the series' number."""
        if len(self.main) == 1:
            return self.main[0].scores
        numbered = enumerate(self.main, 1)
        return {f"{name}_{n}": score for n, one in numbered for name, score in one.scores.items()}

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame([row | {"read": row["read"]["source"]} for row in self.summary()])

    def figure(self, index: int = 0) -> "Figure":
        """The figure of one series, counted from 0."""
        from qrc_hw.studies.figures.screening import draw_screening

        return draw_screening(self.main[index])

    def files(self) -> dict[str, Any]:
        files = {"screen.json": self.document(), "screen.csv": self.frame()}
        for index, names in enumerate(_figure_files([each.series for each in self.main])):
            files |= dict.fromkeys(names, self.figure(index))
        return files

    def report(self) -> Report:
        table, others = self.frame(), list(self.runs)[1:]
        hidden = ("read", *(f"{name}_" for name in others))
        yield Rows.of(table[[column for column in table if not column.startswith(hidden)]])
        for name in others:
            yield f"{name}:"
            yield Rows.of(
                pd.DataFrame({"target": s.series.name} | s.scores for s in self.runs[name])
            )
        yield from cost_lines(self.cost)
        yield "A small p_iaaft means structure beyond the spectrum and the distribution of values."
        yield "It does not show chaos or a strange attractor: a trend or a flare can cause it too."


def _figure_files(all_series: Sequence[Series]) -> list[list[str]]:
    stems = (f"screen_{n}_{safe_name(series.name)}" for n, series in enumerate(all_series, 1))
    return [result_files(stem, ("png", "pdf")) for stem in stems]


class PreparedScreen(PreparedTask):
    """The stretch of each series that is tested, and its surrogates."""

    data: LoadedSeries

    def __init__(self, experiment: Experiment, data: LoadedSeries) -> None:
        super().__init__(experiment, data)
        assert isinstance(experiment.task, Screen)
        self.task = experiment.task
        n_targets = check_integer("the number of targets", len(self.data.series), 1)
        fewest = SURROGATES_PER_TARGET * n_targets
        count = max(99, fewest) if self.task.surrogates is None else self.task.surrogates
        what = f"for {n_targets} target(s), the number of surrogates"
        self.count = check_integer(what, count, fewest, 100_000)
        stretch = _paper_stretch if self.task.recipe == "paper" else _stretch
        self.tested = [stretch(series) for series in self.data.series]
        if "iaaft" in self.task.nulls and self.task.recipe != "paper":
            for series, x in zip(self.data.series, self.tested, strict=True):
                _require_several_levels(x, series.name)

        per_row = 16 * len(LENGTHS) * len(self.observables)  # two numbers for each observable
        kept = n_targets * len(self.task.nulls) + 3  # three working copies
        longest = max(map(len, self.tested))
        require_memory("a series' readings", lambda n: 4 * n * per_row, longest, "samples")
        require_memory("the features", lambda n: n * kept * per_row, self.count, "surrogates")

    def streams(self) -> Iterator[Iterable[Feed]]:
        for _, _, members in self._batches():
            yield self._feeds(members)

    def check(self, engine: Engine) -> None:
        engine.check(self.experiment.reservoir, self._longest_feed(), self.observables)

    def require_response(self, engine: Engine) -> None:
        require_response(engine, self.experiment.reservoir, self._longest_feed(), self.observables)

    def seconds(self, engine: Engine) -> float:
        reservoir, n_members = self.experiment.reservoir, len(self.task.nulls) * (self.count + 1)
        feeds = (feed for x in self.tested for feed in self._feeds([x]))
        return n_members * sum(
            len(f) * engine.seconds(reservoir, f, self.observables) for f in feeds
        )

    def cost_on(self, engine: Engine) -> Cost:
        """No cost, since working it out would draw every surrogate again."""
        return {}

    def evaluate(self, engine: Engine) -> list[Screening]:
        rows: list[dict[str, list[np.ndarray]]] = [{} for _ in self.tested]
        total = len(self.tested) * len(self.task.nulls) * (self.count + 1)
        with progress.bar("surrogates", total) as advance:
            for index, null, members in self._batches():
                rows[index].setdefault(null, []).extend(self._features(engine, members))
                advance(len(members))

        results = []
        for series, x, own in zip(self.data.series, self.tested, rows, strict=True):
            features, scores = {null: np.array(found) for null, found in own.items()}, {}
            for null, found in features.items():
                scores[f"z_{null}"], scores[f"p_{null}"] = surrogates.rank_test(found)
            results.append(Screening(series, int(np.isfinite(x).sum()), features, scores))
        for null in rows[0]:
            corrected = surrogates.holm(np.array([one.scores[f"p_{null}"] for one in results]))
            for result, p in zip(results, corrected.tolist(), strict=True):
                result.scores[f"p_{null}_corrected"] = p
        return results

    def result(self, evaluated: Mapping[str, list[Screening]]) -> Screenings:
        return Screenings(dict(evaluated), self.data.read)

    def reserve(self, folder: ResultFolder) -> None:
        figures = chain.from_iterable(_figure_files(self.data.series))
        folder.reserve([*self.task.files(), *figures])

    def _longest_feed(self) -> Feed:
        return next(self._feeds([max(self.tested, key=len)]))[:1]

    def _batches(self) -> Iterator[tuple[int, str, list[np.ndarray]]]:
        """For each series and null: the series itself and then its surrogates, a few at a time."""
        for index, x in enumerate(self.tested):
            for null in dict.fromkeys(self.task.nulls):
                root = np.random.SeedSequence([self.experiment.seed, index, NULLS.index(null)])
                made = surrogates.many(x, null, self.count, root, self.task.recipe == "paper")
                for number, batch in enumerate(made):
                    yield index, null, batch if number else [x, *batch]

    def _feeds(self, members: list[np.ndarray]) -> Iterator[Feed]:
        """The feeds of these series. Windows that start together share one run."""
        n_nodes = self.experiment.reservoir.n_nodes
        if self.task.recipe == "paper":
            read_at = np.arange(_PAPER_WASHOUT * n_nodes, len(members[0]) * n_nodes)
            yield Feed(np.array(members)[..., None], read_at)
            return
        starts, read_at = _starts(members[0]), LENGTHS * n_nodes - 1
        for x in members:
            yield from window_feeds(x / 2, starts, LENGTHS[-1], read_at, len(self.observables))

    def _features(self, engine: Engine, members: list[np.ndarray]) -> list[np.ndarray]:
        traces = engine.stream(self.experiment.reservoir, self._feeds(members), self.observables)
        if self.task.recipe == "paper":
            (trace,) = traces
            return list(map(pool, trace.values, trace.variance))
        n_windows, rows = len(_starts(members[0])), []
        pieces: list[np.ndarray] = []
        for trace in traces:
            pieces.append(np.reshape([trace.values, trace.variance], (2, len(trace.values), -1)))
            if sum(piece.shape[1] for piece in pieces) == n_windows:
                rows.append(pool(*np.concatenate(pieces, axis=1)))
                pieces = []
        return rows


def screen(
    targets: Sequence[Series | ArrayLike],
    reservoir: Reservoir | None = None,
    engine: Engine | None = None,
    n_surrogates: int | None = None,
    preset: str = Screen.preset,
    nulls: Sequence[str] = NULLS,
    seed: int = Experiment.seed,
) -> list[Screening]:
    """Test each target, in which NaN marks a gap, against Fourier and IAAFT surrogates.

    Args:
        targets: the series to test.
        reservoir: by default the preset's.
        engine: by default the exact one.
        n_surrogates: for each null. By default 99, and always at least 20 for each target.
        preset: "paper" is its recipe: the central 1,000 samples, gaps ignored, in one run.
        nulls: "ft" for Fourier surrogates, and "iaaft".
        seed: of the surrogates.

    Returns:
        For each target, its `scores` (z, p and corrected p for each null) and its `summary()`.

    Raises:
        InputError: for a series that is too short, broken or coarse, or too few surrogates.
    """
    start = Experiment.preset(preset, Screen.kind)
    experiment = replace(
        start.changed({"task.surrogates": n_surrogates, "task.nulls": nulls}),
        reservoir=reservoir or start.reservoir,
        seed=seed,
    )
    in_memory = Data((), in_memory=LoadedSeries([as_series(target) for target in targets]))
    return result_on(prepare(replace(experiment, data=in_memory)), engine).main


def _starts(x: np.ndarray) -> np.ndarray:
    """The samples from which the longest window meets no gap."""
    return whole_window_starts(np.isfinite(x), LENGTHS[-1])


def _stretch(series: Series) -> np.ndarray:
    x = series.one_channel()
    if len(x) > _MOST_SAMPLES:
        raise InputError(
            f"{series.name} spans {len(x):,} cadences; the screen takes {_MOST_SAMPLES:,}"
        )
    if (n_windows := len(_starts(x))) < _FEWEST_WINDOWS:
        raise InputError(
            f"{series.name} is too short or too broken: it has {n_windows} runs of {LENGTHS[-1]} "
            f"samples without a gap, and the screen needs {_FEWEST_WINDOWS}"
        )
    return _standardised(x, series.name)


def _require_several_levels(x: np.ndarray, name: str) -> None:
    """Refuse a series of mostly two values, of which IAAFT falsely flagged one in five."""
    counts = np.unique(x[np.isfinite(x)], return_counts=True)[1]
    if (share := np.sort(counts)[-2:].sum() / counts.sum()) > _MOST_IN_TWO_LEVELS:
        raise InputError(
            f"{share:.0%} of {name} is just two values, which is too coarse for IAAFT surrogates. "
            'Average neighbouring samples, or test the Fourier null alone, by `task.nulls="ft"`'
        )


def _paper_stretch(series: Series) -> np.ndarray:
    x = _standardised(series.one_channel()[series.present], series.name)
    x = x[np.abs(x) <= 5]
    if len(x) < 2 * _PAPER_WASHOUT:
        raise InputError(
            f"{series.name} has {len(x)} samples; the paper's recipe needs {2 * _PAPER_WASHOUT}"
        )
    start = max(0, (len(x) - _PAPER_SAMPLES) // 2)
    return _standardised(x[start : start + _PAPER_SAMPLES], series.name)


def _standardised(x: np.ndarray, name: str) -> np.ndarray:
    if np.nanmin(x) == np.nanmax(x):
        raise InputError(f"{name} is constant, so there is nothing to test")
    return (x - np.nanmean(x)) / np.nanstd(x)
