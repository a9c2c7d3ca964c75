"""Writes api.md from the docstrings. Run it as `python docs/make_api.py`.

A new public name needs a place in TOPICS. Of a class, the page shows the arguments, and only those
methods and properties that MEMBERS lists, since whatever it shows is a promise to users.
"""

import dataclasses
import inspect
import pkgutil
import re
from collections.abc import Iterator
from functools import cached_property
from inspect import Parameter
from pathlib import Path
from typing import Any, NamedTuple, get_args

from docstring_parser import Docstring, google

PAGE = Path(__file__).with_name("api.md")
PACKAGE = "qrc_hw"
WIDTH = 100
LONGEST_DEFAULT = 40
# Their fields and methods serve the machinery of settings, and no caller.
HIDDEN_BASES = {"Settings", "KnowsUnset"}

INTRODUCTION = """\
<!-- Written by `python docs/make_api.py`. Edit the docstrings, and run that again. -->

# API reference

The names that start with `qrc.` are there after `import qrc_hw as qrc`. This page is made from
their docstrings, which `help(qrc.Windows)` shows too. A default that is too long to print is
given as `…`. `qrc.__version__` is the installed version, as `qrc-hw --version` prints it.

A result's class follows the first function that returns it. A method that several classes share is
described under the first of them. Methods and attributes that the docs do not show are internal,
and may change in any release."""

ANALYSES = """\
These take any reservoir and data. Import them from their modules:

```python
import qrc_hw as qrc
from qrc_hw.studies import spectra

assert len(spectra.transitions(qrc.Reservoir.fibonacci(6))) == 6 * 5 * 2**4
```"""

# Python keeps no docstring for a constant.
CONSTANTS = {
    "qrc.PRESETS": "Each [preset](experiments.md#presets) by its name, as an `Experiment` that "
    "classifies. But `faithful` compares, and `free_running` forecasts."
}


class Topic(NamedTuple):
    """A section of the page: its title, its opening text, and the names in each module."""

    title: str
    opening: str
    names: dict[str, str]


