"""`qrc-hw classify`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from qrc_hw.cli import options
from qrc_hw.cli.output import OutputFolder, print_json, print_table, result_files

if TYPE_CHECKING:
    from qrc_hw.studies.classification import Classification

REPORT_FILES = result_files("classify", summary=True, figure=True)


@options.on_cluster
@options.with_groups
def classify(
    source: options.DataOptions,
    model: options.ModelOptions,
    circuit: options.CircuitOptions,
    learning: options.LearningOptions,
    pulse: options.PulseOptions,
    preset: options.Preset = "hardware",
    engine: options.EngineName = "emulator",
    seed: options.Seed = 0,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Train and score a classifier, beside the exact engine and classical baselines."""
    from qrc_hw import progress
    from qrc_hw.cli.resolve import experiment_from, setup_from
    from qrc_hw.studies import classification

    files = [*REPORT_FILES, "model.json", *result_files("predictions", table=bool(source.test))]
    folder = OutputFolder(out, files, [*source.files, circuit.device], force)
    setup = setup_from(preset, model, circuit, learning, [engine], pulse)
    chosen = setup.engine(engine, seed)
    experiment, read = experiment_from(source, setup, seed)
    with progress.shown():
        result = classification.classify(experiment, chosen)
    report_classification(result, read, folder, as_json)
    if out:
        trained, (_, test) = result.model(chosen), result.experiment.splits[0]
        folder.write("model.json", trained.to_json().encode())
        if source.test:
            predicted = trained.decide(result.runs[chosen.name].features[0][test])
            table = classification.prediction_table(predicted, result.experiment.labels[test])
            folder.save("predictions", table=table)


def report_classification(
    result: "Classification", read: dict[str, Any], folder: OutputFolder, as_json: bool
) -> None:
    summary = result.summary() | {"read": read}
    if as_json:
        print_json(summary)
    else:
        _print_report(result)
    if folder:
        from qrc_hw.studies.figures.classification import draw_classification

        folder.save("classify", summary, figure=draw_classification(result))


def _print_report(result: "Classification") -> None:
    from qrc_hw.learning.baselines import DESCRIPTIONS

    experiment, summary = result.experiment, result.summary()
    train, test = experiment.splits[0]
    several = len(experiment.splits) > 1
    print(
        f"{summary['n_signals']} signals in {summary['n_classes']} classes; {len(train)} to train "
        f"and {len(test)} to test"
        + (f", in each of {summary['n_splits']} splits" if several else "")
    )
    print(f"{experiment.feature_maps[0].protocol}: {summary['n_features']} features")
    scores = {f"reservoir, {name}": run.accuracies for name, run in result.runs.items()}
    scores |= {f"baseline: {DESCRIPTIONS[name]}": s for name, s in result.baselines.items()}
    print_table(
        ["method", "accuracy", *["sd over splits"] * several],
        [[name, f"{s.mean():.1%}", *[f"{s.std():.1%}"] * several] for name, s in scores.items()],
    )
    if summary["engine"] == "dynamics":
        print(f"{experiment.setup.line}, {experiment.setup.shots or 'no'} shots")
    if result.cost:
        print_cost(result.cost)
    if check := result.aer_check:
        print(
            f"Aer check on {check.n_circuits} piece(s) of a signal: largest difference "
            f"{check.largest_difference:.1e}, mean {check.mean_difference:.1e}"
        )
    elif summary["engine"] == "emulator":
        print("No Aer check: the chain is too long for Aer to follow")


def print_cost(cost: dict[str, Any], say: Callable[[str], None] = print) -> None:
    from qrc_hw.devices.cost import JOB_SECONDS
    from qrc_hw.devices.noise import LOST_CONTRAST

    shots = f"{cost['shots']:,} shots each" if cost["shots"] else "no sampling"
    say(
        f"{cost['circuits']:,} circuits, {cost['compiler']}: up to {cost['two_qubit_gates']:,} "
        f"two-qubit gates per chain, {shots}"
    )
    if "device" in cost:
        line = f"{cost['device']}: {cost['tiles']} tile(s) on {cost['qubits']} qubits"
        if "jobs" in cost:
            line += f"; about {cost['qpu_seconds']:,.0f} s of QPU time in {cost['jobs']:,} job(s)"
        say(line)
        if (longest := cost.get("longest_job_seconds", 0)) > JOB_SECONDS:
            say(
                f"With so many shots, a job of one reading takes {longest:,.0f} s, all of which is "
                "lost if it fails. Fewer shots give jobs of a minute."
            )
        if cost["contrast"] < LOST_CONTRAST:
            say(
                f"These circuits are too deep for any signal to survive: {cost['contrast']:.1%} of "
                "the contrast is left. Use compressed circuits, shorter windows or fewer sites."
            )
