"""The circuits of one signal, as files."""

from qrc_hw.circuits.compressed import Compressed
from qrc_hw.cli.output import print_table
from qrc_hw.cli.session import Session
from qrc_hw.execution.plan import needs_trotter
from qrc_hw.studies.export import circuit_files, exportable_circuit
from qrc_hw.workflow.one_signal import chosen_signal
from qrc_hw.workflow.results import file_stem
from qrc_hw.workflow.tasks import Export


def report(session: Session) -> None:
    out, experiment = session.required_folder(), session.load()
    task, reservoir, device = experiment.task, experiment.reservoir, experiment.loaded_device
    assert isinstance(task, Export)
    data = experiment.load_signals()
    signal = chosen_signal(data, task)
    ending = f"_n{reservoir.n_sites}" + (file_stem(f"_{device.name}") if device else "")
    compilers = {"compressed": Compressed(), f"trotter{task.trotter.order}": task.trotter}
    if needs_trotter(reservoir) and task.circuits is None:
        del compilers["compressed"]
    contents, rows = {}, []
    for name, compiler in compilers.items():
        if task.circuits not in (None, compiler.kind):
            continue
        circuit = exportable_circuit(reservoir, compiler, signal, device)
        for suffix, content in circuit_files(circuit).items():
            contents[file := f"{name}{ending}.{suffix}"] = content
            rows.append([str(out / file), circuit.depth(), circuit.num_nonlocal_gates()])
    same = [f for f in contents if (out / f).is_file() and (out / f).read_bytes() == contents[f]]
    session.folder.reserve(contents, keep=same)
    for file, content in contents.items():
        session.folder.add(file, content)
    keys = ("file", "depth", "two_qubit_gates", "read")
    summary = [dict(zip(keys, [*row, data.read], strict=True)) for row in rows]
    session.show(summary, lambda: print_table(["file", "depth", "two-qubit gates"], rows))
