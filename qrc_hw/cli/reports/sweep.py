"""The report of a sweep."""

import math

from qrc_hw import progress
from qrc_hw.cli.output import note, print_table, records
from qrc_hw.cli.session import Session
from qrc_hw.studies.figures.sweep import draw_sweep
from qrc_hw.workflow.results import result_files
from qrc_hw.workflow.sweep import Sweep, SweepResult


def report(session: Session) -> None:
    folder, files = session.folder, result_files("sweep", summary=True, table=True, figure=True)
    with progress.shown():
        sweep = Sweep(session.experiment, folder.path)
    note(sweep.runs[0][1].load_data().source)
    digests = sweep.digests()
    session.check_inputs(lambda: digests)
    # Going on with the same sweep needs no --force, even if it has finished.
    session.keeps_results = folder.holds_same_experiment(digests) and not folder.force
    session.reserve(files)
    if folder.path and not any((folder.path / file).exists() for file in files):
        session.finish()  # now, so that a sweep that is cut short can go on from this file
    with progress.shown():
        result = sweep.run(note)
    summary = {"intervals": records(result.intervals()), "runs": records(result.table)}
    session.show(summary, lambda: _print(result))
    if folder:
        folder.save("sweep", summary, result.table, draw_sweep(result))


def _print(result: SweepResult) -> None:
    intervals, n_scores = result.intervals(), len(result.scores)
    rows = []
    for first in range(0, len(intervals), n_scores):
        own = intervals.iloc[first : first + n_scores]
        main = own.iloc[0]
        interval = "withheld" if math.isnan(main.low) else f"{main.low:.4g} to {main.high:.4g}"
        means = [f"{mean:.4g}".replace("nan", "") for mean in own["mean"]]
        rows.append([*(main[key] for key in result.keys), means[0], interval, *means[1:]])
    main_name, *others = (score.replace("_", " ") for score in result.scores)
    print_table([*result.keys, main_name, "95% interval", *others], rows)
    print(f"Means over {result.table.seed.nunique()} seed(s).")
    if intervals.low[::n_scores].isna().any():
        print("An interval is withheld where the seeds show no scatter to go by; add --seeds.")