TOPICS = [
    Topic(
        "Reservoirs",
        "See [The model](model.md), [Your own Hamiltonian](hamiltonians.md) and "
        "[Your own circuit](circuits.md).",
        {"qrc": "Reservoir Dissipation Ancillas Scramble qubit_hamiltonian jump_operators"},
    ),
    Topic(
        "Engines",
        "See [Engines](engines.md) and [Running on an IBM device](ibm.md).",
        {"qrc": "Engine ExactEngine EmulatorEngine AerEngine SamplerEngine IBMEngine cluster"},
    ),
    Topic(
        "Traces and bits",
        "See [Observables](engines.md#observables) and [Raw bits](engines.md#raw-bits).",
        {"qrc": "Trace Running Samples Records estimate ReadoutErrors"},
    ),
    Topic(
        "Circuits and devices",
        "See [Circuits](engines.md#circuits), [Fitted steps](fidelity.md#fitted-steps) and "
        "[Devices](devices.md).",
        {"qrc": "Trotter Fitted Compressed Device"},
    ),
    Topic(
        "The pulse level",
        "See [The pulse level](pulses.md).",
        {"qrc": "DynamicsEngine ControlLine ImpulseResponse Transmons"},
    ),
    Topic(
        "Data",
        "See [Your own data](data.md) and [Built-in signals](learning.md#built-in-signals).",
        {
            "qrc.datasets": "Dataset Series read_signals read_series as_series Choices duffing "
            "logistic lorenz rossler henon mackey_glass narma parity equalisation"
        },
    ),
    Topic(
        "Experiments",
        "See [Experiments](experiments.md).",
        {"qrc": "Experiment PRESETS Data run", "qrc.tasks": "Result"},
    ),
    Topic(
        "Budgets, sweeps and tuning",
        "See [Fitting a budget](experiments.md#fitting-a-budget), "
        "[Sweeps](experiments.md#sweeps) and [Tuning](tuning.md).",
        {"qrc": "within_budget sweep tune"},
    ),
    Topic(
        "Classifying and regressing",
        "See [Classifying and regressing](learning.md), [Several time scales](scales.md) and "
        "[scikit-learn estimators](estimators.md). The estimators also inherit scikit-learn's "
        "`get_params`, and its `score` or `fit_transform`.",
        {
            "qrc": "classify regress Scales Windows Continuous ReservoirClassifier "
            "ReservoirRegressor ReservoirFeatures Model"
        },
    ),
    Topic(
        "Forecasting and screening",
        "See [Forecasting](forecasting.md) and [Screening](screening.md).",
        {"qrc": "forecast ReservoirForecaster ForecastModel screen"},
    ),
    Topic(
        "Comparisons and studies",
        "See [Agreeing with the exact engine](fidelity.md), [Studies](studies.md) and "
        "[The paper](paper.md).",
        {"qrc": "compare trotter_study shots_study noise_study capacity_study reproduce"},
    ),
    Topic(
        "Settings of the tasks",
        "Each can be an experiment's [`task`](experiments.md#tasks-and-results).",
        {
            "qrc.tasks": "Task Classify Regress Predict Forecast Continuation Screen Compare "
            "TrotterStudy ShotsStudy NoiseStudy CapacityStudy PulseStudy Export Calibrate Reproduce"
        },
    ),
    Topic(
        "A task or an engine of your own",
        "See [Adding a task](architecture.md#a-task) and [an engine](architecture.md#an-engine). "
        "They start from [`qrc.tasks.Task`](#qrctaskstask) and [`qrc.Engine`](#qrcengine).",
        {
            "qrc.tasks": "PreparedTask Evaluation TableResult Rows",
            "qrc_hw.execution.engines.base": "SamplingEngine",
        },
    ),
    Topic(
        "The analyses behind the paper",
        ANALYSES,
        {
            "qrc_hw.studies.spectra": "transitions spectral_contrast driven_spectrum "
            "transfer_function level_spacings integrated_density_of_states",
            "qrc_hw.studies.horizons": "horizon_features HorizonScan memory_capacity",
            "qrc_hw.learning.statistics": "permutation_p rank_sum_p bootstrap_interval t_interval "
            "fisher_ratios",
        },
    ),
    Topic("Errors", "", {"qrc": "QrcError InputError"}),
]

