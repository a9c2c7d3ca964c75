import qrc_hw as qrc

# Other tests define tasks of their own.
TASKS = {
    kind: task
    for kind, task in qrc.tasks.Task.kinds().items()
    if task.__module__.startswith("qrc_hw")
}
