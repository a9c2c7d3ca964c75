"""`qrc-hw predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qrc_hw.cli import options
from qrc_hw.cli.output import OutputFolder, print_frame, print_json


@options.on_cluster
@options.with_groups
def predict(
    model: Annotated[Path, Argument(help="A model.json, or the folder that classify wrote.")],
    file: Annotated[Path, Argument(help="A file or folder of signals.")],
    reading: options.ReadOptions,
    engine: Annotated[
        str | None, Option(help="exact, in place of the engine that the model was trained on.")
    ] = None,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Apply a saved model. If the file has labels, score them too."""
    import qrc_hw as qrc
    from qrc_hw import progress
    from qrc_hw.cli.resolve import choices_from, say_what_was_read
    from qrc_hw.datasets.labels import as_classes
    from qrc_hw.errors import check_choice
    from qrc_hw.learning.saved_model import model_file
    from qrc_hw.learning.scaling import signal_list
    from qrc_hw.studies.classification import prediction_table

    folder = OutputFolder(out, ["predictions.csv"], [model_file(model), file], force)
    loaded = qrc.Model.load(model)
    check_choice("--engine", engine or "exact", dict.fromkeys(["exact", loaded.engine.name]))
    data = qrc.datasets.read_signals(file, choices_from(reading))
    read = say_what_was_read(data)
    loaded.feature_map.check(signal_list(data.signals), data.signal_names())
    with progress.shown():
        predicted = loaded.predict(data.signals, qrc.ExactEngine() if engine == "exact" else None)
    labels = None if data.labels is None else as_classes(data.labels, loaded.classes)
    table = prediction_table(predicted, labels, data.names)
    accuracy = None if data.labels is None else float((table.predicted == table.label).mean())
    if as_json:
        print_json(
            {
                "predictions": predicted.tolist(),
                "accuracy": accuracy,
                "n_signals": len(table),
                "read": read,
            }
        )
    else:
        print_frame(table)
        if accuracy is not None:
            commonest = table.label.value_counts(normalize=True).max()
            print(f"accuracy {accuracy:.1%}; the commonest label alone gives {commonest:.1%}")
    if folder:
        folder.save("predictions", table=table)
