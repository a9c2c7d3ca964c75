"""The paper's numbers beside ours."""

from qrc_hw import progress
from qrc_hw.cli.output import note, print_frame, records
from qrc_hw.cli.session import Session
from qrc_hw.studies.paper.report import report_stem, reproduced_files
from qrc_hw.workflow.tasks import Reproduce


def report(session: Session) -> None:
    out, task = session.required_folder(), session.load().task
    assert isinstance(task, Reproduce)
    # A reproduction knows its own files, so that it can resume, and refuses to replace any others.
    files = [f"{report_stem(task.parts)}.{suffix}" for suffix in ("md", "csv")]
    session.folder.reserve(files, keep=() if session.folder.force else files)
    with progress.shown():
        table, written = reproduced_files(out, task.parts, task.sizes, note, session.folder.force)
    for name, data in written.items():
        session.folder.add_shared(name, data)
    session.show(records(table), lambda: print_frame(table.drop(columns="claim")))
