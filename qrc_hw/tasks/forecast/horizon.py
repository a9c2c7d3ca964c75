"""A forecast of many steps or channels: chosen in training, and scored from many starts."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Final, NamedTuple

import numpy as np

from qrc_hw import progress
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.datasets.readers.series_columns import MOST_CHANNELS
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.running import host_loop_refusal
from qrc_hw.learning.forecasting.classical import NoFeatures, echo_states_to_try, products_to_try
from qrc_hw.learning.forecasting.features import Readings, Streamed
from qrc_hw.learning.forecasting.predictor import Paths, Roles
from qrc_hw.learning.forecasting.remedies import CHANGES, LINEAR, OFF
from qrc_hw.learning.forecasting.scores import HeldOut, spacing_of_starts
from qrc_hw.learning.forecasting.search import Search
from qrc_hw.learning.forecasting.trained import Trained
from qrc_hw.learning.forecasting.training import Choice, Training
from qrc_hw.learning.recordings import Recording
from qrc_hw.model.feed import Feed
from qrc_hw.tasks.forecast.features import features_by_reach, features_to_try, settings_of
from qrc_hw.tasks.forecast.future import require_room_for, with_known_future
from qrc_hw.tasks.forecast.model import ForecastModel
from qrc_hw.tasks.forecast.path_scores import PathScores
from qrc_hw.tasks.forecast.prepared import FEWEST_TO_TEST, PreparedForecast
from qrc_hw.tasks.forecast.result import WITHOUT_RESERVOIR, ForecastResult
from qrc_hw.workflow.data import LoadedSeries
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.result import Cost

CLOSED_LOOP: Final = "closed_loop"
DIRECT: Final = "direct"
_SCORED_SHARE = 0.75  # of the test part, at most, is the horizon that is scored
_GAIN_AGAINST_NOISE = 4.0  # the first that is tried if there are shots
_PASSES_PER_CANDIDATE = 6  # over the searched samples, with those of its closed loops


class _Evaluated(NamedTuple):
    """One engine's forecaster, its paths from the test part, and all its held-out errors."""

    trained: Trained
    paths: Paths
    held_out: HeldOut


