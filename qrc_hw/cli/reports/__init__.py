"""For each kind of task, `report(session)`: reserve its files, run it, print it and save it."""
