"""Which settings to name when a job turns out to be long."""

from qrc_hw.learning.protocols.windows import Continuous
from qrc_hw.model.traits import Trait
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.tasks import Compare, Predict, Screen


def what_shortens(experiment: Experiment, *first: str) -> str:
    """A sentence that lists changes to this experiment, after the caller's own."""
    task, reservoir = experiment.task, experiment.reservoir
    if isinstance(task, Predict):
        return "To shorten it, take fewer signals, or train a smaller model."
    has_protocol = experiment.uses("protocol")
    is_continuous = isinstance(experiment.protocol, Continuous)
    has_device = experiment.uses("device") and experiment.device is not None
    is_slow_engine = not {"aer", "dynamics"}.isdisjoint(experiment.engine_names)
    applies = {
        "--engine emulator": is_slow_engine,
        "fewer --sites": True,
        "--interaction 0": reservoir.interaction,
        "--jumps none": not reservoir.traits.isdisjoint({Trait.QUBIT_JUMPS, Trait.DEPHASING}),
        "--device none": has_device,
        "fewer --shots": experiment.uses("shots") and (has_device or reservoir.reset_sites),
        "fewer --n-windows": has_protocol and not is_continuous,
        "a shorter --washout or --horizon": has_protocol and is_continuous,
        "a smaller --n-per-class": has_protocol and experiment.data.is_built_in,
        "a smaller --length": task.reads_series and not isinstance(task, Screen),
        "fewer --surrogates": isinstance(task, Screen),
        "fewer --steps": isinstance(task, Compare),
    }
    *changes, last = [*first, *(change for change, is_of_use in applies.items() if is_of_use)]
    return f"To shorten it, take {', '.join(changes)}{' or ' if changes else ''}{last}."
