"""From an experiment to its prepared task: the one place where data is loaded."""

from collections.abc import Collection
from typing import Any

from qrc_hw.learning.protocols.scales import USUAL_SITES
from qrc_hw.model.sites import SPREAD
from qrc_hw.workflow.data import LoadedData, LoadedDataset
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.task import PreparedTask


def prepare(experiment: Experiment, fixed: Collection[str] = ()) -> PreparedTask:
    """The experiment's task, with its data loaded and checked. `fixed` is as for `load`."""
    experiment, data = load(experiment, fixed)
    return experiment.task.prepare(experiment, data)


def load(experiment: Experiment, fixed: Collection[str] = ()) -> tuple[Experiment, Any]:
    """The experiment as its data needs it, and that data. A run folder has both.

    Args:
        fixed: the dotted keys of the settings that the user gave, which stay as they are.

    Raises:
        InputError: for faulty data, or a run folder that holds another experiment.
    """
    if experiment.run_folder is not None:
        from qrc_hw.workflow.stored_run import as_stored  # only here, so that others start sooner

        return as_stored(experiment)
    data = experiment.load_data()
    return with_enough_sites(experiment, data, fixed), data


def with_enough_sites(
    experiment: Experiment, data: LoadedData | None, fixed: Collection[str]
) -> Experiment:
    """The experiment with a site for each channel, if its chain has the usual length and too few.

    Raises:
        InputError: if the `fixed` settings leave too few sites.
    """
    reservoir = experiment.reservoir
    is_usual = reservoir.family is not None and reservoir.n_sites == USUAL_SITES
    is_open = is_usual and reservoir.input_sites in (None, SPREAD) and experiment.uses("reservoir")
    if not is_open or data is None:
        return experiment
    n_channels = (
        data.signals[0] if isinstance(data, LoadedDataset) else data.series[0].inputs
    ).shape[1]
    if "reservoir.n_sites" in fixed:
        reservoir.inputs(n_channels)
    if n_channels <= USUAL_SITES:
        return experiment
    return experiment.changed({"reservoir.n_sites": n_channels})