class PreparedHorizon(PreparedForecast):
    """A series that is forecast some steps ahead, directly or in a closed loop.

    Args:
        keeps_test: whether its later part is kept for scoring. If not, all of it trains.

    Attributes:
        horizon: how many steps are forecast.
    """

    def __init__(self, experiment: Experiment, data: LoadedSeries, keeps_test: bool = True) -> None:
        super().__init__(experiment, data)
        series, task = self.series, self.task
        self.horizon, self.roles = task.horizon or task.ahead, self._roles()
        on_a_device = experiment.uses("device") and experiment.device is not None
        strategy = task.strategy or (DIRECT if on_a_device else CLOSED_LOOP)
        self.is_direct = strategy == DIRECT
        self.roles.require_closed_loop(self.is_direct, self.horizon)
        require_room_for(self.horizon, self.roles.n_channels)
        self._has_future = self._knows_future(is_asked=keeps_test and task.horizon is not None)
        n_training = round(task.train_fraction * len(series.values))
        longest, self.training = self._longest_that_fit(n_training if keeps_test else None)
        self._candidates = features_to_try(longest, not (task.lengths or self.is_direct))
        self.features = self._candidates[-1]
        self.task = replace(task, strategy=strategy, **settings_of(longest))
        self._require_varying_targets(keeps_test)
        n_outputs = len(self.roles.targets) * (self.training.n_leads or 1)
        self.require_room(len(self.training.steps), n_outputs + 16 * self.roles.n_channels)

    def streams(self) -> Iterator[Iterable[Feed]]:
        yield self._feeds(self._chosen)

    def sized_feeds(self) -> Iterator[Feed]:
        return self._feeds(Choice(self.features, OFF))

    def check(self, engine: Engine) -> None:
        if not self.is_direct and self.is_a_device(engine):
            raise self._loop_refusal()
        super().check(engine)

    def require_open_loop(self) -> None:
        if not self.is_direct:
            raise self._loop_refusal()
        super().require_open_loop()

    def cost_on(self, engine: Engine) -> Cost:
        cost = super().cost_on(engine)
        is_refused = "device" in cost and not self.is_direct
        return cost | {"no_device": str(self._loop_refusal())} if is_refused else cost

    def seconds(self, engine: Engine) -> float:
        n_looped = 0 if self.is_direct else 2 * len(self._starts) * self._scored + 8 * self.horizon
        return super().seconds(engine) * (1 + n_looped / len(self.training.steps))

    def seconds_to_settle(self) -> float:
        n_tried = len(self._candidates) + len(self.task.gains) * len(self.task.holds)
        share = len(self._search.training.steps) / len(self.training.steps)
        n_passes = 1 if self.is_direct else _PASSES_PER_CANDIDATE
        return n_tried * n_passes * share * super().seconds(self._judge)

    def settled(self) -> Experiment:
        choice = self._chosen
        task = replace(self.task, remedy=choice.remedy, gains=(choice.gain,), holds=(1.0,))
        return replace(self.experiment, task=task, reservoir=self._readings(choice).reservoir)

    def trained_on(self, engine: Engine) -> Trained:
        """The chosen forecaster, with this engine's readings of the whole series."""
        choice = self._chosen
        choice = choice._replace(features=replace(self._readings(choice), engine=engine))
        is_noisy = engine.stands_for_a_device or getattr(engine, "shots", None)
        if is_noisy or self.is_a_device(engine) or not isinstance(self._judge, ExactEngine):
            choice = choice._replace(jitter=0.0, penalty=None)
        return Trained.of(self.training, choice)

    def model_of(self, trained: Trained, held_out: HeldOut | None = None) -> ForecastModel:
        """The model that has learned from the whole series, with intervals from these errors."""
        last, coverage = len(self.series.values) - 1, self.task.coverage
        half_widths = held_out.latest_half_widths(last, coverage) if held_out else None
        recording = Recording(self.series.channels, self.series.time_step)
        return ForecastModel(trained.final, recording, half_widths, coverage)

    def evaluate(self, engine: Engine) -> _Evaluated:
        trained, training = self.trained_on(engine), self.training
        paths = trained.paths(self._starts, self._scored, training.n_training)
        tested = HeldOut(self._starts, paths.values - training.truth(self._starts, self._scored))
        held_out = trained.validated(self._spacing, self._scored).followed_by(tested)
        return _Evaluated(trained, paths, held_out)

    def result(self, evaluated: Mapping[str, _Evaluated]) -> ForecastResult:
        (main, *others), training, series = evaluated, self.training, self.series
        trained, ours, held_out = evaluated[main]
        choice, features = trained.design.choice, self._readings(self._chosen)
        is_whole = self._starts + self._scored < len(series.values)
        starts = self._starts[is_whole]
        paths = {"reservoir": ours.values[is_whole]}
        paths |= {name: evaluated[name].paths.values[is_whole] for name in others}
        paths |= self._baselines(starts, choice, bool(ours.is_stand_in.any()))
        exponent = self.task.lyapunov or series.lyapunov
        scores = PathScores(
            starts,
            paths,
            training.truth(starts, self._scored),
            np.nanvar(series.values[training.n_training - 1 :, self.roles.targets], axis=0),
            training.deviations[self.roles.targets],
            held_out.half_widths(starts, self.task.coverage),
            self.task.coverage,
            int(ours.has_diverged[is_whole].sum()),
            exponent and exponent * series.cadence,
        )
        lead, model = self.task.ahead, self.model_of(trained, held_out)
        is_scored = series.present[starts + lead]
        future = None
        if self._has_future:
            future = model.future(series, self.horizon, trained.design.rows[-1:])
        return ForecastResult(
            series=series,
            ahead=lead,
            remedy=choice.remedy,
            gain=choice.gain,
            hold=features.reservoir.hold,
            reach=features.reach,
            n_train=int(training.learned(training.n_training).sum()),
            steps=starts[is_scored] + lead,
            predictions={
                name: _squeezed(each[is_scored, lead - 1]) for name, each in paths.items()
            },
            is_stand_in=ours.is_stand_in[is_whole][is_scored],
            n_features=features.sizes[-1],
            n_readings=features.readings[-1] if isinstance(features, Streamed) else None,
            engine=main,
            read=self.data.read[0],
            model=self._simulated_model(evaluated, model),
            roles=self.roles,
            strategy=DIRECT if self.is_direct else CLOSED_LOOP,
            n_lags=choice.n_lags,
            paths=scores,
            found_future=future,
        )

    def _simulated_model(
        self, evaluated: Mapping[str, _Evaluated], model: ForecastModel
    ) -> ForecastModel | None:
        """The model or, since a device's would cost QPU time with every use, its rehearsal's."""
        if not self.is_a_device(model.engine):
            return model
        if "rehearsal" not in evaluated:
            return None
        trained, _, held_out = evaluated["rehearsal"]
        return self.model_of(trained, held_out)

    def _baselines(
        self, starts: np.ndarray, ours: Choice, has_stand_ins: bool
    ) -> dict[str, np.ndarray]:
        """Each baseline's paths. All are chosen and trained in the way that ours is."""
        search, training, n_channels = self._search, self.training, self.roles.n_channels
        n_features = self._readings(ours).sizes[-1]
        networks = echo_states_to_try(n_features, n_channels, self.experiment.seed)
        linear = [NoFeatures(n) for n in (1, 2, 4, 8, 16) if n <= training.reach]
        with_our_remedy = ours._replace(gain=1.0)
        choices = {
            "linear": (Search(search.training) if search.remedy else search).best(linear),
            "echo_state": search.best_of(with_our_remedy._replace(features=e) for e in networks),
            "next_generation": search.best(products_to_try(training.reach, n_channels)),
        }
        if ours.remedy in (LINEAR, CHANGES) or has_stand_ins:
            without = with_our_remedy._replace(features=NoFeatures(ours.features.reach))
            without = without._replace(remedy=CHANGES if ours.remedy == CHANGES else LINEAR)
            choices = {WITHOUT_RESERVOIR: search.best_of([without])} | choices
        found = {}
        for name, scored in choices.items():
            trained = Trained.of(training, scored.choice)
            found[name] = trained.paths(starts, self._scored, training.n_training).values
        latest = training.inputs[starts][:, None, self.roles.targets]
        return found | {"persistence": np.repeat(latest, self._scored, axis=1)}

    @cached_property
    def _search(self) -> Search:
        return Search(self.training.searched(), self.task.remedy)

    @cached_property
    def _judge(self) -> Engine:
        """The engine that settings are chosen on."""
        experiment = self.experiment
        is_as_exact = experiment.shots is None and isinstance(experiment.circuits, Compressed)
        return ExactEngine() if is_as_exact else self.rough_engine()

    @cached_property
    def _chosen(self) -> Choice:
        """The best features at one gain, and then the best gain and hold for those."""
        search, gains, reservoirs = self._search, self.task.gains, self.held_reservoirs()
        is_exact = isinstance(self._judge, ExactEngine)
        usual = 1.0 if is_exact else _GAIN_AGAINST_NOISE
        gain = min(gains, key=lambda each: abs(np.log(each / usual)))
        tried = (replace(f, reservoir=reservoirs[0], engine=self._judge) for f in self._candidates)
        with progress.job(self.seconds_to_settle, self.experiment.what_shortens()):
            best = search.best(tried, gain, is_exact)
            features = self._readings(best.choice)
            others = [
                best.choice._replace(features=replace(features, reservoir=reservoir), gain=other)
                for other, reservoir in product(gains, reservoirs)
                if (other, reservoir) != (gain, reservoirs[0])
            ]
            return search.best_of(others, is_exact, best).choice

    def _readings(self, choice: Choice) -> Readings:
        assert isinstance(choice.features, Readings)
        return choice.features

    def _feeds(self, choice: Choice) -> Iterator[Feed]:
        fed = self.training.scaling(choice).fed(self.training.inputs)
        return self._readings(choice).feeds(fed, self.training.steps)

    @cached_property
    def _scored(self) -> int:
        """The horizon that is scored."""
        n_test = len(self.series.values) - self.training.n_training
        return min(self.horizon, int(_SCORED_SHARE * n_test))

    @cached_property
    def _spacing(self) -> int:
        n_test = len(self.series.values) - self.training.n_training
        is_quick = self.is_direct or isinstance(self._judge, ExactEngine)
        return spacing_of_starts(n_test + 1 - self._scored, self._scored, is_quick)

    @cached_property
    def _starts(self) -> np.ndarray:
        """The test part's starts. The last ones run past its end, and only inform intervals."""
        first, stop = self.training.n_training - 1, len(self.series.values) - 1
        return self.training.starts(first, stop, self._spacing)

    def _roles(self) -> Roles:
        series, n_channels = self.series, self.series.values.shape[1]
        if series.drive is not None:
            raise InputError(
                f"{series.name} is one channel that is predicted from its drive alone, so it takes "
                "no `horizon`: the drive's future would have to be known. Give the drive as a "
                "further channel, and name it in `known`"
            )
        if n_channels > MOST_CHANNELS:
            raise InputError(
                f"{series.name} has {n_channels:,} channels, and a forecast takes up to "
                f"{MOST_CHANNELS}. Choose some with `Choices.columns`; an array needs the shape "
                "(n_steps, n_channels)"
            )
        known = tuple(sorted({series.find_channel(name) for name in self.task.known}))
        if series.target in known or len(known) == n_channels:
            raise InputError("what is to be forecast cannot be among the `known` channels")
        return Roles(n_channels, known, series.target)

    def _knows_future(self, is_asked: bool) -> bool:
        """Whether the known channels go on over the horizon. If that is asked, they must."""
        try:
            with_known_future(self.series, self.roles, self.horizon)
        except InputError:
            if is_asked:
                raise
            return False
        return True

    def _longest_that_fit(self, n_training: int | None) -> tuple[Readings, Training]:
        """The first features that leave enough steps, and half of those that the last leave."""
        n_samples = len(self.series.values)
        values = with_known_future(self.series, self.roles, 1 if self._has_future else 0)
        values, n_leads = values[:n_samples], self.horizon if self.is_direct else None
        candidates = list(features_by_reach(self.experiment, self.task))
        trainings = [
            Training(values, self.roles, n_training or n_samples, each.reach, n_leads)
            for each in candidates
        ]
        most = trainings[-1]
        for features, training in zip(candidates, trainings, strict=True):
            n_tested = (training.steps >= training.n_training).sum()
            has_test = n_training is None or n_tested >= max(FEWEST_TO_TEST, 2 * self.task.ahead)
            if (
                has_test
                and training.searched().has_enough
                and 2 * len(training.steps) >= len(most.steps)
            ):
                return features, training
        ahead = (
            f", and {self.horizon:,} steps ahead in a direct forecast," if self.is_direct else ""
        )
        raise self.too_short(
            f"its {n_samples:,} samples, with windows of {most.reach}{ahead} leave too few steps "
            "to train on, to validate and to test"
        )

    def _require_varying_targets(self, keeps_test: bool) -> None:
        series, training = self.series, self.training
        parts = [self._search.training.values]
        if keeps_test:
            parts.append(series.values[training.n_training :])
        for target, part in product(self.roles.targets, parts):
            if np.nanmin(part[:, target]) == np.nanmax(part[:, target]):
                name = series.name
                if self.roles.n_channels > 1:
                    name = f"the channel {series.channel_names[target]!r} of {name}"
                raise InputError(f"{name} is constant over its training or its test part")

    def _loop_refusal(self) -> InputError:
        advice = 'Give `strategy="direct"`, which needs one set of readings'
        return host_loop_refusal("a closed loop", self.horizon, advice)


def _squeezed(values: np.ndarray) -> np.ndarray:
    """Values (n_steps, n_targets), without the last axis if there is one target."""
    return values[:, 0] if values.shape[1] == 1 else values
