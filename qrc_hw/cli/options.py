"""Options, each declared once with the setting that it changes. None has a default of its own."""

import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from qrc_hw.cli import wording
from qrc_hw.errors import QrcError, SettingError


@dataclass(frozen=True)
class Option:
    """One option of a command.

    Attributes:
        name: as in Python; `n_windows` is typed as --n-windows.
        key: the setting that takes its value; None if the command reads it itself.
        argument: for a positional argument, its name in the help, such as "DATA".
        alias: a second spelling, such as "--target".
        in_python: the argument that it stands for, if neither its name nor its key says so.
    """

    name: str
    kind: Any
    help: str
    key: str | None = None
    panel: str | None = None
    metavar: str | None = None
    argument: str | None = None
    is_required: bool = False
    alias: str | None = None
    in_python: str | None = None

    @property
    def flag(self) -> str:
        """Its name as it is typed."""
        return f"--{self.name.replace('_', '-')}"

    def stands_for(self, name: str) -> bool:
        """Whether it gives Python's argument, or the setting, of this name."""
        is_named = name in (self.name, self.in_python) or f".{self.key}".endswith(f".{name}")
        return is_named and not self.argument

    def spelled(self, value: str | None) -> str:
        """The option with this value, as it is typed."""
        if value == "False":
            return f"--no-{self.flag[2:]}"
        return self.flag if value in (None, "True", "…") else f"{self.flag} {value}"

    def parameter(self) -> inspect.Parameter:
        """The option as a function's parameter, which is how Typer reads it."""
        if self.argument:
            info = typer.Argument(metavar=self.argument, help=self.help)
        else:
            spellings = [self.flag] if self.kind is bool else []  # without Typer's --no-… twin
            if self.alias:
                spellings = [self.flag, self.alias]
            info = typer.Option(
                *spellings, help=self.help, metavar=self.metavar, rich_help_panel=self.panel
            )
        return inspect.Parameter(
            self.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if self.is_required else None,
            annotation=Annotated[self.kind if self.is_required else self.kind | None, info],
        )


@dataclass(frozen=True)
class Given:
    """What was typed.

    Attributes:
        values: of the options that were given, by name.
        changes: the settings that they name, by dotted key.
    """

    values: dict[str, Any]
    changes: dict[str, Any]

    def get(self, name: str) -> Any:
        """The value of the option with this name; None if it was not given."""
        return self.values.get(name)


def takes(*options: Option | Sequence[Option]) -> Callable[[Callable[[Given], None]], Any]:
    """Make a command of a function that takes a `Given`."""
    listed = [one for each in options for one in ([each] if isinstance(each, Option) else each)]

    wording.declare(listed)

    def decorate(function: Callable[[Given], None]) -> Any:
        def command(**typed: Any) -> None:
            values = {name: value for name, value in typed.items() if value not in (None, [])}
            changes = {o.key: values[o.name] for o in listed if o.key and o.name in values}
            with _naming_options(listed, values), _placed(values.get(SCHEDULER.name)):
                function(Given(values, changes))

        parameters = [option.parameter() for option in listed]
        command.__name__, command.__doc__ = function.__name__, function.__doc__
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in parameters}
        return command

    return decorate


@contextmanager
def _naming_options(options: Sequence[Option], given: Collection[str]) -> Iterator[None]:
    """Within it, messages name these options in the place of Python's arguments."""
    with wording.speaking_of(options):
        try:
            yield
        except QrcError as error:
            message = str(error)
            if isinstance(error, SettingError):  # it names the option that gave the value, if any
                key = error.key.partition("[")[0]
                for option in options:
                    if option.name in given and option.key == key:
                        message = error.naming(option.argument or option.flag)
            raise QrcError(wording.in_options(message)) from error


def _placed(scheduler: str | None) -> Any:
    if scheduler is None:
        return nullcontext()
    from qrc_hw.parallel import cluster

    return cluster(scheduler)


def _panel(title: str, *options: Option) -> list[Option]:
    return [replace(option, panel=title) for option in options]


def data_argument(text: str, kind: Any = str, is_required: bool = True) -> Option:
    """The argument that names a command's data."""
    return Option("data", kind, text, "data.source", argument="DATA", is_required=is_required)


def out_option(text: str = "Write results, figures and experiment.toml here.") -> Option:
    """The option --out, with this help text."""
    return Option("out", Path, text, metavar="DIR")


SET = Option(
    "set",
    list[str],
    "Change any setting, as in reservoir.delta=3; may be repeated.",
    metavar="KEY=VALUE",
)
FORCE = Option("force", bool, "Replace an earlier result in that folder.")
JSON = Option("json", bool, "Print JSON instead of a table.")
COMMON = [SET, out_option(), FORCE, JSON]