OF_A_RESULT = "experiment cost left_out summary scores frame figure save"
OF_A_SUPERVISED_RESULT = f"{OF_A_RESULT} main runs baselines controls aer_check model"
# The methods, properties and other attributes that are meant for users, by their class's name.
MEMBERS = {
    "Reservoir": "aah disordered fibonacci thue_morse from_hopping from_paulis ising from_circuit "
    "n_sites n_qubits read_sites conserves_number",
    "Dissipation": "from_times t1 t2 excited_population",
    "Engine": "run start stream check",
    "ExactEngine": "run start",
    "EmulatorEngine": "run start sample plan",
    "AerEngine": "run start sample plan",
    "SamplerEngine": "run start sample",
    "IBMEngine": "run sample",
    "DynamicsEngine": "run start sample waveforms",
    "SamplingEngine": "run start sample measure",
    "Trace": "to_frame",
    "Running": "step n_steps",
    "Samples": "estimate",
    "Records": "estimate time_average",
    "Trotter": "circuit",
    "Fitted": "circuit",
    "Compressed": "circuit",
    "Device": "name qubits couplers gate rep_delay_us calibrated notes drift load save realistic "
    "as_published dissipation patch",
    "ControlLine": "dissipation time_unit_us time_unit_ns",
    "ImpulseResponse": "read",
    "Dataset": "summary",
    "Series": "summary",
    "Experiment": "preset of changed save load engine",
    "Result": f"{OF_A_RESULT} report",
    "SweepResult": f"{OF_A_RESULT} table keys intervals",
    "Tuning": f"{OF_A_RESULT} score table baselines curve",
    "Classification": OF_A_SUPERVISED_RESULT,
    "Regression": OF_A_SUPERVISED_RESULT,
    "ReservoirClassifier": "fit predict predict_proba decision_function set_params classes_",
    "ReservoirRegressor": "fit predict set_params",
    "ReservoirFeatures": "fit transform get_feature_names_out set_params",
    "Model": "engine classes weights offsets from_estimator predict save load",
    "ForecastResult": f"{OF_A_RESULT} future model series ahead steps truth predictions "
    "remedy gain hold strategy is_stand_in nmse relative_error symbol_error "
    "uses_raw_samples nmse_without_reservoir",
    "ReservoirForecaster": "fit predict predict_interval set_params model_ diverged_at_",
    "ForecastModel": "half_widths coverage predict save load",
    "Screening": "series n_samples features scores summary",
    "Comparison": f"{OF_A_RESULT} reservoir signal times exact traces raw ideal table",
    "Capacity": f"{OF_A_RESULT} engine main beside table by_degree by_delay forgetting "
    "steps_to_forget",
    "Task": "prepare kind ignores preset reads_series",
    "PreparedTask": "streams result feed evaluate evaluations reservoir observables",
    "TableResult": "summary scores frame figure save",
    "Rows": "of",
    "Transitions": "frequencies weights sectors energies broadened overlap",
    "HorizonScan": "accuracies chosen_on_training",
}
# A user gets these from a function, as they do a result, and so needs none of their arguments.
NEVER_CONSTRUCTED = {"Running", "Device", "Result", "Model", "ForecastModel"}


class Reference:
    """The page, and what the docstrings lack.

    Attributes:
        text: the page in Markdown.
        undescribed: each argument or field without a description, as "qrc.Trotter: order".
    """

    def __init__(self) -> None:
        self.undescribed: list[str] = []
        self._titles = {each: title for topic in TOPICS for title, each in classes_of(topic)}
        self._described_under: dict[tuple[type, str], str] = {}
        sections = [block for topic in TOPICS for block in self._topic(topic)]
        contents = "\n".join(f"- {link(topic.title, topic.title)}" for topic in TOPICS)
        self.text = "\n\n".join(filter(None, [INTRODUCTION, contents, *sections])) + "\n"

    def _topic(self, topic: Topic) -> Iterator[str]:
        yield from (f"## {topic.title}", topic.opening)
        for title, value in members_of(topic):
            yield f"### `{title}`"
            if inspect.isclass(value):
                yield from self._class(title, value)
            elif callable(value):
                yield from self._function_and_result(title, value)
            else:
                yield CONSTANTS[title]

    def _function_and_result(self, title: str, function: Any) -> Iterator[str]:
        new_results = [
            each
            for each in returned_by(function)
            if each not in self._titles and not is_named_tuple(each)
        ]
        self._titles |= {each: each.__name__ for each in new_results}
        yield from self._function(title, function, [parsed(function)])
        for result in new_results:
            yield f"### `{result.__name__}`"
            yield from self._class(result.__name__, result, is_result=True)

    def _function(self, title: str, function: Any, docs: list[Docstring]) -> Iterator[str]:
        parameters = parameters_of(function)
        yield signature(title, parameters)
        yield description(docs[0])
        yield self._arguments(title, parameters, docs)
        results = [self._titles[each] for each in returned_by(function) if each in self._titles]
        if docs[0].returns:
            yield f"Returns: {one_line(docs[0].returns.description)}"
        elif tuples := list(filter(is_named_tuple, returned_by(function))):
            yield f"Returns `({', '.join(tuples[0]._fields)})`: {description(parsed(tuples[0]))}"
        if results:
            yield "See " + ", ".join(link(f"`{each}`", each) for each in results) + "."
        yield from raised(docs[0])

    def _class(self, title: str, cls: type, is_result: bool = False) -> Iterator[str]:
        docs = [parsed(each) for base in our_bases(cls) for each in (base, base.__init__)]
        is_constructed = not is_result and cls.__name__ not in NEVER_CONSTRUCTED
        parameters = constructor_of(cls) if is_constructed else []
        if is_constructed and not (inspect.isabstract(cls) or issubclass(cls, Exception)):
            yield signature(title, parameters)
        yield description(docs[0])
        yield self._arguments(title, parameters, docs)
        yield from raised(docs[0])
        yield from self._attributes_and_methods(title, cls)

    def _attributes_and_methods(self, title: str, cls: type) -> Iterator[str]:
        attributes: dict[str, str] = {}
        methods: list[str] = []
        shared: dict[str, list[str]] = {}
        for name in MEMBERS.get(cls.__name__, "").split():
            versions = documented_versions(cls, name)
            owner, member = versions[0]
            first = self._described_under.setdefault((owner, name), title)
            if first != title:
                shared.setdefault(first, []).append(f"`{name}`")
            elif isinstance(member, str):
                attributes[name] = member
            else:
                docs = [parsed(each) for _, each in versions]
                full_name = f"{cls.__name__}.{name}"
                methods += [f"#### `{full_name}`", *self._function(full_name, member, docs)]
        if attributes:
            yield from ("Attributes:", bullets(attributes))
        for first, names in shared.items():
            yield f"As for {link(f'`{first}`', first)}: {', '.join(names)}."
        yield from methods

    def _arguments(self, title: str, parameters: list[Parameter], docs: list[Docstring]) -> str:
        known = descriptions(docs)
        texts = {each.name: known.get(each.name, "") for each in parameters}
        if missing := [name for name, text in texts.items() if not text]:
            self.undescribed.append(f"{title}: {', '.join(missing)}")
        return bullets(texts)


