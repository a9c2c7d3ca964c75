"""A known table, written in random ordinary spellings, is read as the same data or is refused."""

import csv
import gzip
import io
import os

import numpy as np
import openpyxl
import pandas as pd

import qrc_hw as qrc
from qrc_hw.datasets import read_series, read_signals

N_TABLES = int(os.environ.get("QRC_HW_TABLES", 400))
CLASSES = [
    ["a", "b"],
    ["up", "down", "#2"],
    ["0", "1"],
    ["1", "2", "3"],
    ["-1", "1"],
    ["café", "cafè"],
    ["target", "other"],
    ["None", "Mild"],
    ["True", "False"],
    ["slow walk", "fast walk"],
]
DATES = {
    "h": ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%MZ", "%m/%d/%y %H:%M", "%d.%m.%Y %H:%M", "%H:%M"],
    "30min": ["%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M", "%Y%m%d%H%M", "%I:%M:%S %p", "%Y/%m/%d %H:%M"],
    "D": ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y%m%d", "%d-%b-%Y", "%B %d, %Y"],
    "MS": ["%Y-%m", "%b %Y", "%Y %b", "%m/%Y", "%b-%y", "%Y-%m-%d", "%d/%m/%Y", "%Y%m"],
    "ME": ["%Y-%m-%d", "%m/%d/%Y"],
}