SEED = Option("seed", int, "Seeds the built-in data, the splits and the shots.", "seed")
PRESET = Option(
    "preset",
    str,
    "hardware, faithful, multiscale, streaming, free_running, compressed or paper; options "
    "override it.",
)
BUDGET = Option("max_qpu_seconds", float, "Take as many windows and shots as this budget buys.")
ENGINE = Option("engine", str, "emulator, aer, dynamics or exact.", "engine")
SCHEDULER = Option("scheduler", str, "Run on this Dask cluster.", metavar="ADDRESS")
FILE_OR_DATA = Option(
    "what",
    str,
    "An experiment's FILE.toml, or data: to classify, or as its --preset has it.",
    argument="FILE.toml|DATA",
    is_required=True,
)
ONE_SIGNAL = [
    data_argument("duffing, logistic or a file.", is_required=False),
    Option("signal", int, "Which signal of DATA, counted from 1.", "task.signal"),
    Option("steps", int, "How many of its samples to feed.", "task.steps"),
]
FORMULA = [
    Option("order", int, "Trotter order: 1, 2 or 4.", "task.trotter.order"),
    Option("dt", float, "Trotter step.", "task.trotter.dt"),
]

READING = _panel(
    "Data",
    Option(
        "column",
        list[str],
        "The signal's column, by heading or number; repeat for channels.",
        "data.choices.columns",
    ),
    Option(
        "label_column",
        str,
        "The column to predict: labels, numbers or a series; or none. Built-in: lyapunov, forcing.",
        "data.choices.label_column",
        alias="--target",
    ),
    Option(
        "missing",
        list[str],
        "A number or word that marks a missing sample, or none; may be repeated.",
        "data.choices.missing",
        metavar="VALUE",
    ),
    *(
        Option(name, str, text, f"data.choices.{name}")
        for name, text in {
            "time_column": "The column of times, or none.",
            "layout": "rows, columns, long or months: how a table holds its samples.",
            "id_column": "The column that names each row's signal or series, or none.",
            "series": "Of several series in a file, the name of one, or all.",
            "header": "yes or no: whether a first row of numbers is headings.",
            "date_order": "dmy, mdy or ymd, for dates such as 01/02/03.",
            "repeated_times": "first, last, mean or keep: for rows that have the same time.",
            "spacing": "rows: each row is one step. times: every absent time is a gap.",
            "sheet": "A workbook's sheet, by name or number.",
        }.items()
    ),
)
GROUP_COLUMN = Option(
    "group_column",
    str,
    "The column of subjects or stars, whose signals stay on one side of a split.",
    "data.choices.group_column",
    "Data",
)
LABELLED = READING + _panel(
    "Data",
    GROUP_COLUMN,
    Option("test", Path, "Score on this file, not on random splits.", "data.test"),
    Option(
        "random_phase", bool, "Start each Duffing signal at a random time.", "data.random_phase"
    ),
    Option("n_per_class", int, "Built-in signals per class.", "data.n_per_class"),
)

MODEL = _panel(
    "Reservoir",
    Option("reservoir", str, "aah, disordered, fibonacci, thue_morse or ising.", "reservoir.kind"),
    Option(
        "graph",
        str,
        "Of an Ising model: chain, ring, complete, or a device to take a patch of.",
        "reservoir.graph",
    ),
    Option("circuit", Path, "Your own step, in OpenQASM 3.", "reservoir.qasm", metavar="FILE"),
    Option("encoding", str, "How the input enters: field or state.", "reservoir.encoding"),
    Option(
        "ancillas",
        float,
        "Read each step through ancillas of this strength, up to 1.",
        "reservoir.ancillas.strength",
        metavar="STRENGTH",
    ),
    Option("sites", int, "Length of the chain.", "reservoir.n_sites"),
    Option("delta", float, "Strength of the AAH potential.", "reservoir.delta"),
    Option("kappa", float, "Strength of the input.", "reservoir.kappa"),
    Option("interaction", float, "V, between neighbours.", "reservoir.interaction"),
    Option("initial_state", str, "Such as 10101010, +0+0 or ground.", "reservoir.initial_state"),
    Option(
        "reset_site",
        list[int],
        "Read and reset after each input value; may be repeated.",
        "reservoir.reset_sites",
    ),
    Option("jumps", str, "fermionic, qubit, or none for a closed chain."),
    Option("dephasing", float, "Dephasing rate γ_deph."),
    Option("damping", float, "Damping rate γ_damp."),
    Option("j_mhz", float, "The hopping J/2π, for times in µs and rates in MHz."),
    Option("t1_us", float, "T1 in place of the rates; qubit jumps."),
    Option("t2_us", float, "T2 in place of the rates; by default 2·T1."),
    Option("excited_population", float, "With T1, the share of level 1 that heating leads to."),
    Option(
        "rates_from",
        str,
        "Each site's T1 and T2, from this device's best tile.",
        metavar="NAME|FILE",
    ),
)

