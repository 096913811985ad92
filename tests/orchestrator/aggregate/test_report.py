"""The folder as a whole: its files, the LaTeX and the page in a browser."""

import csv
import shutil
import subprocess
import sys

import pytest

from orchestrator.aggregate.document import Figure, Section, Table, Value
from orchestrator.aggregate.output.folder import write_files
from orchestrator.aggregate.output.latex import escape, table_latex
from orchestrator.aggregate.report import write_csv_report, write_report
from orchestrator.contract import Attempt, BadInput, Point, StoreError, Workload
from tests.orchestrator.aggregate.constructed import Kept, outcome, over, rows_of
from tests.orchestrator.aggregate.viewers import compile_latex, open_page

NAMES = ["<b>", "a_b & 50%", "=1+1", "[x]*$\\frac{", "_λ 模型 é|~^#", "<script>alert(1)</script>"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Every name that a user gives is one that some format would otherwise interpret."""
    outcomes = []
    for place, model in enumerate(NAMES):
        labels = {"workload": NAMES[1], "family": NAMES[place % 2], "variant": "@v" * (place == 2)}
        for dataset in NAMES[2:4]:
            for fold in range(2):
                score = place / 10 + (fold + 1) * (place + 1) / 100
                points = [Point(step, 0, {NAMES[0]: score * step}) for step in (1, 2)]
                stored = Kept(points, [Attempt(1, place, place + 1, "done", NAMES[3], "cpu", NAMES[0])])
                cell = {"dataset": dataset, "fold": fold, "params": {NAMES[2]: NAMES[5]}, **labels}
                outcomes.append(outcome(model, {NAMES[0]: score, "=x": -score}, stored=stored, **cell))
    outcomes.append(outcome("=1+1", state="failed", error=NAMES[5], workload=NAMES[1]))
    write_report(NAMES[5], outcomes, {}, out := tmp_path_factory.mktemp("awkward"))
    return out, outcomes


def test_names_stay_text_in_every_csv(awkward):
    out, _ = awkward
    for path in out.rglob("*.csv"):
        for cell in (cell for row in csv.reader(path.read_text().splitlines()) for cell in row):
            assert cell[:1] not in tuple("=+@") and (cell[:1] != "-" or float(cell) <= 0), path
    rows = rows_of(out / "results.csv")
    assert {row["model"] for row in rows} == {*NAMES[:2], "'=1+1", *NAMES[3:]} and float(
        rows[0]["'=x"]
    ) == -0.01


def test_names_stay_text_in_markdown(awkward):
    text = (awkward[0] / "tables/a-b-50-results.md").read_text()
    assert "| &lt;b&gt; |" in text and r"| a\_b &amp; 50% |" in text and r"é\|\~" in text


def test_names_stay_text_in_latex_that_compiles(awkward):
    assert escape("a_b & 50% <b> --x") == r"a\_b \& 50\% \textless{}b\textgreater{} -{}-x"
    compile_latex(awkward[0] / "tables.tex")


def test_a_long_wide_table_compiles_with_booktabs_alone(tmp_path):
    rows = [
        [f"block {at // 7}", chr(at), *[Value("-1.0 ± 0.1", -1, bold=True)] * 12] for at in range(0, 0x400, 2)
    ]
    rows += [[chr(at), "x", *[Value()] * 12] for at in range(1, 0x180, 2)]
    body = table_latex(Table("long", "Long", ["a", "b", *"x" * 12], rows, "note", grouped=True), "long")
    head = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "long.tex").write_text(f"{head}\n{body}\\end{{document}}")
    assert "Float too large" not in compile_latex(tmp_path / "long.tex")


def test_the_page_opens_offline_and_shows_names_as_text(awkward):
    with open_page(awkward[0]) as page:
        assert page.inner_text("h1") == NAMES[5] and page.locator("b, script").count() == 0
        assert set(NAMES[:2]) <= set(page.locator("td").all_text_contents())
        headings = page.locator("h2").all_text_contents()
        assert (
            headings[0].startswith(f"So far, {NAMES[5]} ranks best")
            and headings[-1] == "Methods and provenance"
        )
        assert page.locator("img").count() == 4


def test_nothing_is_read_twice(awkward):
    assert max(n for each in awkward[1] for n in each.stored.reads.values()) == 1


def test_the_data_files_have_their_public_columns(awkward):
    keys = "workload,model,variant,dataset,eval_dataset"
    for name, start in {
        "summary": f"{keys},metric,mean,sd,n,n_folds,n_seeds,sd_seeds",
        "grr": f"{keys},grr,fg_grr",
        "pet": "workload,model,variant,pet",
        "anova": "workload,variant,dataset,metric,f,p,eta_squared",
    }.items():
        assert (awkward[0] / f"{name}.csv").read_text().startswith(start)


def test_workloads_are_not_pooled(tmp_path):
    text = write_report("s", [outcome("a", {"x": 1}, workload="v"), outcome("a", {"x": 3})], {}, tmp_path)
    assert [(row["workload"], row["mean"]) for row in rows_of(tmp_path / "summary.csv")] == [
        ("v", "1.0"),
        ("w", "3.0"),
    ]
    assert "v: d, mean ± SD" in text and "w: d, mean ± SD" in text


@pytest.mark.parametrize(
    "outcomes", [[], [outcome("a", state="pending")], [outcome("a")], over("fold", "a", [float("nan")])]
)
def test_a_sweep_without_results_has_a_report(tmp_path, outcomes):
    assert "no finished run" in write_report("s", outcomes, {}, tmp_path)
    assert "No training run has a result" in (tmp_path / "index.html").read_text()


def test_writing_again_removes_its_own_stale_files_and_no_others(tmp_path):
    out, outside = tmp_path / "out", tmp_path / "outside.txt"
    write_files(out, {"index.html": b"1", "tables/old.csv": b"1"})
    for path in (out / "tables/mine.csv", outside):
        path.write_text("mine")
    with (out / ".report-files").open("a") as manifest:
        manifest.write(f"../outside.txt\n{outside}\n")
    write_files(out, {"index.html": b"2"})
    assert {path.name for path in tmp_path.rglob("*.*")} == {
        "index.html",
        "mine.csv",
        "outside.txt",
        ".report-files",
    }
    with pytest.raises(BadInput, match=r"tables/mine\.csv, which no report wrote"):
        write_files(out, {"index.html": b"3", "tables/mine.csv": b"3"})
    assert (out / "index.html").read_text() == "2"
    with pytest.raises(BadInput, match="cannot write the report"):
        write_files(outside, {"index.html": b""})


def test_a_csv_is_never_replaced_by_its_own_report(tmp_path, awkward):
    source = shutil.copy(awkward[0] / "results.csv", tmp_path / "results.csv")
    with pytest.raises(BadInput, match="which it is made from"):
        write_csv_report(source, {}, tmp_path)
    with pytest.raises(BadInput, match="unknown metric 'y'"):
        write_csv_report(source, {}, tmp_path / "out", "y")
    assert "<b> ranks best on =x" in write_csv_report(source, {}, tmp_path / "out", "=X")
    assert (tmp_path / "out/results.csv").read_bytes() == source.read_bytes()


def sections(study):
    yield Section("Results", [f"Mine, for {study.entries[0].label}."])
    yield Section("Methods", ["My protocol.", Figure("bad", "", lambda canvas: 1 / 0)])
    raise KeyError("typo")


def test_a_workload_s_sections_are_used_and_its_mistakes_cost_nothing_else(tmp_path):
    workload = type("Own", (Workload,), {"report": "tests.orchestrator.aggregate.test_report:sections"})()
    text = write_report("s", over("fold", "a", [0.1, 0.2]), {"w": workload}, tmp_path)
    page = (tmp_path / "index.html").read_text()
    assert page.index("Mine, for a.") < page.index("Methods and provenance") < page.index("My protocol.")
    assert not (tmp_path / "tables/w-results.csv").exists() and len(rows_of(tmp_path / "summary.csv")) == 1
    assert all(cause in text and cause in page for cause in ("KeyError", "ZeroDivisionError"))


def unreachable(*_):
    raise StoreError("the store failed")


def drawn_from_the_store(study):
    return [Section("Results", [Figure("stored", "", unreachable)])]


@pytest.mark.parametrize("function", ["unreachable", "drawn_from_the_store"])
def test_a_failing_store_leaves_no_report_with_holes_in_it(tmp_path, function):
    workload = type("Own", (Workload,), {"report": f"tests.orchestrator.aggregate.test_report:{function}"})()
    with pytest.raises(StoreError):
        write_report("s", over("fold", "a", [0.1, 0.2]), {"w": workload}, tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_report_loads_nothing_heavy():
    code = "import sys, orchestrator.aggregate.report, workloads.gan.report, workloads.ugi.report; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"torch", "ray", "mlflow", "boto3", "matplotlib", "scipy.stats"} & set(loaded)
