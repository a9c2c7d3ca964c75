"""Options, each declared once with the setting that it changes, which alone has the default."""

import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from qrc_hw.cli import wording
from qrc_hw.errors import QrcError, SettingError

_PLACEHOLDERS = {int: "N", float: "X", str: "NAME", Path: "FILE"}


@dataclass(frozen=True)
class Option:
    """One option of a command.

    Attributes:
        name: as in Python; `n_windows` is typed as --n-windows.
        kind: the type of its value. A list may be repeated, a bool is a flag, and `bool | None` is
            a flag with a --no-… twin.
        help: its text in --help.
        key: the setting that takes its value; None if the command reads it itself.
        panel: the heading that --help lists it under.
        metavar: the placeholder for its value in --help, if that of its kind says too little.
        argument: for a positional argument, its name in the help, such as "DATA".
        is_required: whether the command refuses to run without it.
        alias: a second spelling, such as "--target".
        in_python: the argument that it stands for, if neither its name nor its key says so.
        default: only for an option that changes no setting.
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
    default: Any = None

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
            (value_kind, *_) = get_args(self.kind) or [self.kind]
            metavar = self.metavar or _PLACEHOLDERS.get(value_kind)
            info = typer.Option(
                *spellings, help=self.help, metavar=metavar, rich_help_panel=self.panel
            )
        return inspect.Parameter(
            self.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if self.is_required else self.default,
            annotation=Annotated[self.kind if self.is_required else self.kind | None, info],
        )


@dataclass(frozen=True)
class Given:
    """What was typed.

    Attributes:
        values: the value of each option that was given or has a default, by its name.
        changes: the settings that those options name, by dotted key.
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
            with _naming_options(listed, values), _on_cluster(values.get(SCHEDULER.name)):
                function(Given(values, changes))

        parameters = [option.parameter() for option in listed]
        command.__name__, command.__doc__ = function.__name__, _unwrapped(function.__doc__ or "")
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in parameters}
        return command

    return decorate


def _unwrapped(docstring: str) -> str:
    """A docstring with each paragraph on one line, since Typer would keep its line breaks."""
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in docstring.split("\n\n"))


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


def _on_cluster(scheduler: str | None) -> AbstractContextManager[None]:
    """A context in which work runs on the Dask cluster at this address, if there is one."""
    if scheduler is None:
        return nullcontext()
    from qrc_hw.parallel import cluster

    return cluster(scheduler)


def _panel(title: str, *options: Option) -> list[Option]:
    return [replace(option, panel=title) for option in options]


def data_argument(text: str, kind: Any = str, is_required: bool = True) -> Option:
    """The argument that names a command's data."""
    return Option("data", kind, text, "data.source", argument="DATA", is_required=is_required)


def out_option(
    text: str = "Write results, figures and experiment.toml here.", default: str | None = None
) -> Option:
    """The option --out, with this help text and, if a command always writes, its folder."""
    return Option("out", Path, text, metavar="DIR", default=Path(default) if default else None)


def writing_to(folder: str | None) -> list[Option]:
    """The options --set, --out, --force and --json, with this default for --out."""
    return [SET, out_option(default=folder), FORCE, JSON]


def _choice(name: str, text: str, metavar: str = "NAME") -> Option:
    """The option for the field of `Choices` that has this name."""
    return Option(name, str, text, f"data.choices.{name}", "Data", metavar)


SET = Option(
    "set",
    list[str],
    "Change any setting of experiment.toml, as in reservoir.delta=3; may be repeated.",
    metavar="KEY=VALUE",
)
FORCE = Option("force", bool, "Replace an earlier result in the --out folder.")
JSON = Option("json", bool, "Print JSON instead of a table.")
COMMON = writing_to(None)

SEED = Option("seed", int, "The seed of the built-in data, the splits and the shots.", "seed")
PRESET = Option(
    "preset",
    str,
    "The settings to start from: hardware, faithful, multiscale, streaming, free_running, "
    "compressed or paper. Other options override them.",
)
BUDGET = Option("max_qpu_seconds", float, "Take as many windows and shots as this QPU time buys.")
ENGINE = Option("engine", str, "What simulates it: emulator, aer, dynamics or exact.", "engine")
SCHEDULER = Option("scheduler", str, "Run on this Dask cluster.", metavar="ADDRESS")
FILE_OR_DATA = Option(
    "what",
    str,
    "An experiment file, or data: a built-in name, a file or a folder. Data is classified, unless "
    "--preset is for another task.",
    argument="FILE.toml|DATA",
    is_required=True,
)
OPTIONAL_SIGNALS = data_argument(
    "The signals: duffing (the default), logistic or a file.", is_required=False
)
ONE_SIGNAL = [
    Option("signal", int, "Take this one signal of DATA, counted from 1.", "task.signal"),
    Option("steps", int, "How many samples of that one signal to feed.", "task.steps"),
]
_ORDER = Option("order", int, "The order of the Trotter formula: 1, 2 or 4.", "circuits.order")
_DT = Option("dt", float, "The Trotter time step, in units of 1/J.", "circuits.dt")
FORMULA = [replace(_ORDER, key="task.trotter.order"), replace(_DT, key="task.trotter.dt")]