def members_of(topic: Topic) -> Iterator[tuple[str, Any]]:
    """Each name of a topic as a user writes it, with its value."""
    for module, names in topic.names.items():
        for name in names.split():
            importable = re.sub(r"^qrc\b", PACKAGE, module)
            yield f"{module}.{name}", pkgutil.resolve_name(f"{importable}:{name}")


def classes_of(topic: Topic) -> list[tuple[str, type]]:
    return [(title, value) for title, value in members_of(topic) if inspect.isclass(value)]


def is_ours(value: Any) -> bool:
    return getattr(value, "__module__", "").startswith(PACKAGE)


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple)


def our_bases(cls: type) -> list[type]:
    """The class and those of its ancestors that a reader should see, the nearest first."""
    return [base for base in cls.__mro__ if is_ours(base) and base.__name__ not in HIDDEN_BASES]


def documented_versions(cls: type, name: str) -> list[tuple[type, Any]]:
    """Each class that documents a member, nearest first, with its method or its attribute's text.

    Raises:
        LookupError: if none does.
    """
    versions: list[tuple[type, Any]] = []
    for base in our_bases(cls):
        member = getattr(base, name) if name in vars(base) else None
        if inspect.isfunction(member) or inspect.ismethod(member):
            versions += [(base, member)] if member.__doc__ else []
        elif isinstance(member, property | cached_property):
            versions += [(base, one_line(member.__doc__))] if member.__doc__ else []
        elif text := descriptions([parsed(base)]).get(name):
            versions.append((base, text))
    if not versions:
        raise LookupError(f"MEMBERS lists {cls.__name__}.{name}, which no docstring describes")
    return versions


def returned_by(function: Any) -> list[type]:
    """Our classes that the function returns, by themselves or in a list."""
    returned = function.__annotations__.get("return")
    return [
        each for each in (returned, *get_args(returned)) if inspect.isclass(each) and is_ours(each)
    ]


def parameters_of(function: Any) -> list[Parameter]:
    parameters = inspect.signature(function).parameters
    return [each for name, each in parameters.items() if name != "self"]


