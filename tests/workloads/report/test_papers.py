"""Runs built to have the papers' means and SDs must give back what the papers derive from them."""

import pytest

from orchestrator.aggregate.report import write_csv_report
from orchestrator.aggregate.stats.ranks import rank
from orchestrator.contract import BadInput, Point
from tests.orchestrator.aggregate.constructed import Kept, outcome, rows_of, study_of, tables_of
from tests.workloads.studies import WORKLOADS
from workloads.architectures import UGI_MODELS
from workloads.gan import report as gan
from workloads.ugi import report as ugi

# Table 5's IoU on each dataset, Table 7's average IoU and PET, and Table 9's GRR.
# The paper prints 82.86 for SegFormer's average in the table, and 83.07 in its text.
UGI = {
    "U-Net": ("82.14 ± 0.21", "67.63 ± 0.48", 74.88, 45.74, 65.41),
    "ResNet+U-Net": ("87.30 ± 0.30", "73.97 ± 1.29", 80.63, 82.58, 67.03),
    "ConvNeXt+UPerNet": ("88.48 ± 0.09", "76.90 ± 0.61", 82.69, 84.70, 68.79),
    "M2SNet": ("86.93 ± 0.32", "74.81 ± 1.01", 80.87, 72.33, 67.64),
    "Dilated SegNet": ("87.47 ± 0.51", "73.64 ± 0.88", 80.55, 74.88, 68.08),
    "PraNet": ("86.35 ± 0.43", "61.12 ± 0.41", 73.74, 48.81, 65.79),
    "SwinV2+UPerNet": ("88.50 ± 0.18", "76.97 ± 0.89", 82.74, 78.41, 68.12),
    "SegFormer": ("88.94 ± 0.38", "77.20 ± 0.98", 83.07, 92.02, 70.11),
    "SETR-MLA": ("83.37 ± 0.24", "71.48 ± 1.43", 77.42, 52.45, 69.67),
    "TransUNet": ("84.55 ± 0.55", "65.06 ± 1.33", 74.81, 26.39, 67.14),
    "PVTV2+EMCAD": ("88.74 ± 0.22", "77.07 ± 0.91", 82.91, 88.14, 71.38),
    "FCBFormer": ("87.96 ± 0.34", "76.03 ± 0.70", 82.00, 61.89, 71.52),
    "Swin-UMamba": ("87.78 ± 0.10", "71.12 ± 1.26", 79.45, 53.31, 70.93),
    "Swin-UMamba-D": ("89.06 ± 0.20", "77.53 ± 0.32", 83.29, 88.39, 69.36),
    "UMamba-Bot": ("81.43 ± 0.14", "61.79 ± 0.86", 71.61, 39.45, 64.78),
    "UMamba-Enc": ("80.74 ± 0.13", "61.82 ± 0.56", 71.28, 37.15, 65.33),
    "VM-UNETV2": ("88.38 ± 0.34", "74.89 ± 0.47", 81.63, 83.48, 69.49),
}
# Table 8: each family's mean and interval, then t, p and d against the next family named.
FAMILIES = {
    ("self-collected", "cnn", "transformer"): (86.44, 84.11, 88.77, -0.43, 0.68, 0.25),
    ("self-collected", "cnn", "mamba"): (86.44, 84.11, 88.77, 0.50, 0.63, -0.30),
    ("self-collected", "transformer", "mamba"): (87.01, 84.48, 89.55, 0.78, 0.46, -0.46),
    ("self-collected", "mamba", "cnn"): (85.48, 80.46, 90.50, -0.50, 0.63, 0.30),
    ("edd2020", "cnn", "transformer"): (71.35, 65.16, 77.53, -0.84, 0.42, 0.49),
    ("edd2020", "cnn", "mamba"): (71.35, 65.16, 77.53, 0.48, 0.64, -0.29),
    ("edd2020", "transformer", "mamba"): (73.97, 68.85, 79.08, 1.23, 0.25, -0.73),
    ("edd2020", "mamba", "cnn"): (69.43, 60.34, 78.52, -0.48, 0.64, 0.29),
}


@pytest.fixture(scope="module")
def endoscopy(tmp_path_factory):
    """Mean - SD, mean and mean + SD as three seeds."""
    lines = [
        "workload,model,family,dataset,eval_dataset,seed,pixel_accuracy,iou,dice,params_m,gflops,latency_ms"
    ]
    for title, model, key in zip(UGI, UGI_MODELS.values(), ugi.PAPER.published["models"], strict=True):
        costs = list(ugi.PAPER.figures(key).values())[:3]
        for place in (["self-collected"] * 2, ["edd2020"] * 2, ["self-collected", "edd2020"]):
            for seed in range(3):
                scores = [mean + (seed - 1) * sd for mean, sd in ugi.PAPER.scores(key, *place).values()]
                lines.append(",".join(map(str, ["ugi", title, model.family, *place, seed, *scores, *costs])))
    folder = tmp_path_factory.mktemp("endoscopy")
    (folder / "runs.csv").write_text("\n".join(lines))
    assert "Swin-UMamba-D ranks best on iou" in write_csv_report(
        folder / "runs.csv", WORKLOADS, folder / "out"
    )
    return folder / "out"