READING = _panel(
    "Data",
    Option(
        "column",
        list[str],
        "The signal's column, by heading or number; repeat it for several channels.",
        "data.choices.columns",
        metavar="COLUMN",
    ),
    Option(
        "label_column",
        str,
        "The column to predict, or none. For built-in signals: lyapunov or forcing.",
        "data.choices.label_column",
        metavar="COLUMN",
        alias="--target",
    ),
    Option(
        "missing",
        list[str],
        "A number or word that marks a missing sample, or none; may be repeated.",
        "data.choices.missing",
        metavar="VALUE",
    ),
    _choice("time_column", "The column of times, or none.", "COLUMN"),
    _choice("layout", "How a table holds its samples: rows, columns, long or months."),
    _choice("id_column", "The column that names each row's signal or series, or none.", "COLUMN"),
    _choice("series", "Which of several series in a file to take, or all."),
    _choice("header", "Whether a first row of numbers is headings.", "yes|no"),
    _choice("date_order", "How to read a date such as 01/02/03: dmy, mdy or ymd."),
    _choice("repeated_times", "What to take of rows with one time: first, last, mean or keep."),
    _choice("spacing", "rows makes each row one step; times makes every absent time a gap."),
    _choice("sheet", "A workbook's sheet, by name or number."),
)
GROUP_COLUMN = _choice(
    "group_column",
    "The column of subjects or stars, whose signals stay on one side of a split.",
    "COLUMN",
)
LABELLED = READING + _panel(
    "Data",
    GROUP_COLUMN,
    Option("test", Path, "Score on this file, not on random splits.", "data.test"),
    Option(
        "random_phase", bool, "Start each Duffing signal at a random time.", "data.random_phase"
    ),
    Option("n_per_class", int, "How many built-in signals of each class.", "data.n_per_class"),
)

MODEL = _panel(
    "Reservoir",
    Option(
        "reservoir",
        str,
        "The model: aah (Aubry-André-Harper), disordered, fibonacci, thue_morse or ising.",
        "reservoir.kind",
    ),
    Option(
        "graph",
        str,
        "An Ising model's graph: chain, ring, complete, or a device to take a patch of.",
        "reservoir.graph",
    ),
    Option("circuit", Path, "Your own step of the reservoir, in OpenQASM 3.", "reservoir.qasm"),
    Option("encoding", str, "How the input enters: field or state.", "reservoir.encoding"),
    Option(
        "ancillas",
        float,
        "Read each step through ancillas of this strength, up to 1.",
        "reservoir.ancillas.strength",
    ),
    Option("sites", int, "The number of sites.", "reservoir.n_sites"),
    Option("delta", float, "The strength Δ of the on-site potential.", "reservoir.delta"),
    Option("kappa", float, "The strength κ of the input.", "reservoir.kappa"),
    Option("interaction", float, "The interaction V of neighbours.", "reservoir.interaction"),
    Option(
        "initial_state",
        str,
        "The state to start from, such as 10101010, +0+0 or ground.",
        "reservoir.initial_state",
        metavar="STATE",
    ),
    Option(
        "reset_site",
        list[int],
        "A site to read and reset after each input value, counted from 1; may be repeated.",
        "reservoir.reset_sites",
    ),
    Option("jumps", str, "The dissipation: fermionic, qubit, or none for a closed chain."),
    Option("dephasing", float, "The dephasing rate γ_deph."),
    Option("damping", float, "The damping rate γ_damp."),
    Option("j_mhz", float, "The hopping J/2π, which turns µs and MHz into the model's units."),
    Option("t1_us", float, "T1, which sets the rates of qubit jumps."),
    Option("t2_us", float, "T2, which sets those rates too; by default 2·T1."),
    Option("excited_population", float, "With --t1-us, the share of level 1 that heating gives."),
    Option(
        "rates_from",
        str,
        "Take each site's T1 and T2 from this device's best qubits.",
        metavar="NAME|FILE",
    ),
)

