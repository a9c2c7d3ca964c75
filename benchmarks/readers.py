"""Tables of 10 and 100 MB, beside pandas' own `read_csv`: `python -m benchmarks.readers`."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from qrc_hw.datasets import read_series, read_signals

RNG = np.random.default_rng(0)


def wide(n_rows: int) -> pd.DataFrame:
    samples = pd.DataFrame(RNG.normal(size=(n_rows, 500)).round(6)).add_prefix("t")
    return pd.concat([pd.Series(RNG.integers(5, size=n_rows), name="label"), samples], axis=1)


def long(n_rows: int) -> pd.DataFrame:
    signal, step = np.divmod(np.arange(n_rows), 500)
    value, label = RNG.normal(size=n_rows).round(6), np.array(["up", "down"])[signal % 2]
    return pd.DataFrame({"id": signal, "time": step, "value": value, "label": label})


def series(n_rows: int) -> pd.DataFrame:
    times = (np.arange(n_rows) * 0.001).round(3)
    return pd.DataFrame({"time": times, "volts": RNG.normal(size=n_rows).round(6)})


def dated(n_rows: int) -> pd.DataFrame:
    return series(n_rows).assign(time=pd.date_range("2020-01-01", periods=n_rows, freq="min"))


def seconds(work: Callable[[Path], object], path: Path) -> float:
    """The best of nine."""
    times = []
    for _ in range(9):
        start = time.perf_counter()
        work(path)
        times.append(time.perf_counter() - start)
    return min(times)


def on_one_thread(path: Path) -> pd.DataFrame:
    """pandas 3.1 maps a file that it is given by name, and parses it on every core."""
    with path.open("rb") as file:
        return pd.read_csv(file)


def main() -> None:
    tables = [
        ("a signal in each row", wide, 21_300, read_signals),
        ("long", long, 4_600_000, read_signals),
        ("one series", series, 5_500_000, read_series),
        ("one series with dates", dated, 3_400_000, read_series),
    ]
    print(
        "| table | MB | ours | over pandas | over pandas on one thread | over a tenth of the rows |"
    )
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        for name, make, n_rows, read in tables:
            make(n_rows // 10).to_csv(small, index=False)
            make(n_rows).to_csv(large, index=False)
            ours, size = seconds(read, large), large.stat().st_size / 1e6
            others = (
                seconds(pd.read_csv, large),
                seconds(on_one_thread, large),
                seconds(read, small),
            )
            ratios = " | ".join(f"{ours / other:.1f}" for other in others)
            print(f"| {name} | {size:.0f} | {ours:.1f} s | {ratios} |")


if __name__ == "__main__":
    main()
