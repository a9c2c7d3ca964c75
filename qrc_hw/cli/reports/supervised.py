"""What the reports of a classification and of a regression share."""

from collections.abc import Callable
from typing import Any

from qrc_hw import progress
from qrc_hw.cli.reports.cost import print_cost
from qrc_hw.cli.session import Session
from qrc_hw.workflow.loaded import OF_TEST_SET
from qrc_hw.workflow.prediction import prediction_table
from qrc_hw.workflow.results import result_files
from qrc_hw.workflow.supervised import SupervisedResult
from qrc_hw.workflow.tasks import Supervised


def report(
    session: Session, print_scores: Callable[[Any], None], draw: Callable[[Any], Any]
) -> None:
    task = session.experiment.task
    assert isinstance(task, Supervised)
    files = [*result_files(task.kind, summary=True, figure=True), "model.json"]
    if session.experiment.run_folder is None:
        has_test = session.experiment.data.test is not None or task.n_splits == 1
        session.reserve([*files, *result_files("predictions", table=has_test)])
        session.load()
        with progress.shown():
            session.fit_to_budget()
    else:  # an older run folder shows only in its splits whether it has a test set
        has_test = len(session.load().load_signals().splits) == 1
        session.reserve([*files, *result_files("predictions", table=has_test)])
    result: SupervisedResult = session.run()
    summary = result.summary()

    def print_text() -> None:
        _print_setting(result, summary)
        print_scores(result)
        _print_engine(result, summary)

    session.show(summary, print_text)
    if not session.folder:
        return
    session.folder.save(task.kind, summary, figure=draw(result))
    model = result.model()
    session.folder.add("model.json", model.to_json().encode())
    if has_test:
        ((_, test),) = result.problem.data.splits
        predicted = model.decide(result.main.features[test])
        names = [result.problem.data.names[index].removesuffix(OF_TEST_SET) for index in test]
        table = prediction_table(model, predicted, result.problem.labels[test], names)
        session.folder.save("predictions", table=table)


def _print_setting(result: SupervisedResult, summary: dict[str, Any]) -> None:
    train, test = result.problem.data.splits[0]
    line = f"{summary['n_signals']} signals"
    if "n_classes" in summary:
        line += f" in {summary['n_classes']} classes"
    if summary["n_groups"]:
        line += f", from {summary['n_groups']} groups that stay whole"
    line += f"; {len(train)} to train and {len(test)} to test"
    if summary["n_splits"] > 1:
        which = "the first" if summary["n_groups"] else "each"
        line += f", in {which} of {summary['n_splits']} splits"
    print(line)
    if left_out := summary["n_tests_left_out"]:
        print(f"{left_out} test signal(s) are copies of training signals, and are not scored")
    elif copies := summary["n_copies"]:
        print(f"{copies} signal(s) are copies of others, and stay on their side of a split")
    print(f"{result.problem.feature_map.protocol}: {summary['n_features']} features")


def _print_engine(result: SupervisedResult, summary: dict[str, Any]) -> None:
    problem = result.problem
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