SHOTS = Option("shots", int, "Shots per circuit; 0 for no sampling.", "shots")
DEVICE = Option(
    "device",
    str,
    "The device to rehearse on: a snapshot such as fake_kingston, a calibration file, or none for "
    "ideal gates.",
    "device",
    metavar="NAME|FILE",
)
NOISE = Option(
    "noise",
    str,
    "The device's noise in a rehearsal: realistic, or calibrated for the published numbers.",
    "noise",
)
MITIGATION = Option(
    "mitigation", str, "The error mitigation: auto, readout, postselect, zne or none.", "mitigation"
)
TILES = Option("tiles", int, "Run at most so many copies side by side on the device.", "tiles")
CIRCUITS = _panel(
    "Circuits",
    Option("circuits", str, "Their kind: compressed, trotter or fitted.", "circuits.kind"),
    _ORDER,
    _DT,
    Option("span", int, "Input values in each block of fitted circuits.", "circuits.span"),
    Option("layers", int, "Layers of gates in each such block; odd.", "circuits.layers"),
    SHOTS,
    DEVICE,
    NOISE,
    MITIGATION,
    TILES,
    Option("twirling", bool, "Randomise the errors of gates and readout.", "ibm.twirling"),
    Option(
        "dynamical_decoupling",
        bool,
        "Shield waiting qubits with pulses.",
        "ibm.dynamical_decoupling",
    ),
)

PULSE = _panel(
    "Pulse level (--engine dynamics)",
    Option("sample_rate_mhz", float, "The waveform generator's rate.", "line.sample_rate_mhz"),
    Option("bandwidth_mhz", float, "The control line's 3 dB point.", "line.bandwidth_mhz"),
    Option(
        "impulse_response",
        Path,
        "The line's measured response: times and values.",
        "line.impulse_response",
    ),
    Option("predistort", bool, "Shape the pulses to make up for the line.", "line.predistort"),
    Option("range_mhz", float, "The largest shift that the generator gives.", "line.range_mhz"),
    Option("idle_mhz", float, "Park the sites this far off resonance.", "line.idle_mhz"),
    Option("ramp_ns", float, "How long the ramps into and out of resonance take.", "line.ramp_ns"),
    Option("mhz_per_volt", float, "Give the waveforms in volts too.", "line.mhz_per_volt"),
    Option(
        "anharmonicity_mhz", float, "Use transmons with this α/2π.", "transmons.anharmonicity_mhz"
    ),
    Option("levels", int, "Levels per transmon; by default 3, or as needed.", "transmons.levels"),
    Option("zz_mhz", float, "The static ZZ between coupled transmons.", "transmons.zz_mhz"),
    Option(
        "crosstalk",
        float,
        "The share of a site's pulse that reaches its neighbours.",
        "transmons.crosstalk",
    ),
    Option(
        "integrator", str, "auto, or qiskit-dynamics to use it for transmons too.", "integrator"
    ),
    Option("dynamics_python", Path, "An interpreter that has qiskit-dynamics.", in_python="python"),
)

N_WINDOWS = Option("n_windows", int, "Windows of each length, per signal.", "protocol.n_windows")
READOUT = Option(
    "readout",
    str,
    "The ridge fit: cv (cross-validated), signed (its penalty may be negative) or paper.",
    "readout",
)
_WINDOW = Option(
    "window", list[int], "A window's length, in input values; may be repeated.", "protocol.lengths"
)
LEARNING = _panel(
    "Learning",
    _WINDOW,
    Option("stride", int, "Samples that are averaged into one input value.", "protocol.stride"),
    N_WINDOWS,
    Option("segments", int, "Pool so many stretches of a signal apart.", "protocol.n_segments"),
    Option("washout", int, "Without windows, the steps before any is read.", "protocol.washout"),
    Option(
        "horizon",
        int,
        "The steps that are read after the washout; in a forecast, those past the end.",
        "protocol.horizon",
    ),
    Option(
        "scaling",
        str,
        "What is scaled to run from -1 to 1: auto, per_signal, per_channel, or a range LOW:HIGH.",
        "input_scaling",
    ),
    READOUT,
)

HORIZON = Option("horizon", int, "How many values to forecast past the end.", "task.horizon")
FORECAST_WINDOW = replace(_WINDOW, key="task.lengths")
FORECAST = _panel(
    "Forecast",
    Option("ahead", int, "How many steps ahead to score; by default 1.", "task.ahead"),
    Option(
        "strategy",
        str,
        "closed_loop feeds each forecast back; direct fits each step ahead, as on a device.",
        "task.strategy",
    ),
    Option(
        "known",
        list[str],
        "A column whose future is known; may be repeated.",
        "task.known",
        metavar="COLUMN",
    ),
    Option(
        "coverage",
        float,
        "The share of values that prediction intervals should hold; by default 0.9.",
        "task.coverage",
    ),
    Option("lyapunov", float, "The largest Lyapunov exponent, if you know it.", "task.lyapunov"),
    Option("length", int, "Use only the first so many samples.", "data.length"),
    Option(
        "train_fraction", float, "The share to train on; the rest is scored.", "task.train_fraction"
    ),
    Option(
        "readings",
        list[int],
        "With resets, how many of the latest readings to predict from; may be repeated.",
        "task.readings",
    ),
    Option(
        "remedy",
        str,
        "How to follow a trend: levels, linear or changes; or off, for the reservoir alone.",
        "task.remedy",
    ),
)