class Writer:
    """Makes up a table, as columns of (heading, cells), and saves it in some way."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.separator = self.pick([",", ",", ";", "\t", "|", " ", "xlsx"])
        self.decimal = self.pick(".,") if self.separator in ";\t " else "."
        self.gap = self.pick(["NaN", "nan", "NA"] + ([] if self.separator == " " else [""]))
        self.has_headings = self.rng.random() < 0.75

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def samples(self, shape):
        """With some gaps, though not at the ends."""
        values = self.rng.normal(0, 3, shape).round(self.pick([2, 4]))
        if self.rng.random() < 0.2:
            values = (100 * values).round()
        if self.rng.random() < 0.4:
            values[..., 1:-1][self.rng.random(values[..., 1:-1].shape) < 0.1] = np.nan
        return values

    def cells(self, values):
        spell = lambda value: f"{value:.10g}".replace(".", self.decimal)  # noqa: E731
        return [self.gap if np.isnan(value) else spell(value) for value in values]

    def times(self, n):
        """One column of times, or two that belong together."""
        step = self.pick([*DATES, "number", "parts"])
        if step == "number":
            times = self.pick([0, 1, 1500.25]) + self.pick([1, 0.25, 10]) * np.arange(n)
            return [(self.pick(["t", "Time (s)", "time", "step"]), self.cells(times))]
        start = pd.Timestamp("2023-11-01") + pd.Timedelta(hours=int(self.rng.integers(3000)))
        if step == "parts":
            dates = pd.date_range(start, periods=n, freq="MS")
            months = dates.strftime(self.pick(["%m", "%b"]))
            self.has_headings = True
            return [("Year", list(dates.strftime("%Y"))), ("Month", list(months))]
        dates = pd.date_range(start, periods=n, freq=step)
        if step == "h" and self.rng.random() < 0.3:
            days, clocks = dates.strftime("%d/%m/%Y"), dates.strftime("%H:%M")
            return [("Date", list(days)), ("Time", list(clocks))]
        heading = self.pick(["date", "Timestamp", "when", "Datum"])
        return [(heading, list(dates.strftime(self.pick(DATES[step]))))]

    def save(self, folder, columns):
        n_rows = len(columns[0][1])
        if self.rng.random() < 0.3:
            corner = "" if self.separator != " " else "index"
            columns = [(corner, [str(row) for row in range(n_rows)]), *columns]
        rows = [list(row) for row in zip(*(cells for _, cells in columns), strict=True)]
        if self.has_headings:
            case = self.pick([str, str.upper])
            rows.insert(0, [case(heading) for heading, _ in columns])
            if self.rng.random() < 0.2:
                rows[:0] = [["Measured on the roof"], []]
        if self.separator == "xlsx":
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            book.save(folder / "table.xlsx")
            return folder / "table.xlsx"
        text, quoting = io.StringIO(), self.pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        ending = self.pick(["\n", "\r\n"])
        csv.writer(
            text, delimiter=self.separator, quoting=quoting, lineterminator=ending
        ).writerows(rows)
        data = text.getvalue().encode(self.pick(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
        path = folder / self.pick(["table.csv", "table.txt", "table.csv.gz"])
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
        return path


def one_series(writer):
    values = writer.samples(writer.rng.integers(6, 40))
    columns = [(writer.pick(["v", "Air (°C)", "level"]), writer.cells(values))]
    if writer.rng.random() < 0.85:
        columns = writer.times(len(values)) + columns
        rows = np.flatnonzero(~np.isnan(values) | (writer.rng.random() < 0.5))
        rows = rows[:: writer.pick([1, 1, -1])]
        columns = [(heading, [cells[row] for row in rows]) for heading, cells in columns]
    return columns, values, None


def labelled(writer):
    classes = writer.pick(CLASSES)
    labels = writer.rng.permutation(classes * int(writer.rng.integers(2, 6))).tolist()
    return labels, writer.samples((len(labels), writer.rng.integers(4, 14)))


def wide_table(writer):
    labels, values = labelled(writer)
    heading = writer.pick(["{}", "t{}", "x_{}", "{}0", "Sample {}"])
    columns = [(heading.format(n), writer.cells(column)) for n, column in enumerate(values.T)]
    places = [0, len(columns), *([2] if writer.has_headings else [])]
    name = writer.pick(["label", "Class", "target", *(["y"] if len(places) < 3 else [])])
    columns.insert(writer.pick(places), (name, labels))
    if writer.has_headings and writer.rng.random() < 0.3:
        columns.insert(0, ("subject", writer.cells(writer.rng.integers(1, 4, len(labels)))))
    return columns, values, labels


def long_table(writer):
    labels, values = labelled(writer)
    n_signals, n_steps = values.shape
    names = writer.pick(["{}", "s{}"])
    columns = [
        (
            writer.pick(["id", "series_id", "machine"]),
            np.repeat([names.format(n) for n in range(n_signals)], n_steps),
        ),
        *[(heading, cells * n_signals) for heading, cells in writer.times(n_steps)],
        ("value", writer.cells(values.ravel())),
        ("label", np.repeat(labels, n_steps)),
    ]
    rows = np.flatnonzero(~np.isnan(values.ravel()) | (writer.rng.random() < 0.5))
    if writer.has_headings and writer.rng.random() < 0.3:  # by time, and not by signal
        rows = rows[np.argsort(rows % n_steps, kind="stable")]
    return [(heading, [cells[row] for row in rows]) for heading, cells in columns], values, labels


def outcome(folder, seed):
    """The word "same", or the refusal. Other data fail the test, as does any other exception."""
    writer = Writer(seed)
    columns, values, labels = [one_series, wide_table, long_table][seed % 3](writer)
    path = writer.save(folder, columns)
    try:
        if labels is None:
            found, found_labels = read_series(path)[0].values[:, 0], None
        else:
            data = read_signals(path)
            found, found_labels = data.signals, data.required_labels().tolist()
    except qrc.InputError as error:
        return str(error)
    assert found_labels == labels, seed
    np.testing.assert_array_equal(found, values, err_msg=f"seed {seed}", strict=True)
    return "same"


def test_the_same_data_or_a_refusal_that_names_what_decides(tmp_path):
    refusals = [found for seed in range(N_TABLES) if (found := outcome(tmp_path, seed)) != "same"]
    assert len(refusals) < 0.1 * N_TABLES
    assert all(" `Choices" in refusal or "names the column" in refusal for refusal in refusals)