def constructor_of(cls: type) -> list[Parameter]:
    """The arguments of a class, inherited ones included."""
    if not dataclasses.is_dataclass(cls):
        if is_named_tuple(cls):
            return parameters_of(cls)
        return parameters_of(cls.__init__) if is_ours(cls.__init__) else []
    # Pydantic's own signature makes every field keyword-only, which they are not.
    hidden = [base for base in cls.__mro__ if base.__name__ in HIDDEN_BASES]
    hidden_names = {name for base in hidden for name in inspect.get_annotations(base)}
    parameters = [
        Parameter(
            each.name,
            Parameter.KEYWORD_ONLY if each.kw_only else Parameter.POSITIONAL_OR_KEYWORD,
            default=default_of(each),
        )
        for each in dataclasses.fields(cls)
        if each.init and each.name not in hidden_names and not each.name.startswith("_")
    ]
    return sorted(parameters, key=lambda each: each.kind)


def default_of(field: dataclasses.Field) -> Any:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return Parameter.empty if field.default is dataclasses.MISSING else field.default


def spelled(value: Any) -> str:
    """A default as a user would write it, in words that no platform or Python version changes."""
    if isinstance(value, float):
        return repr(float(f"{value:.6g}"))
    if isinstance(value, str | Path):
        return f'"{value}"'
    if isinstance(value, tuple):
        return f"({', '.join(map(spelled, value))}{',' if len(value) == 1 else ''})"
    if dataclasses.is_dataclass(value):
        changes = ", ".join(
            f"{each.name}={spelled(getattr(value, each.name))}"
            for each in dataclasses.fields(value)
            if getattr(value, each.name) != default_of(each)
        )
        return f"{type(value).__name__}({changes if len(changes) <= LONGEST_DEFAULT else '…'})"
    return repr(value) if isinstance(value, int | None) or value in ([], {}) else "…"


def signature(title: str, parameters: list[Parameter]) -> str:
    stars = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}
    words: list[str] = []
    for each in parameters:
        if each.kind is Parameter.KEYWORD_ONLY and not any(word[0] == "*" for word in words):
            words.append("*")
        default = "" if each.default is Parameter.empty else f"={spelled(each.default)}"
        words.append(stars.get(each.kind, "") + each.name + default)
    call = f"{title}({', '.join(words)})"
    if len(call) > WIDTH:
        call = "\n".join([f"{title}(", *(f"    {word}," for word in words), ")"])
    return f"```text\n{call}\n```"


def parsed(documented: Any) -> Docstring:
    return google.parse(documented.__doc__)


def descriptions(docs: list[Docstring]) -> dict[str, str]:
    """What the docstrings say of each argument or attribute. The first that names it counts."""
    found: dict[str, str] = {}
    for doc in docs:
        for entry in doc.params:
            for name in entry.arg_name.split(","):
                found.setdefault(name.strip(" *"), one_line(entry.description))
    return found


def description(doc: Docstring) -> str:
    lines = (doc.description or "").strip().splitlines()
    return "\n".join(line if line.startswith("    ") else markdown(line) for line in lines)


def raised(doc: Docstring) -> list[str]:
    return [f"Raises `{each.type_name}` {one_line(each.description)}" for each in doc.raises]


def bullets(texts: dict[str, str]) -> str:
    return "\n".join(f"- `{name}`: {text}".removesuffix(": ") for name, text in texts.items())


def one_line(text: str | None) -> str:
    return markdown(" ".join((text or "").split()))


def markdown(text: str) -> str:
    """The text with its formulas safe from Markdown, and with links to the pages that it names."""
    code_or_markup = r"(`[^`]*`)|([*<]|(?<![^\W_])_|(?<=\])\()"
    safe = re.sub(code_or_markup, lambda match: match[1] or f"\\{match[2]}", text)
    return re.sub(r"docs/(\w+\.md)", r"[\1](\1)", safe)


def link(text: str, heading: str) -> str:
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
    return f"[{text}](#{anchor})"


if __name__ == "__main__":
    PAGE.write_text(Reference().text, encoding="utf-8")
