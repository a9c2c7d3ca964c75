"""A default chain that grows with the channels of the data."""

from collections.abc import Collection

from qrc_hw.learning.protocols.scales import USUAL_SITES
from qrc_hw.model.inputs import SPREAD
from qrc_hw.workflow.experiment import Experiment


def with_enough_sites(experiment: Experiment, fixed: Collection[str] = ()) -> Experiment:
    """With a site for each channel, if its chain has the usual length and too few for them.

    Args:
        fixed: the settings that the user gave.

    Raises:
        InputError: if those leave too few sites.
    """
    reservoir = experiment.reservoir
    feeds_signals = experiment.uses("data") and not experiment.task.reads_series
    is_usual = reservoir.family is not None and reservoir.n_sites == USUAL_SITES
    is_open = is_usual and reservoir.input_sites in (None, SPREAD) and experiment.uses("reservoir")
    if not (feeds_signals and is_open) or experiment.run_folder or experiment.data.is_built_in:
        return experiment
    experiment = experiment.with_data()
    n_channels = experiment.load_signals().signals[0].shape[1]
    if "reservoir.n_sites" in fixed:
        reservoir.inputs(n_channels)
    if n_channels <= USUAL_SITES:
        return experiment
    return experiment.changed({"reservoir.n_sites": n_channels})