SHOTS = Option("shots", int, "Shots per circuit; 0 for no sampling.", "shots")
DEVICE = Option(
    "device",
    str,
    "A snapshot, a calibration file, or none for ideal gates.",
    "device",
    metavar="NAME|FILE",
)
NOISE = Option("noise", str, "The rehearsal's: realistic, or calibrated as published.", "noise")
MITIGATION = Option("mitigation", str, "auto, readout, postselect, zne or none.", "mitigation")
TILES = Option("tiles", int, "Use at most this many chains of the device.", "tiles")
CIRCUITS = _panel(
    "Circuits",
    Option("circuits", str, "compressed, trotter or fitted.", "circuits.kind"),
    Option("order", int, "Trotter order: 1, 2 or 4.", "circuits.order"),
    Option("dt", float, "Trotter step.", "circuits.dt"),
    Option("span", int, "Input values in a fitted block.", "circuits.span"),
    Option("layers", int, "Layers of gates in a fitted block; odd.", "circuits.layers"),
    SHOTS,
    DEVICE,
    NOISE,
    MITIGATION,
    TILES,
    Option("twirling", bool, "Twirl gates and readout.", "ibm.twirling"),
    Option("dynamical_decoupling", bool, "Pulse the qubits that wait.", "ibm.dynamical_decoupling"),
)

PULSE = _panel(
    "Pulse level (--engine dynamics)",
    Option("sample_rate_mhz", float, "Of the waveform generator.", "line.sample_rate_mhz"),
    Option("bandwidth_mhz", float, "Of the control line.", "line.bandwidth_mhz"),
    Option(
        "impulse_response",
        Path,
        "The line's measured response: times and values.",
        "line.impulse_response",
        metavar="FILE",
    ),
    Option("predistort", bool, "Make up for the line.", "line.predistort"),
    Option("range_mhz", float, "The largest shift that the generator gives.", "line.range_mhz"),
    Option("idle_mhz", float, "Park the sites this far off resonance.", "line.idle_mhz"),
    Option("ramp_ns", float, "Of the ramps into and out of resonance.", "line.ramp_ns"),
    Option("mhz_per_volt", float, "Give the waveforms in volts too.", "line.mhz_per_volt"),
    Option(
        "anharmonicity_mhz", float, "Use transmons with this α/2π.", "transmons.anharmonicity_mhz"
    ),
    Option("levels", int, "Of each transmon; by default enough.", "transmons.levels"),
    Option("zz_mhz", float, "Static ZZ between coupled transmons.", "transmons.zz_mhz"),
    Option("crosstalk", float, "The share of a pulse on its neighbours.", "transmons.crosstalk"),
    Option("integrator", str, "auto, or qiskit-dynamics for transmons too.", "integrator"),
    Option("dynamics_python", Path, "An interpreter that has qiskit-dynamics.", in_python="python"),
)

N_WINDOWS = Option("n_windows", int, "Windows of each kind, per signal.", "protocol.n_windows")
READOUT = Option("readout", str, "cv, signed or paper.", "readout")
LEARNING = _panel(
    "Learning",
    Option("window", list[int], "A window length; may be repeated.", "protocol.lengths"),
    Option("stride", int, "Samples that are averaged into one input value.", "protocol.stride"),
    N_WINDOWS,
    Option("segments", int, "Stretches of a signal to pool apart.", "protocol.n_segments"),
    Option("washout", int, "Steps before the first reading.", "protocol.washout"),
    Option(
        "horizon", int, "Steps read after the washout; or those of a forecast.", "protocol.horizon"
    ),
    Option("scaling", str, "auto, per_signal, per_channel, or a range LOW:HIGH.", "input_scaling"),
    READOUT,
)

HORIZON = Option("horizon", int, "How many values to give past the end.", "task.horizon")
FORECAST = _panel(
    "Forecast",
    Option("ahead", int, "How many steps ahead to score.", "task.ahead"),
    Option("strategy", str, "closed_loop, or direct as on a device.", "task.strategy"),
    Option(
        "known",
        list[str],
        "A column whose future is known; may be repeated.",
        "task.known",
        metavar="COLUMN",
    ),
    Option("coverage", float, "Of the prediction intervals; by default 0.9.", "task.coverage"),
    Option("lyapunov", float, "The series' largest exponent, if you know it.", "task.lyapunov"),
    Option("length", int, "Use only the first so many samples.", "data.length"),
    Option(
        "train_fraction", float, "The share to train on; the rest is scored.", "task.train_fraction"
    ),
    Option(
        "readings",
        list[int],
        "With resets, how many to predict from; may be repeated.",
        "task.readings",
    ),
    Option(
        "remedy",
        str,
        "For a trend: levels, linear or changes; or off, for the reservoir alone.",
        "task.remedy",
    ),
)
