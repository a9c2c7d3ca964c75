import csv
import inspect
import re
import runpy
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import qrc_hw as qrc

OPTION = re.compile(r"--[a-z0-9-]+")
ROOT = Path(__file__).parents[1]
API = ROOT / "docs" / "api.md"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    f"{page.name}-{index}": code
    for page in PAGES
    for index, code in enumerate(
        re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M)
    )
}


@pytest.mark.parametrize("code", EXAMPLES.values(), ids=EXAMPLES)
def test_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_options_exist(page, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    text = page.read_text().replace("\\\n", "")
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
    for command, rest in re.findall(r"qrc-hw ((?:ibm |study )?[a-z]+)([^`#\n]*)[`#\n]", text):
        if named := set(OPTION.findall(rest)):
            assert named <= set(OPTION.findall(cli.text(*command.split(), "--help")))


def test_the_page_on_the_paper_is_drawn_from_the_kept_results():
    page = (ROOT / "docs" / "paper.md").read_text().replace("−", "-")
    kept = (ROOT / "docs" / "paper_results.csv").read_text().replace("−", "-")
    rows = list(csv.DictReader(kept.splitlines()))
    verdicts = re.findall(r"^\| (.*) \| (confirmed|contradicted|undecided) \|$", page, re.M)
    assert sorted(verdicts) == sorted(
        ("{claim} | {paper} | {ours}".format(**row), row["verdict"]) for row in rows if row["claim"]
    )
    assert set(re.findall(r"[+-]?\d+\.\d+\s±\s\d+\.\d+", page)) <= {row["ours"] for row in rows}


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "README.md"
    pages = {page.name for page in index.parent.glob("*.md")} - {index.name}
    assert pages - set(re.findall(r"\]\((\w+\.md)\)", index.read_text())) == set()


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(ROOT / "docs" / "make_api.py"))["Reference"]()


def test_the_reference_is_up_to_date(reference):
    is_up_to_date = API.read_text() == reference.text  # apart, since a diff of it takes minutes
    assert is_up_to_date, "run: python docs/make_api.py"


def test_the_reference_has_every_public_name():
    modules = {"qrc": qrc, "qrc.datasets": qrc.datasets, "qrc.tasks": qrc.tasks}
    public = {f"{title}.{name}" for title, module in modules.items() for name in module.__all__}
    headings = set(re.findall(r"^### `(.*)`$", API.read_text(), re.M))
    missing = public - headings - modules.keys()
    assert not missing, f"add to TOPICS in docs/make_api.py: {', '.join(sorted(missing))}"


def test_the_reference_describes_every_argument(reference):
    if reference.undescribed:
        pytest.fail("no description of:\n" + "\n".join(reference.undescribed), pytrace=False)


def test_the_reference_shows_inherited_arguments_and_defaults(reference):
    entries = {entry.partition("`")[0]: entry for entry in reference.text.split("\n### `")}
    assert "qrc.Windows(lengths=None, n_windows=None," in entries["qrc.Windows"]
    assert "    dissipation=Dissipation(),\n" in entries["qrc.Reservoir"]
    assert "    shots=4096,\n" in entries["qrc.AerEngine"]
    assert re.search(r"^- `twirling`: \w", entries["qrc.IBMEngine"], re.M)
    for name in ("qrc.ReservoirClassifier", "qrc.ReservoirRegressor", "qrc.ReservoirFeatures"):
        assert re.search(r"^- `channel_axis`: 2 for", entries[name], re.M)
    assert "`unset`" not in entries["qrc.IBMEngine"]
    assert not re.search(r"0x[0-9a-f]{6}|<factory>|PosixPath|site-packages", reference.text)


def test_the_reference_shows_what_users_call_and_no_machinery(reference):
    for shown in ("#### `Engine.stream`", "#### `Trotter.circuit`", "- `time_unit_us`: The"):
        assert shown in reference.text
    assert not re.search(
        "stepper|solver_for|joined_cuts|what_shortens|found_future", reference.text
    )


def test_the_public_modules_are_there_at_first_use():
    code = "import qrc_hw as qrc; print(qrc.tasks.Screen.kind, qrc.datasets.duffing.__name__)"
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120)
        == "screen duffing\n"
    )


def test_notebooks_run_and_draw(tmp_path):
    """They share one kernel, to spare its start. It forgets all names before each of them."""
    notebooks = {path.stem: nbformat.read(path, 4).cells for path in ROOT.glob("notebooks/*.ipynb")}
    joined = nbformat.v4.new_notebook()
    for name in sorted(notebooks):
        joined.cells += [nbformat.v4.new_code_cell("%reset -f"), *notebooks[name]]
    NotebookClient(joined, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert len(notebooks) == 7
    for name, cells in notebooks.items():
        outputs = [output for cell in cells for output in cell.get("outputs", [])]
        assert any("image/png" in output.get("data", {}) for output in outputs), name


def test_the_gallerys_reservoirs_are_short_and_are_those_that_its_notebook_checks():
    built = [code for name, code in EXAMPLES.items() if name.startswith("gallery.md")]
    assert len(built) == 5 and all(len(re.findall(".+", code)) <= 10 for code in built)
    cells = [cell.source for cell in nbformat.read(ROOT / "notebooks/7_gallery.ipynb", 4).cells]
    for code in built:
        without_imports = code.partition("import qrc_hw as qrc\n")[2].strip()
        (place,) = [index for index, cell in enumerate(cells) if without_imports in cell]
        assert "check(" in cells[place + 1]


def test_every_public_name_has_a_docstring():
    public = [getattr(module, name) for module in (qrc, qrc.datasets) for name in module.__all__]
    public += [getattr(qrc.tasks, name) for name in qrc.tasks.__all__]
    missing = []
    for each in filter(callable, public):
        own = vars(each) if inspect.isclass(each) else {}
        if not each.__doc__ or each.__doc__.startswith(f"{each.__name__}("):  # a dataclass's own
            missing.append(each.__name__)
        for name in own:
            member = getattr(each, name)
            is_code = inspect.isroutine(member) or isinstance(member, property | cached_property)
            if is_code and not name.startswith(("_", "set_")) and not inspect.getdoc(member):
                missing.append(f"{each.__name__}.{name}")
    assert not missing, ", ".join(missing)
