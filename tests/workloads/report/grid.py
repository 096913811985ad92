"""The papers' grids with constructed results: generated pictures, and predictions that are shifted truths."""

import json
from dataclasses import asdict

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from orchestrator.contract import Attempt, Point
from tests.orchestrator.aggregate.constructed import Kept, outcome
from tests.workloads.studies import WORKLOADS
from workloads.architectures import UGI_MODELS
from workloads.gan.catalogue import GENERATORS
from workloads.gan.report import PAPER
from workloads.training.predictions import pack, save_predictions

GAN_DATASETS = list(PAPER.published["images"])
CLASSES = ["polyp", "ulcer", "varices"]


class Grid:
    def __init__(self, folder, images=60, size=64):
        self.folder, self.images, self.size = folder, images, size
        self.random = np.random.default_rng(0)
        self.free_at = np.full(8, 1.8e9)  # two cells share each of four devices
        self.outcomes = []

    def _new_folder(self):
        self.made = getattr(self, "made", 0) + 1
        (folder := self.folder / str(self.made)).mkdir(parents=True)
        return folder

    def _discs(self, shapes):
        y, x = np.ogrid[: self.size, : self.size]
        centre_y, centre_x, radius = (part[:, None, None] * self.size for part in shapes.T)
        return (y - centre_y) ** 2 + 1.4 * (x - centre_x) ** 2 < np.maximum(radius, 0) ** 2

    def _dataset(self, style, folds):
        shapes = self.random.uniform([0.3, 0.3, 0.12], [0.7, 0.7, 0.3], (self.images, 3))
        shapes[::7, 2] = 0
        kinds = np.arange(self.images) % (len(CLASSES) if style == "ugi" else 1)
        lesions = self._discs(shapes)
        ramp = np.linspace(0.7, 1.1, self.size)[:, None, None] * self.random.uniform(70, 170, 3)
        folder, ids = self._new_folder(), [f"image-{at:03}" for at in range(self.images)]
        np.save(folder / "images.npy", ramp.astype(np.uint8) + np.uint8(45) * lesions[..., None])
        np.save(
            folder / "masks.npy",
            lesions * (kinds[:, None, None] + 1 if style == "ugi" else np.array(255)).astype(np.uint8),
        )
        index = {"classes": CLASSES[: kinds.max() + 1], "overlapping": False, "dihedral": False, "sizes": []}
        (folder / "index.json").write_text(
            json.dumps(index | dict.fromkeys(["ids", "groups", "strata", "pixel_hashes"], ids))
        )
        part = np.arange(self.images) % 5
        parts = [
            {
                "test": part == fold,
                "val": (part == 4) & (folds == 1),
                "train": (part != fold) & ((part != 4) | (folds > 1)),
            }
            for fold in range(folds)
        ]
        splits = [{name: np.flatnonzero(chosen).tolist() for name, chosen in each.items()} for each in parts]
        (folder / "split.json").write_text(json.dumps({"folds": splits}))
        return folder, shapes, kinds, splits

    def _attempt(self, seconds, ending="done"):
        slot = int(self.free_at.argmin())
        start, self.free_at[slot] = self.free_at[slot], self.free_at[slot] + seconds
        where = f"node-{slot // 4}", f"gpu{slot // 2 % 2}", "Constructed GPU"
        return Attempt(
            1, start, start + seconds, ending, *where, True, "c0de", {"torch": "2.9"}, {"precision": "bf16"}
        )

    def _train(self, workload, model, dataset, data, error, **cell):
        inputs, shapes, kinds, splits = data
        split = splits[cell.get("fold", 0)]
        test = np.array(split["test"])
        truth = self._discs(shapes[test])
        found = self._discs(
            shapes[test] + self.random.normal(0, min(error, 1), (len(test), 3)) * (shapes[test, 2:] > 0)
        )
        found &= error < 1
        union, present = (truth | found).sum((1, 2)), truth.any((1, 2))
        lesion = (truth & found).sum((1, 2)) / np.maximum(union, 1)
        wrong = (truth ^ found).mean((1, 2))
        iou = lesion if workload == "gan" else (1 - wrong) / (1 + wrong)
        columns = {"iou": iou, "fg_iou": np.where(present, lesion, np.nan), "dice": 2 * iou / (1 + iou)}
        columns |= {"pixel_accuracy": 1 - wrong, "fg_iou_any": columns["fg_iou"]}
        if workload == "gan":
            columns |= {
                "specificity": 1 - wrong / 3,
                "mcc": iou**0.7,
                "npv": 1 - wrong / 2,
                "kappa": iou**0.72,
            }
            columns |= {"mse": wrong, "ssim": 1 - 1.5 * wrong, "r2": iou - 0.1, "smape": 2.2 * wrong}
        folder, ids = self._new_folder(), [f"image-{at:03}" for at in test]
        parquet.write_table(pa.table({"item": ids, "group": ids, **columns}), folder / "scores.parquet")
        own_class = kinds[test, None] == np.arange(kinds.max() + 1)
        save_predictions(folder / "predictions.npz", test, pack(found[:, None] & own_class[..., None, None]))
        metrics = {name: float(np.nanmean(column)) for name, column in columns.items()}
        seconds = self.random.uniform(200, 500)
        share = truth.mean((1, 2))
        metrics |= {"collapsed": float(not found.any()), "train_seconds": seconds}
        metrics["empty_iou"] = 0.0 if workload == "gan" else float(((1 - share) / (1 + share)).mean())
        params = asdict(WORKLOADS[workload].params()) | cell.pop("params", {})
        epochs = np.arange(1, params["epochs"] + 1)
        rise = (
            1
            - np.exp(-epochs / (1 + len(epochs) * min(error, 0.1) * 2))
            + self.random.normal(0, 0.006, len(epochs))
        )
        curve = "test_iou" if workload == "gan" else "val_iou"
        points = [
            Point(int(e), 0.0, {"loss": 1 - x, curve: x * metrics["iou"]})
            for e, x in zip(epochs, rise, strict=True)
        ]
        tries = [self._attempt(seconds / 2, "stopped")] if self.random.random() < 0.03 else []
        files = {path.name: path for path in folder.iterdir()}
        stored = Kept(points, [*tries, self._attempt(seconds)], files, {"data": inputs, "split": inputs})
        notes = {"precision": "bf16"} | {f"n_{name}": len(part) for name, part in split.items()}
        self._add(
            workload, model, metrics, dataset=dataset, stored=stored, notes=notes, params=params, **cell
        )
        return metrics

    def _add(self, workload, model, metrics, **cell):
        family = (GENERATORS if workload == "gan" else UGI_MODELS)[model].family
        self.outcomes.append(
            outcome(model, metrics, workload=workload, family=family, primary_metric="iou", **cell)
        )

    def _profile(self, workload, model, listing):
        millions, latency = listing.parameters / 1e6, self.random.uniform(3, 15)
        metrics = {"params_m": millions, "trainable_m": millions, "frozen_m": 0.0, "size_mb": 4 * millions}
        metrics |= {
            "gflops": listing.gflops,
            "train_memory_gb": listing.gflops / 6,
            "inference_memory_gb": millions / 99,
        }
        metrics |= {"cpu_ms": 6 * listing.gflops, "latency_ms": latency, "fps": 1000 / latency}
        notes, stored = {"latency_device": "Constructed GPU"}, Kept(tries=[self._attempt(20)])
        self._add(workload, model, metrics, kind="profile", dataset="", notes=notes, stored=stored)

    def gan(self, datasets=GAN_DATASETS, folds=5, seeds=1, ablate=False):
        for place, dataset in enumerate(datasets):
            data, hardness = self._dataset("gan", folds), self.random.uniform(0.7, 1.8)
            errors = {"dense121gan": 0.022, "unet": 0.036, "resnet": 1 if place % 4 == 2 else 0.04}
            for fold, seed in np.ndindex(folds, seeds):
                run = {"fold": fold, "folds": folds, "seed": seed}
                for model, error in errors.items():
                    self._train("gan", model, dataset, data, error if error == 1 else error * hardness, **run)
                for skips in (2, 0) if ablate and dataset == "cvc-clinicdb" else ():
                    varied = {"variant": f"skips={skips}", "params": {"skips": skips}}
                    self._train("gan", "dense121gan", dataset, data, 0.08 - skips / 99, **run, **varied)
        for model, listing in GENERATORS.items():
            self._profile("gan", model, listing)
        return self

    def ugi(self, models=tuple(UGI_MODELS), seeds=3):
        errors = dict(zip(models, self.random.uniform(0.015, 0.05, len(models)), strict=True))
        for dataset, hardness in (("ugi-self", 1), ("edd2020", 1.5)):
            data = self._dataset("ugi", 1)
            for model in models:
                for seed in range(seeds):
                    params = dict(UGI_MODELS[model].defaults)
                    home = self._train(
                        "ugi", model, dataset, data, errors[model] * hardness, seed=seed, params=params
                    )
                    if dataset == "ugi-self":
                        kept = self.random.uniform(0.65, 0.75)
                        moved = {name: home[name] * kept for name in ("pixel_accuracy", "iou", "dice")}
                        moved |= {"fg_iou": home["fg_iou"] * kept**2, "left_out": 0.0}
                        where = {"dataset": dataset, "eval_dataset": "edd2020", "seed": seed}
                        self._add(
                            "ugi",
                            model,
                            moved,
                            kind="transfer",
                            stored=Kept(tries=[self._attempt(9)]),
                            **where,
                        )
        for model in models:
            self._profile("ugi", model, UGI_MODELS[model])
        return self
