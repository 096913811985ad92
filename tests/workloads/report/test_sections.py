"""The studies' sections on constructed sweeps."""

from dataclasses import replace

import numpy as np
import pytest

from orchestrator.aggregate.report import write_report
from tests.orchestrator.aggregate.constructed import outcome, rows_of, study_of, tables_of
from tests.orchestrator.aggregate.viewers import compile_latex, open_page
from tests.workloads.report.grid import Grid
from tests.workloads.studies import WORKLOADS
from workloads.report import tiles


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    grid = Grid(tmp_path_factory.mktemp("store"), images=30).gan(
        ["cvc-clinicdb", "mine", "busi"], 2, ablate=True
    )
    outcomes = grid.ugi(["unet", "pranet", "segformer", "setr-mla"], seeds=2).outcomes
    write_report("small", outcomes, WORKLOADS, out := tmp_path_factory.mktemp("report"))
    assert max(n for each in outcomes for n in each.stored.reads.values()) == 1
    return out, outcomes


def test_every_table_and_figure_is_written(small):
    out, _ = small
    for workload, numbers in (("gan", "12346"), ("ugi", "356789")):
        for suffix in ("csv", "md", "tex"):
            assert {path.name[9] for path in out.glob(f"tables/{workload}-table*.{suffix}")} == set(numbers)
    shared = ("scores", "convergence", "confusion", "worst-cases", "cost", "critical-difference")
    expected = {
        "timeline",
        "ugi-grr",
        "ugi-agreement",
        *(f"{w}-{name}" for w in WORKLOADS for name in shared),
    }
    for suffix in ("pdf", "png"):
        assert {path.stem for path in out.glob(f"figures/*.{suffix}")} == expected


def test_the_latex_compiles_and_fits_the_page(small):
    log = compile_latex(small[0] / "tables.tex")
    assert "Overfull" not in log and "Float too large" not in log


def test_the_page_opens(small):
    with open_page(small[0]) as page:
        assert page.locator(".answer h2").first.inner_text().startswith("dense121gan ranks best on iou")
        assert "GPU-hours" in page.inner_text("main") and page.locator("img").count() == 15


def test_departures_from_the_paper_are_named_for_its_datasets_only(small):
    found = {row["Dataset"]: row["Differences"] for row in rows_of(small[0] / "tables/gan-departures.csv")}
    assert list(found) == ["cvc-clinicdb", "busi"]
    assert found["busi"].startswith("Images: 30 (paper: 780). Folds: 2 (paper: 5). Trained in bfloat16")
    assert (
        "lr" not in rows_of(small[0] / "tables/ugi-departures.csv")[0]["Differences"]
    )  # SETR-MLA has its own
    assert "PET (%): Paper" not in rows_of(small[0] / "tables/ugi-published-pet-grr.csv")[0]


def test_ablations_have_their_own_published_values(small):
    assert [row["Variant"] for row in rows_of(small[0] / "tables/gan-table6-ablation.csv")] == [
        "F + S4",
        "F + S2",
        "F + S0",
    ]
    rows = rows_of(small[0] / "tables/gan-published-ablation.csv")
    assert [row["Paper"] for row in rows if row["Metric"] == "IoU"] == ["0.8411", "0.6923", "0.5714"]
    assert not any("skips" in row["Model"] for row in rows_of(small[0] / "tables/gan-published-smape.csv"))


def test_labels_are_counted_in_each_split(small):
    rows = {
        row["Class"]: list(row.values())[2:] for row in rows_of(small[0] / "tables/ugi-table3-labels.csv")
    }
    assert rows["Images"] == ["18", "6", "6", "30"] and rows["Images without a lesion"] == [
        "3",
        "1",
        "1",
        "5",
    ]
    assert rows["polyp"][-1] == "8"


def test_predicting_nothing_has_a_row_and_shared_times_are_marked(small):
    row = rows_of(small[0] / "tables/ugi-table5-performance.csv")[-1]
    empty = next(each.metrics["empty_iou"] for each in small[1] if each.cell.dataset == "ugi-self")
    assert (row["Model"], row["ugi-self: Foreground IoU (%)"]) == ("Predicting nothing", "0")
    assert float(row["ugi-self: IoU (%)"]) == pytest.approx(100 * empty)
    for table in ("ugi-table6-efficiency", "gan-training-time"):
        assert "‡: other cells shared the device" in (small[0] / f"tables/{table}.md").read_text()


@pytest.mark.parametrize("workload", WORKLOADS)
@pytest.mark.parametrize("share", [0.03, 0.15, 0.6])
def test_any_part_of_a_sweep_can_be_reported(small, workload, share):
    random = np.random.default_rng(0)
    for _ in range(3):
        cells = [
            each if random.random() < share else replace(each, state="failed", metrics={}, notes={})
            for each in small[1]
            if each.cell.workload == workload
        ]
        missing = tables_of(study_of(cells, WORKLOADS[workload]))["missing"]
        assert len(missing) == sum(each.state == "failed" for each in cells)


def test_another_model_under_a_paper_s_name_is_not_set_beside_it():
    cell = {"workload": "ugi", "dataset": "edd2020", "params": {"epochs": 2}}
    own, real = (
        outcome("unet", {"iou": 0.5}, architecture=built, **cell) for built in ("mine:build", "unet")
    )
    assert "departures" not in tables_of(study_of([own], WORKLOADS["ugi"]))
    assert "epochs: 2 (paper: 150)" in tables_of(study_of([real], WORKLOADS["ugi"]))["departures"][0][1]


def test_a_confusion_map_s_colours():
    truth = np.array([[[1, 0, 0, 1, 1]], [[0, 0, 0, 0, 0]]], bool)
    predicted = np.array([[[1, 0, 1, 0, 0]], [[0, 0, 0, 0, 1]]], bool)
    hit, rejection, alarm, miss, confused = tiles.confusion_map(truth, predicted)[0].tolist()
    assert (hit, rejection) == ([255] * 3, [0] * 3) and (np.argmax(alarm), np.argmax(miss)) == (2, 0)
    assert tuple(confused) == tiles.CONFUSION["Wrong class"]


@pytest.mark.slow
def test_the_full_grid(tmp_path):
    write_report("full", Grid(tmp_path / "store").gan().ugi().outcomes, WORKLOADS, tmp_path / "out")
    assert "Float too large" not in compile_latex(tmp_path / "out/tables.tex")
    with open_page(tmp_path / "out") as page:
        assert "16 of 16 datasets" in page.locator(".answer h2").first.inner_text()
