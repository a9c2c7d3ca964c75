"""Options that mean the same in every command."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Seed = Annotated[int, Option(min=0, help="Seeds the built-in data, the splits and the shots.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Write results and figures here.")]
Force = Annotated[bool, Option("--force", help="Replace an earlier result in that folder.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Preset = Annotated[str, Option(help="hardware or paper; other options override it.")]
SignalNumber = Annotated[int, Option(min=1, help="Which signal of DATA, counted from 1.")]
EngineName = Annotated[str, Option("--engine", help="emulator, aer, dynamics or exact.")]


def _in_panel(panel: str) -> Callable[..., Any]:
    return lambda text, *names, **more: Option(*names, help=text, rich_help_panel=panel, **more)


_data, _model, _circuit, _learning = map(_in_panel, ("Data", "Reservoir", "Circuits", "Learning"))
_pulse = _in_panel("Pulse level (--engine dynamics)")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    column: Annotated[
        list[str] | None, _data("The signal's column, by heading or number; repeat for channels.")
    ] = None
    time_column: Annotated[str | None, _data("The column of times, or none.")] = None
    label_column: Annotated[str | None, _data("The column of labels, or none.")] = None
    layout: Annotated[str | None, _data("rows, columns or long: how a table holds signals.")] = None
    id_column: Annotated[str | None, _data("The column that names each row's signal, or none.")] = (
        None
    )
    header: Annotated[
        str | None, _data("yes or no: whether a first row of numbers is headings.")
    ] = None
    date_order: Annotated[str | None, _data("dmy, mdy or ymd, for dates such as 01/02/03.")] = None
    sheet: Annotated[str | None, _data("A workbook's sheet, by name or number.")] = None


@dataclass(frozen=True)
class DataOptions(ReadOptions):
    data: Annotated[str, Argument(metavar="DATA", help="duffing, logistic, a file or a folder.")]
    test: Annotated[Path | None, _data("Score on this file, not on random splits.")] = None
    random_phase: Annotated[
        bool, _data("Start each Duffing signal at a random time.", "--random-phase")
    ] = False
    n_per_class: Annotated[int | None, _data("Built-in signals per class (100).")] = None

    @property
    def files(self) -> list[str | Path | None]:
        """What may name an input file or folder."""
        return [self.data, self.test]


@dataclass(frozen=True)
class ModelOptions:
    sites: Annotated[int | None, _model("Length of the chain.")] = None
    delta: Annotated[float | None, _model("Strength of the AAH potential.")] = None
    kappa: Annotated[float | None, _model("Strength of the input.")] = None
    interaction: Annotated[float | None, _model("V, between neighbours.")] = None
    initial_state: Annotated[str | None, _model("Such as 10101010, domain_wall or ground.")] = None
    jumps: Annotated[str | None, _model("fermionic, qubit, or none for a closed chain.")] = None
    dephasing: Annotated[float | None, _model("Dephasing rate γ_deph.")] = None
    damping: Annotated[float | None, _model("Damping rate γ_damp.")] = None
    j_mhz: Annotated[float, _model("The hopping J/2π, for times in µs and rates in MHz.")] = 5.0
    t1_us: Annotated[float | None, _model("T1 in place of the rates; qubit jumps.")] = None
    t2_us: Annotated[float | None, _model("T2 in place of the rates; by default 2·T1.")] = None


@dataclass(frozen=True)
class CircuitOptions:
    circuits: Annotated[str | None, _circuit("compressed or trotter.")] = None
    order: Annotated[int | None, _circuit("Trotter order: 1, 2 or 4.")] = None
    dt: Annotated[float | None, _circuit("Trotter step.")] = None
    shots: Annotated[int | None, _circuit("Shots per circuit; 0 for no sampling.")] = None
    device: Annotated[
        str | None,
        _circuit("A snapshot, a calibration file, or none for ideal gates.", metavar="NAME|FILE"),
    ] = None
    mitigation: Annotated[str, _circuit("auto, readout, postselect or none.")] = "auto"
    tiles: Annotated[int | None, _circuit("Use at most this many chains of the device.")] = None


@dataclass(frozen=True)
class PulseOptions:
    sample_rate_mhz: Annotated[float | None, _pulse("Of the waveform generator.")] = None
    bandwidth_mhz: Annotated[float | None, _pulse("Of the control line.")] = None
    dynamics_python: Annotated[Path | None, _pulse("An interpreter that has qiskit-dynamics.")] = (
        None
    )


@dataclass(frozen=True)
class LearningOptions:
    window: Annotated[list[int] | None, _learning("A window length; may be repeated.")] = None
    n_windows: Annotated[int | None, _learning("Windows of each length, per signal.")] = None
    segments: Annotated[int | None, _learning("Stretches of a signal to pool apart.")] = None
    washout: Annotated[int | None, _learning("Steps before the first reading.")] = None
    horizon: Annotated[int | None, _learning("Steps read after the washout.")] = None
    scaling: Annotated[
        str | None, _learning("auto, per_signal, per_channel, or a range LOW:HIGH.")
    ] = None
    readout: Annotated[str | None, _learning("cv or paper.")] = None


def on_cluster(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the option --scheduler."""
    kind = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
    option = inspect.Parameter(
        "scheduler", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind
    )

    def placed(scheduler: str | None, **given: Any) -> None:
        from qrc_hw.parallel import cluster

        with cluster(scheduler) if scheduler else nullcontext():
            command(**given)

    return _standing_for(command, placed, [*inspect.signature(command).parameters.values(), option])


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a group of options as one argument, which Typer sees spelled out."""
    declared = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in declared if is_dataclass(p.annotation)}

    def gathered(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    spelled = [
        member.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for p in declared
        for member in (
            inspect.signature(p.annotation).parameters.values() if p.name in groups else [p]
        )
    ]
    return _standing_for(command, gathered, spelled)


def _standing_for(
    command: Callable[..., None], wrapper: Any, parameters: list[inspect.Parameter]
) -> Callable[..., None]:
    wrapper.__name__, wrapper.__doc__ = command.__name__, command.__doc__
    wrapper.__signature__ = inspect.Signature(parameters)
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper
