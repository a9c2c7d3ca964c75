"""Every row and column of a set of signals gets its right role, or the reader asks."""

import numpy as np
import pandas as pd
import pytest

import qrc_hw as qrc
from qrc_hw.datasets import Choices, read_signals
from qrc_hw.storage.tables import parsing
from tests.datasets.samples import LABELS, NAN, SECONDS, SIGNALS, saved, table

FRAME = pd.DataFrame(SIGNALS, columns=[f"t_{i}" for i in range(9)])
SPELLINGS = [
    {},
    {"sep": ";", "decimal": ","},
    {"sep": "\t", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
]
X = np.array([[3.5, 1.2, 8.1, 0.4], [2.2, 7.7, 0.9, 5.3], [6.4, 0.3, 4.8, 1.6], [9.1, 2.9, 3.3, 7]])
ROWS = [",".join(map(str, row)) for row in X]


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (FRAME.assign(Label=LABELS), {}),
        (FRAME.assign(CLASS=LABELS).set_axis([5, 3, 0, 9, 1, 2]), {"index": True}),
        (pd.DataFrame(SIGNALS).assign(kind=LABELS), {"index": True}),
        (FRAME.assign(y=LABELS), {"header": False}),
        (FRAME.assign(y=LABELS), {"header": False, "index": True}),
        (FRAME.assign(label=LABELS, id=[7, 7, 8, 8, 9, 9]), {}),
        (
            pd.DataFrame(
                {"Time (s)": SECONDS}
                | {f"{y}_{i}": x for i, (x, y) in enumerate(zip(SIGNALS, LABELS, strict=True))}
            ),
            {},
        ),
    ],
)
def test_labelled_tables(tmp_path, frame, options, spelling):
    data = read_signals(saved(tmp_path, frame, **options, **spelling))
    assert np.array_equal(data.signals, SIGNALS) and data.labels.tolist() == LABELS
    assert "6 signal(s) of 9 samples" in data.source


def test_an_index_is_neither_label_nor_sample(tmp_path):
    data = read_signals(
        saved(tmp_path, FRAME.assign(y=[1, 1, 1, 2, 2, 2]), header=False, index=True)
    )
    assert np.array_equal(data.signals, SIGNALS) and data.labels.tolist() == list("111222")


def test_ambiguous_tables_name_the_option_that_settles_them(tmp_path):
    bare = saved(tmp_path, FRAME, header=False)
    with pytest.raises(qrc.InputError, match=r'layout="rows".*layout="columns"'):
        read_signals(bare)
    assert np.array_equal(read_signals(bare, Choices(layout="columns")).signals, SIGNALS.T)
    with pytest.raises(qrc.InputError, match="no labels were found"):
        read_signals(bare, Choices(layout="rows")).required_labels()
    both = saved(tmp_path, FRAME.assign(t_0=[1, 2] * 3, y=[0, 0, 0, 1, 1, 1]), header=False)
    with pytest.raises(
        qrc.InputError, match=r"column 1, column 10; choose with `Choices\.label_column`"
    ):
        read_signals(both)
    assert read_signals(both, Choices(label_column="10")).labels.tolist() == list("000111")


def wide(folder, heading, row, labels, name="a.csv"):
    """In `row`, {x} is a signal, {y} its label, and {n} a number that neither rises nor falls."""
    lines = [row.format(x=x, y=y, n=n) for x, y, n in zip(ROWS, labels, "4994", strict=True)]
    return table(folder, " / ".join([heading, *lines] if heading else lines), name)


def long(folder, heading, row):
    lines = [
        row.format(id=signal, t=step, x=X[signal, step], y="uv"[signal % 2])
        for signal, step in np.ndindex(X.shape)
    ]
    return table(folder, " / ".join([heading, *lines]))


@pytest.mark.parametrize(
    ("name", "heading", "row", "labels"),
    [
        ("pulses_train.csv", "", "{x},{y}", "0 1 1 0"),
        ("pulses_TRAIN.csv", "", "{y},{x}", "0 1 1 0"),
        ("a.csv", "0,25,50,75,class", "{x},{y}", "u v v u"),
        ("a.csv", "0,1,2,3,target", "{x},{y}", "u v v u"),
        ("a.csv", "0.0,0.1,0.2,0.3,y", "{x},{y}", "0 1 1 0"),
        ("a.csv", "label,e,f,g,h", "{y},{x}", "# % v #"),
        ("a.csv", "patient,label,v1,v2,v3,v4", "{n},{y},{x}", "u v u v"),
        ("a.csv", ",e,f,g,h,label", "{n},{x},{y}", "u v u v"),
        ("a.csv", "", "{y},{x}", "fine #7 poor #7"),
        ("a.csv", "", "{y},{x}", "target other other target"),
        ("a.csv", "label,e,f,g,h", "{y},{x}", "3.2 3.20 5E2 3.2"),
        ("a.csv", "e,f,g,h,Class", "{x},{y}", "007 7 +7 007"),
    ],
)
def test_labels_stay_as_spelled_wherever_they_are(tmp_path, name, heading, row, labels):
    data = read_signals(wide(tmp_path, heading, row, labels.split(), name))
    assert np.array_equal(data.signals, X) and data.labels.tolist() == labels.split()


def test_an_archive_file_with_one_signal_in_each_class(tmp_path):
    path = wide(tmp_path, "", "{y},{x}", "1234", "few_TRAIN.tsv")
    path.write_text(path.read_text().replace(",", "\t"))
    data = read_signals(path)
    assert np.array_equal(data.signals, X) and data.labels.tolist() == list("1234")


def test_what_is_not_used_is_reported(tmp_path):
    path = wide(tmp_path, "Trial data / subject,label,v1,v2,v3,v4", "{n},{y},{x}", "uvuv")
    assert read_signals(path).summary() == {
        "signals": 4,
        "samples": 16,
        "shortest": 4,
        "longest": 4,
        "channels": 1,
        "classes": 2,
        "time_step": "1",
        "gaps": 0,
        "missing_samples": 0,
        "left_out": ["the title or settings down to line 1", "column 1 ('subject')"],
    }


@pytest.mark.parametrize(
    ("heading", "order"),
    [("t3,t2,t1,t0", [3, 2, 1, 0]), ("x10,x11,x8,x9", [2, 3, 0, 1]), ("t-3,t-2,t-1,t-0", range(4))],
)
def test_numbered_headings_order_the_samples(tmp_path, heading, order):
    data = read_signals(wide(tmp_path, f"{heading},label", "{x},{y}", "uvuv"))
    assert np.array_equal(data.signals, X[:, order])


def test_a_first_row_that_counts_is_not_lost(tmp_path):
    path = table(tmp_path, " / ".join(["1,2,3,4", *ROWS]))
    with pytest.raises(qrc.InputError, match=r'header="yes".*header="no"'):
        read_signals(path, Choices(layout="rows"))
    kept = read_signals(path, Choices(layout="rows", header="no"))
    assert np.array_equal(kept.signals, [[1, 2, 3, 4], *X])


def test_channels_parted_by_a_bar_do_not_become_labels(tmp_path):
    path = table(tmp_path, " / ".join(f"{row}|{row}" for row in ROWS))
    with pytest.raises(qrc.InputError, match=r"'0.4\|3.5' is not a number"):
        read_signals(path, Choices(layout="rows"))


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("id,step,value,label", "{id},{t},{x},{y}"),
        ("Class,Series ID,Time (s),mV", "{y},s{id},{t}.5,{x}"),
        ("engine,cycle,reading,label", "{id},{t},{x},{y}"),
        ("sensor,date,level,label", "s{id},2025-01-1{t},{x},{y}"),
        ("id,value,label", "{id},{x},{y}"),
    ],
)
def test_long_tables_need_no_option(tmp_path, heading, row):
    data = read_signals(long(tmp_path, heading, row))
    assert np.array_equal(data.signals, X) and data.labels.tolist() == list("uvuv")


def test_a_long_table_keeps_its_gaps_lengths_and_channels(tmp_path):
    rows = "b,0,1,5,v / a,0,2,6,u / b,1,3,7,v / a ,1,4,8,u  / a,3,9,0,u"
    data = read_signals(table(tmp_path, f"id,time,x,z,label / {rows}"))
    np.testing.assert_array_equal(data.signals[0], [[1, 5], [3, 7]])
    np.testing.assert_array_equal(data.signals[1], [[2, 6], [4, 8], [NAN, NAN], [9, 0]])
    assert data.labels.tolist() == ["v", "u"]
    with pytest.raises(qrc.InputError, match="the label changes on line 6"):
        read_signals(table(tmp_path, f"id,time,x,z,label / {rows[:-1]}v"))


def test_an_option_that_cannot_apply_is_refused(tmp_path):
    with pytest.raises(qrc.InputError, match=r"`Choices\.sheet` applies to Excel"):
        read_signals(wide(tmp_path, "", "{y},{x}", "uvuv"), Choices(sheet="1"))


@pytest.mark.parametrize("block", [1, 40, 10**6])
def test_no_cell_is_lost_at_the_edge_of_a_block(tmp_path, monkeypatch, block):
    monkeypatch.setattr(parsing, "BLOCK_CHARACTERS", block)
    lines = [f"{'uv'[n % 2]},{ROWS[n % 4]}" for n in range(160)]
    lines[20] += ",6.5"  # far from the rows that are sampled
    lines[30:30] = ["", "# a remark", ""]
    data = read_signals(table(tmp_path, " / ".join(lines)), Choices(layout="rows"))
    expected = [[*X[n % 4], *[6.5] * (n == 20)] for n in range(160)]
    assert [signal.tolist() for signal in data.signals] == expected
    assert data.labels.tolist() == list("uv" * 80)
    assert data.left_out == ["1 comment line(s) among the data"]
    lines[40] = lines[40].replace("7.7", "7.7x")
    with pytest.raises(qrc.InputError, match=r"line 41, column 3: '7.7x' is not a number"):
        read_signals(table(tmp_path, " / ".join(lines)), Choices(layout="rows"))


def test_one_column_needs_no_list():
    assert qrc.datasets.Choices(columns="12").columns == ("12",)
