"""The report of a classification."""

from qrc_hw.cli.output import print_table
from qrc_hw.cli.reports.cost import print_cost
from qrc_hw.cli.session import Session
from qrc_hw.engines.base import Engine
from qrc_hw.experiments.classification import Classification, prediction_table
from qrc_hw.experiments.experiment import Experiment
from qrc_hw.experiments.results import result_files
from qrc_hw.experiments.tasks import Classify


def report(session: Session) -> None:
    files = [*result_files("classify", summary=True, figure=True), "model.json"]
    if session.experiment.run_folder is None:
        task = session.experiment.task
        assert isinstance(task, Classify)
        has_test = session.experiment.data.test is not None or task.n_splits == 1
        session.reserve([*files, *result_files("predictions", table=has_test)])
        session.load()
    else:  # an older run folder shows only in its splits whether it has a test set
        experiment = session.load()
        has_test = len(experiment.data.load_signals(experiment.seed).splits) == 1
        session.reserve([*files, *result_files("predictions", table=has_test)])
    result: Classification = session.run()
    summary = result.summary()
    session.show(summary, lambda: _print(result))
    if not session.folder:
        return
    from qrc_hw.studies.figures.classification import draw_classification

    session.folder.save("classify", summary, figure=draw_classification(result))
    model = result.model(_engine_of_model(session.experiment))
    session.folder.write("model.json", model.to_json().encode())
    if has_test:
        ((_, test),) = result.problem.data.splits
        predicted = model.decide(result.main.features[0][test])
        table = prediction_table(predicted, result.problem.labels[test])
        session.folder.save("predictions", table=table)


def _engine_of_model(experiment: Experiment) -> Engine:
    if experiment.run_folder is None:
        return experiment.engine()
    from qrc_hw.experiments.device_run import stand_in_engine

    return stand_in_engine(experiment)


def _print(result: Classification) -> None:
    problem, summary = result.problem, result.summary()
    train, test = problem.data.splits[0]
    several = summary["n_splits"] > 1
    print(
        f"{summary['n_signals']} signals in {summary['n_classes']} classes; {len(train)} to train "
        f"and {len(test)} to test"
        + (f", in each of {summary['n_splits']} splits" if several else "")
    )
    print(f"{problem.feature_maps[0].protocol}: {summary['n_features']} features")
    rows = []
    for method, accuracies in result.methods().items():
        low, high = result.interval(accuracies)
        rows.append([method, f"{accuracies.mean():.1%}", f"{100 * low:.1f} to {high:.1%}"])
    print_table(["method", "accuracy", "95% interval"], rows)
    if summary["engine"] == "dynamics":
        print(f"{problem.experiment.line}, {problem.experiment.shots or 'no'} shots")
    print_cost(result.cost)
    if check := result.aer_check:
        first, last = check.sites
        is_whole = last - first + 1 == problem.experiment.reservoir.n_sites
        print(
            f"Aer check on {check.n_circuits} piece(s) of a signal"
            + ("" if is_whole else f", with the gates within sites {first} to {last}")
            + f": largest difference {check.largest_difference:.1e}, "
            f"mean {check.mean_difference:.1e}"
        )
    elif summary["engine"] == "emulator":
        print("No Aer check: the chain is too long for Aer to follow")
