"""The task forecast: its settings, and the function that runs it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from numpy.typing import ArrayLike
from pydantic import Field

from qrc_hw.datasets.choices import NameOrNumber
from qrc_hw.datasets.containers import Series
from qrc_hw.datasets.readers.grid import MAX_SAMPLES
from qrc_hw.datasets.readers.in_memory import as_series
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine, SamplingEngine
from qrc_hw.execution.plan import device_circuits
from qrc_hw.learning.forecasting.features import STRETCH
from qrc_hw.learning.forecasting.remedies import Remedy
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.base import default_of
from qrc_hw.settings.types import NONE, Count, Natural, OneOrMore, Positive, Tried
from qrc_hw.tasks.forecast.horizon import DIRECT, PreparedHorizon
from qrc_hw.tasks.forecast.model import DEFAULT_COVERAGE
from qrc_hw.tasks.forecast.one_lead import PreparedLead
from qrc_hw.tasks.forecast.prepared import PreparedForecast
from qrc_hw.tasks.forecast.result import ERRORS_FILE, FUTURE_FILE, MODEL_FILE, ForecastResult
from qrc_hw.workflow.data import LoadedSeries
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.preparation import prepare
from qrc_hw.workflow.runner import result_on
from qrc_hw.workflow.task import LEARNING_KEYS, Task

FREE_RUNNING = "free_running"
StepCount = Annotated[Count, Field(le=MAX_SAMPLES)]
Strategy = Literal["closed_loop", "direct"]
_OF_PATHS = ("strategy", "known", "coverage", "lyapunov")


class Forecast(Task):
    """Predict a series from the windows that end at each step or, with resets, as it goes by.

    Args:
        ahead: how many steps ahead the main score is taken.
        train_fraction: the share to train on; the rest is scored.
        lengths: of the windows; by default eight, from 1 to 16.
        gains: factors on the input, of which the best on the training part is used. Those above 1
            are left out if the input has a range, as with the encoding "state".
        holds: factors on the hold at a fixed kappa·hold; again the best.
        readings: with resets, how many of the latest readings the readout sees; again the best.
            By default 1 to 12, counting each node. Any reset or reading in mid-circuit counts, as
            with the encoding "state".
        stretch: with resets, the steps that one circuit reads.
        washout: with resets, the steps before a circuit's first reading; by default 10. Scattered
            gaps shorten the default lengths, readings and washout.
        remedy: for a series that leaves its training range: "levels", "linear" or "changes", or
            "off" for the reservoir alone. By default the best on the training part.
        horizon: how many values to give past the end. Forecasts of all these steps are then scored
            from many starts, as they are for several channels. By default as many as `ahead`.
        strategy: "closed_loop" feeds each forecast back. "direct" has a readout for each step, from
            one set of readings, and is the default on a device or its rehearsal.
        known: channels whose future is known, by heading or by number from 1. They go on in rows
            after the series' end.
        coverage: the share of the values that prediction intervals are meant to hold.
        lyapunov: the series' largest exponent, per unit of its times, per day for dates, or else
            per step. The valid time is then given in Lyapunov times.
    """

    ahead: StepCount = 1
    train_fraction: Annotated[Positive, Field(lt=1)] = 2 / 3
    lengths: Tried[StepCount] | None = None
    gains: Tried[Positive] = (0.5, 1.0, 2.0, 4.0)
    holds: Tried[Positive] = (1.0,)
    readings: Tried[Annotated[Count, Field(le=10_000)]] | None = None
    stretch: StepCount = STRETCH
    washout: Annotated[Natural, Field(le=MAX_SAMPLES)] | None = None
    remedy: Remedy | None = None
    horizon: StepCount | None = None
    strategy: Strategy | None = None
    known: OneOrMore[NameOrNumber] = ()
    coverage: Annotated[Positive, Field(lt=1)] = DEFAULT_COVERAGE
    lyapunov: Positive | None = None

    kind = "forecast"
    ignores = LEARNING_KEYS - {"observables"}
    preset = "compressed"
    reads_series = True
    shortened_by = ("a smaller `length`",)

    def __post_init__(self) -> None:
        if self.horizon and self.ahead > self.horizon:
            raise InputError(
                "`ahead` names one of the steps of the `horizon`, and cannot exceed it"
            )

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        if preset == FREE_RUNNING:
            gains = [0.5, 1.0, 2.0, 4.0, 8.0]
            return {"engine": "exact", "data.source": "lorenz", "task.gains": gains}
        if preset == "streaming":
            gains = [0.05, 0.125, 0.25, 0.5, 1.0, 1.5]
            return {"data.source": "narma", "task.gains": gains, "task.holds": [1.0, 1.4]}
        return {"engine": "exact", "data.source": "narma"}

    @staticmethod
    def without_choices(fixed: Iterable[str]) -> dict[str, Any]:
        """The changes that stop it from varying some settings.

        Args:
            fixed: the dotted keys of those settings.
        """
        factors = {
            "reservoir.kappa": "task.gains",
            "reservoir.hold": "task.holds",
            "circuits.dt": "task.holds",  # which it has to divide
        }
        return {factors[key]: [1.0] for key in fixed if key in factors}

    @classmethod
    def preset_for(cls, settings: Mapping[str, Any]) -> str:
        return cls.preset if settings.get("horizon") in (None, NONE) else FREE_RUNNING

    def channels_to_read(self) -> Sequence[str]:
        return ()

    def files(self) -> list[str]:
        return [*super().files(), FUTURE_FILE, ERRORS_FILE, MODEL_FILE]

    def prepare(self, experiment: Experiment, data: LoadedSeries) -> PreparedForecast:
        series = require_one_series(data)
        if self.horizon or series.values.shape[1] > 1:
            return PreparedHorizon(experiment, data)
        for name in _OF_PATHS:
            if getattr(self, name) != default_of(Forecast, name):
                raise InputError(f"`task.{name}` has no effect on one channel without a `horizon`")
        return PreparedLead(experiment, data)


def require_one_series(data: LoadedSeries) -> Series:
    """The one series of this data. Raises InputError if it has several."""
    if len(data.series) > 1:
        raise InputError(f"these files hold {len(data.series)} series, and a forecast takes one")
    return data.series[0]


def experiment_on(
    series: Series,
    settings: Mapping[str, Any],
    reservoir: Reservoir | None,
    engine: Engine | None,
    target: str | int | None,
) -> Experiment:
    """The experiment that forecasts a series in memory, with the noise that this engine has.

    Args:
        settings: those of the task. Any that are None stay as the preset has them.
    """
    given = {name: value for name, value in settings.items() if value is not None}
    experiment = Experiment.preset(Forecast.preset_for(given), Forecast.kind)
    reservoir = experiment.reservoir if reservoir is None else reservoir
    if target is not None:
        series = replace(series, target=series.find_channel(target))
    has_paths = "horizon" in given or series.values.shape[1] > 1
    if has_paths and engine is not None and engine.stands_for_a_device:
        given.setdefault("strategy", DIRECT)
    experiment = replace(experiment, task=replace(experiment.task, **given), reservoir=reservoir)
    if isinstance(engine, SamplingEngine):  # the choice of a gain may depend on these
        circuits = engine.circuits_for(reservoir) or device_circuits(reservoir)
        experiment = replace(
            experiment, engine_name="emulator", circuits=circuits, shots=engine.shots
        )
    if engine is not None and not engine.stands_for_a_device:
        experiment = replace(experiment, device=None)
    return Experiment.of(series, experiment)


def forecast(
    series: Series | ArrayLike,
    ahead: int = Forecast.ahead,
    train_fraction: float = Forecast.train_fraction,
    lengths: Sequence[int] | None = None,
    reservoir: Reservoir | None = None,
    engine: Engine | None = None,
    gains: Sequence[float] | None = None,
    remedy: Remedy | None = None,
    *,
    horizon: int | None = None,
    target: str | int | None = None,
    known: Sequence[str | int] = (),
    strategy: Strategy | None = None,
    coverage: float = Forecast.coverage,
    lyapunov: float | None = None,
) -> ForecastResult:
    """Train on the start of a series, score on the rest, and go on past its end.

    The scaling, the ridge penalty, the best of the `gains` and the `remedy` for a trend all come
    from the training part alone. Steps whose windows or target meet a gap are left out. A reservoir
    with resets is read as the series goes by; for its further settings, use
    `Experiment.preset("streaming", "forecast")`.

    Args:
        series: (n_steps,) or (n_steps, n_channels), pandas data, or a `Series`. NaN marks a gap.
        ahead: how many steps ahead the main score is taken.
        train_fraction: the share to train on; the rest is scored.
        lengths: of the windows that the reservoir is fed; by default eight, from 1 to 16.
        reservoir: by default that of the preset "compressed" or, with a horizon, "free_running".
        engine: by default the exact one.
        gains: factors on the input to choose among; by default the preset's.
        remedy: for a series that leaves its training range: "levels", "linear" or "changes", or
            "off" for the reservoir alone. By default it is chosen.
        horizon: how many values to give past the end, all of which are then scored from many
            starts. By default as many as `ahead`.
        target: the one channel to forecast from all, by its heading or its number from 1. By
            default all are forecast.
        known: channels whose future is known, by heading or by number from 1. They go on in rows
            after the series' end.
        strategy: "closed_loop" feeds each forecast back. "direct" has a readout for each step, and
            is the default on a device or its rehearsal.
        coverage: the share of the values that prediction intervals are meant to hold.
        lyapunov: the series' largest exponent, as for `qrc.tasks.Forecast`. The valid time is then
            given in Lyapunov times.

    Raises:
        InputError: for a series that is too short or constant.
    """
    settings = {
        "ahead": ahead,
        "train_fraction": train_fraction,
        "lengths": lengths,
        "gains": gains,
        "remedy": remedy,
        "horizon": horizon,
        "known": known,
        "strategy": strategy,
        "coverage": coverage,
        "lyapunov": lyapunov,
    }
    experiment = experiment_on(as_series(series), settings, reservoir, engine, target)
    return result_on(prepare(experiment), engine)