def test_table_5(endoscopy):
    lines = (endoscopy / "tables/ugi-table5-performance.md").read_text().splitlines()
    rows = {row[2]: row for line in lines[4:21] for row in [[cell.strip() for cell in line.split("|")]]}
    assert {model: (row[4].strip("*"), row[7].strip("*")) for model, row in rows.items()} == {
        model: values[:2] for model, values in UGI.items()
    }
    assert [model for model, row in rows.items() if row[4].startswith("**")] == ["Swin-UMamba-D"]
    assert r"\textbf{89.06 $\pm$ 0.20}" in (endoscopy / "tables/ugi-table5-performance.tex").read_text()


@pytest.mark.parametrize(
    ("file", "column", "place", "tolerance"),
    [
        ("tables/ugi-table7-pet.csv", "Average IoU (%)", 2, 0.01),
        ("tables/ugi-table7-pet.csv", "PET (%)", 3, 0.05),
        ("pet.csv", "pet", 3, 0.05),
        ("tables/ugi-table9-generalisation.csv", "GRR (%)", 4, 0.02),
        ("grr.csv", "grr", 4, 0.02),
    ],
)
def test_tables_7_and_9(endoscopy, file, column, place, tolerance):
    found = {row.get("Model") or row["model"]: float(row[column]) for row in rows_of(endoscopy / file)}
    assert found == pytest.approx({model: values[place] for model, values in UGI.items()}, abs=tolerance)


def test_table_8(endoscopy):
    rows = {
        (row["Dataset"], row["Family"]): row for row in rows_of(endoscopy / "tables/ugi-table8-families.csv")
    }
    for (dataset, family, other), expected in FAMILIES.items():
        row = rows[dataset, family]
        found = [row["Mean IoU (%)"], *row["95% interval"].strip("[]").split(",")]
        found += [row[f"Against {other}: {figure}"] for figure in "tpd"]
        assert list(map(float, found)) == pytest.approx(expected, abs=0.02)
    anova = [
        [round(float(row[c]), 2) for c in ("f", "p", "eta_squared")]
        for row in rows_of(endoscopy / "anova.csv")
    ]
    assert anova == [[0.38, 0.69, 0.05], [0.79, 0.47, 0.10]]


def test_the_published_values_stand_beside_ours(endoscopy):
    rows = rows_of(endoscopy / "tables/ugi-published-pixel-accuracy-iou-dice.csv")
    assert len(rows) == 51 and max(abs(float(row["IoU (%): Δ"])) for row in rows) < 1e-9
    assert (
        max(abs(float(row["PET (%): Δ"])) for row in rows_of(endoscopy / "tables/ugi-published-pet-grr.csv"))
        < 0.05
    )


def test_dense121gan_s_ranks_and_convergence():
    runs = []
    for dataset in gan.PAPER.published["images"]:
        for model in ("dense121gan", "unet", "resnet"):
            scores = gan.PAPER.scores(model, dataset, dataset)
            epoch = gan.PAPER.published["convergence"].get(dataset, {}).get(model)
            for fold, offset in enumerate((-1, -1, 0, 1, 1)):
                metrics = {name: mean + offset * sd for name, (mean, sd) in scores.items()}
                curve = [
                    Point(e, 0, {"test_iou": metrics["iou"] * (e >= (epoch or 1))}) for e in range(1, 51)
                ]
                cell = {"workload": "gan", "dataset": dataset, "fold": fold, "primary_metric": "iou"}
                runs.append(
                    outcome(model, metrics | {"collapsed": float(not epoch)}, stored=Kept(curve), **cell)
                )
    study = study_of(runs, WORKLOADS["gan"])
    tables = tables_of(study)
    ranks = [["dense121gan", "14", "1.125"], ["unet", "0", "2.125"], ["resnet", "2", "2.750"]]
    assert [row[:3] for row in tables["ranks"]] == ranks and rank(study).chi_squared == pytest.approx(21.5)
    assert tables["table1-segmentation"][0][:4] == [
        "bccd",
        "dense121gan",
        "0.9289 ± 0.0029",
        "0.9628 ± 0.0016",
    ]
    assert tables["table2-regression"][1][2:] == [
        "0.0119 ± 0.0006",
        "0.9243 ± 0.0029",
        "0.9364 ± 0.0038",
        "0.2141 ± 0.0029",
    ]
    assert tables["table3-convergence"][2] == ["cvc-clinicdb", "10", "18", "collapsed", "44"]
    assert [row[-1] for row in tables["table3-convergence"][-3:]] == ["5", "68", "44"]


def test_percentages_are_not_taken_for_fractions():
    with pytest.raises(BadInput, match=r"name the column 'iou \(%\)'"):
        tables_of(study_of([outcome("unet", {"iou": 82.1}, workload="ugi")], WORKLOADS["ugi"]))
