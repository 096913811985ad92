import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from orchestrator.contract import BadInput
from tests.support import Interrupted
from tests.workloads.studies import WORKLOADS
from tests.workloads.training.cells import write_squares
from workloads.data.prepared import Prepared, load_split
from workloads.training import bank, cells
from workloads.training.predictions import load_predictions
from workloads.training.saved import load_predictor

both = pytest.mark.parametrize("workload", WORKLOADS)
QUICK = {"gan": {"dataset": "few", "batch_size": 3}, "ugi": {"batch_size": 4, "lr": 0.03}}


def quick(bench, workload, **more):
    return bench.cell(workload, **QUICK[workload] | more)


def assert_same_result(first, second):
    (run, scores), (other, other_scores) = first, second
    assert run.points == other.points
    assert scores | {"train_seconds": 0} == other_scores | {"train_seconds": 0}
    weights = [(each.artifacts / "weights.safetensors").read_bytes() for each in (run, other)]
    assert weights[0] == weights[1]


@pytest.fixture(scope="module", params=WORKLOADS)
def trained(request, bench):
    cell = quick(bench, request.param)
    return cell, *bench.train(cell)


@pytest.mark.parametrize("stop_after", [1, 3, 4, 6])
def test_a_stopped_cell_resumes_to_the_bit(bench, trained, stop_after):
    cell, *whole = trained
    stopped = bench.run(cell, stop_after=stop_after)
    with pytest.raises(Interrupted):
        WORKLOADS[cell.workload].train(cell, stopped)
    assert_same_result(whole, bench.train(cell, resume=stopped))


def test_a_cell_killed_after_its_last_checkpoint_only_scores(bench, trained):
    cell, *whole = trained
    assert_same_result(whole, bench.train(cell, resume=whole[0]))


def test_a_dataset_too_large_for_the_device_gives_the_same_result(bench, trained, monkeypatch):
    cell, *whole = trained
    monkeypatch.setattr(bank, "CPU_BYTES", 1)
    assert_same_result(whole, bench.train(cell))


def test_the_files_tell_the_same_story_as_the_metrics(trained):
    cell, run, final = trained
    data, test = Prepared(run.data), load_split(run.inputs["split"], 0).test
    scores = pd.read_parquet(run.artifacts / "scores.parquet")
    assert list(scores["item"]) == [data.ids[item] for item in test]
    means = scores.drop(columns=["item", "group"]).mean().dropna().to_dict()
    assert final == pytest.approx(means | {name: final[name] for name in ("collapsed", "train_seconds")})
    assert set(WORKLOADS[cell.workload].metrics) - set(final) == {"false_alarm_rate"}

    items, predicted = load_predictions(run.artifacts / "predictions.npz")
    predictor = load_predictor(run.artifacts, "cpu")
    predictor.precision = run.notes["precision"]
    np.testing.assert_array_equal(items, test)
    np.testing.assert_array_equal(predicted, predictor.decide(predictor.probabilities(data.images[test])))
    counts = pd.read_parquet(run.artifacts / "counts.parquet").query("`class` != 'background'")
    np.testing.assert_array_equal(counts.tp + counts.fp, predicted.sum((1, 2, 3)))
    np.testing.assert_array_equal(counts.tp + counts.fn, [22 * 22] * len(test))
    assert final["collapsed"] == (not predicted.any())
    assert list((run.artifacts / "samples").glob("*.png"))

    prefix = "test" if cell.workload == "gan" else "val"
    assert [step for step, _ in run.points] == [1, 2]
    assert {"loss", f"{prefix}_iou", f"{prefix}_fg_iou"} <= set(run.points[0][1])
    assert run.notes["step"] == "eager"
    assert json.loads((run.artifacts / "model.json").read_text())["workload"] == cell.workload


@both
def test_a_search_cell_never_reads_a_test_image(bench, workload, monkeypatch):
    read = set()

    class Watched(np.ndarray):
        def __getitem__(self, items):
            read.update(np.ravel(items).tolist())
            return np.asarray(self)[items]

    def watched(folder):
        data = Prepared(folder)
        data.images, data.masks = data.images.view(Watched), data.masks.view(Watched)
        return data

    monkeypatch.setattr(cells, "Prepared", watched)
    run, final = bench.train(quick(bench, workload, dataset="squares", epochs=1, fields={"kind": "search"}))
    split = load_split(run.inputs["split"], 0)
    assert len(split.val) and read == {*split.train, *split.val}
    assert final["fg_iou"] == run.points[-1][1]["val_fg_iou"]
    assert not any(run.artifacts.iterdir())


@pytest.mark.parametrize("metric", ["fg_iou", "iou"])
def test_ugi_reports_the_best_validation_epoch(bench, metric, monkeypatch):
    monkeypatch.setattr("workloads.ugi.recipe.UgiRecipe.rate", lambda _, epoch: 0.03 if epoch < 4 else 30.0)
    cell = quick(bench, "ugi", epochs=5, fields={"primary_metric": metric})
    run, _ = bench.train(cell)
    curve = [point[f"val_{metric}"] for _, point in run.points]
    assert run.notes["best_epoch"] == np.argmax(curve) + 1 < 5
    shorter, _ = bench.train(replace(cell, params=cell.params | {"epochs": run.notes["best_epoch"]}))
    torch.testing.assert_close(
        *(load_file(each.artifacts / "weights.safetensors") for each in (run, shorter))
    )


def test_a_primary_metric_that_applies_to_no_image_is_refused(bench):
    with pytest.raises(BadInput, match="applies to no validation image"):
        bench.train(quick(bench, "ugi", fields={"primary_metric": "false_alarm_rate"}))


@pytest.mark.parametrize(("dataset", "overlapping"), [("two", False), ("stacked", True)])
def test_ugi_learns_several_classes(bench, dataset, overlapping):
    run, final = bench.train(bench.cell("ugi", dataset=dataset, epochs=9, lr=0.1, batch_size=3))
    assert Prepared(run.data).overlapping == overlapping
    assert min(final["iou_a"], final["iou_b"], final["fg_iou_any"]) > 0.7
    assert load_predictions(run.artifacts / "predictions.npz")[1].sum(1).max() == 1 + overlapping


@both
def test_a_loss_that_is_not_finite_fails_the_cell_before_it_is_saved(bench, workload):
    cell = quick(bench, workload, lr=1e38)
    run = bench.run(cell)
    with pytest.raises(FloatingPointError):
        WORKLOADS[workload].train(cell, run)
    assert run.saved is None


def test_transfer_merges_classes_and_leaves_out_what_the_model_has_seen(bench, trained):
    cell, source, final = trained

    def transfer(target, on):
        moved = replace(cell, kind="transfer", eval_dataset=target, params=cell.params | {"transfer_on": on})
        run = bench.run(moved, upstream=source.artifacts)
        return run, WORKLOADS[cell.workload].transfer(moved, run)

    _, itself = transfer(cell.dataset, "all")
    assert itself["left_out"] == source.notes["n_train"] + source.notes["n_val"]
    assert itself["fg_iou"] == pytest.approx(final["fg_iou_any"])
    assert itself["iou"] == pytest.approx(final["iou"])

    run, other = transfer("two", "test")
    assert other["left_out"] == 0
    items, predicted = load_predictions(run.artifacts / "predictions.npz")
    np.testing.assert_array_equal(items, load_split(run.inputs["split"], 0).test)
    truth = Prepared(run.data).masks[items] > 0
    overlap = (predicted[:, 0] & truth).sum((1, 2)) / (predicted[:, 0] | truth).sum((1, 2))
    assert other["fg_iou"] == pytest.approx(overlap.mean())


def test_transfer_with_nothing_left_to_score_fails(bench, tmp_path):
    cell = quick(bench, "ugi", epochs=1)
    source, _ = bench.train(cell)
    bench.add("subset", write_squares(tmp_path, 1))
    moved = replace(cell, kind="transfer", eval_dataset="subset", params=cell.params | {"transfer_on": "all"})
    run = bench.run(moved, upstream=source.artifacts)
    (source.artifacts / "seen.txt").write_text(Prepared(run.data).pixel_hashes[0])
    with pytest.raises(BadInput, match="trained on all 1 images of 'subset'"):
        WORKLOADS["ugi"].transfer(moved, run)


@both
@pytest.mark.parametrize(
    "bad", [{"image_size": 100}, {"image_size": 32}, {"epochs": 0}, {"lr": float("nan")}]
)
def test_impossible_parameters_are_named(workload, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        WORKLOADS[workload].params(**bad)


def test_the_declarations_import_nothing_heavy():
    code = "import sys, workloads.gan.workload, workloads.ugi.workload; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "numpy", "PIL", "pydantic"} & set(loaded.split())
