import json
from dataclasses import asdict, replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from orchestrator.contract import BadInput, Cell, Outcome
from orchestrator.planning.files import LocalFiles
from tests.workloads.commands.invoking import invoke
from workloads.commands.predict import predict
from workloads.gan.params import GanParams
from workloads.training.network import Card
from workloads.training.saved import build_network, save_network
from workloads.ugi.params import UgiParams

RED, GREEN = (slice(32, 96), slice(40, 160)), (slice(64, 128), slice(200, 280))


def by_colour(classes, image_size):
    network = nn.Conv2d(3, classes, 1)
    network.mean, network.std = (0.5,) * 3, (0.5,) * 3
    return network


def trained(folder, *, workload="ugi", classes=("red", "green/blue"), overlapping=False, sure=8.0, **fields):
    """A cell whose model takes red for the first class and green for the second."""
    params = asdict(GanParams() if workload == "gan" else UgiParams())
    card = Card(workload, "tests.workloads.commands.test_predict:by_colour", classes, 64, overlapping, params)
    network = build_network(card, "cpu")
    layer = next(each for each in network.modules() if isinstance(each, nn.Conv2d))
    rows = [[1, 0, 0]] * 3 if workload == "gan" else [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
    layer.load_state_dict({"weight": sure * torch.tensor(rows).view(3, 3, 1, 1), "bias": torch.zeros(3)})
    cell = Cell(workload=workload, model="colour", dataset="shapes", params=params, **fields)
    cell = replace(cell, id=f"{workload}/colour/shapes/fold{cell.fold}/seed0-abc")
    (folder := folder / f"cell{cell.fold}").mkdir()
    save_network(network, folder, [])
    stored = SimpleNamespace(artifact=lambda name: folder / name if (folder / name).exists() else None)
    return Outcome(cell, "done", stored)


def picture(path, exif=None):
    pixels = np.zeros((128, 320, 3), np.uint8)
    pixels[RED][..., 0] = pixels[GREEN][..., 1] = 255
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **({"exif": exif} if exif else {}))
    return path


def run(cells, images, out, *options):
    arguments = [images.parent / "sweep.yaml", images, "--out", out, "--device", "cpu", *options]
    host = {"files": lambda: LocalFiles(images.parent), "outcomes": lambda sweep, select: cells}
    return invoke(predict, *arguments, **host).output


def wrong_pixels(path, *regions):
    """Each region is a place and the value that it should have."""
    expected = np.zeros((128, 320), np.uint8)
    for place, value in regions:
        expected[place] = value
    return np.count_nonzero(np.asarray(Image.open(path)) != expected)


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_classes_become_indices_at_the_original_size(tmp_path):
    for number in range(19):  # more than two batches
        picture(tmp_path / "new" / f"ward {number % 2}" / f"{number}.png")
    said = run([trained(tmp_path)], tmp_path / "new", out := tmp_path / "out")
    assert (
        "Predicted 19 pictures with ugi/colour/shapes/fold0/seed0" in said and len(files(out)) == 2 * 19 + 1
    )
    assert wrong_pixels(out / "masks/ward 0/18.png", (RED, 1), (GREEN, 2)) < 40  # the corners are rounded
    overlay = Image.open(out / "overlays/ward 1/1.jpg")
    assert overlay.size == (320, 128) and overlay.getpixel((5, 5)) == (0, 0, 0)
    assert overlay.getpixel((100, 60)) == pytest.approx((127, 128, 0), abs=3)
    legend = json.loads((out / "prediction.json").read_text())
    assert [(each["name"], each["value"]) for each in legend["classes"]] == [("red", 1), ("green/blue", 2)]


def test_overlapping_classes_get_a_mask_each(tmp_path):
    run([trained(tmp_path, overlapping=True)], picture(tmp_path / "a.bmp"), tmp_path / "out")
    assert wrong_pixels(tmp_path / "out/masks/1-red/a.png", (RED, 255)) < 20
    assert wrong_pixels(tmp_path / "out/masks/2-green_blue/a.png", (GREEN, 255)) < 20


def test_a_gan_cell_gives_black_and_white(tmp_path):
    run([trained(tmp_path, workload="gan", classes=["red"])], picture(tmp_path / "a.png"), tmp_path / "out")
    assert wrong_pixels(tmp_path / "out/masks/a.png", (RED, 255)) < 20


def test_an_ensemble_averages_probabilities_rather_than_voting(tmp_path):
    cells = [trained(tmp_path, overlapping=True, fold=n, sure=sure) for n, sure in enumerate((-0.1, -0.1, 8))]
    transfer = replace(cells[0], cell=replace(cells[0].cell, kind="transfer"), state="failed")
    assert "the mean of 3 cells" in run([*cells, transfer], picture(tmp_path / "a.png"), tmp_path / "out")
    assert wrong_pixels(tmp_path / "out/masks/1-red/a.png", (RED, 255)) < 20


def test_folds_that_a_search_gave_different_rates_make_one_ensemble(tmp_path):
    first, second = trained(tmp_path), trained(tmp_path, fold=1)
    tuned = replace(second, cell=replace(second.cell, params={**second.cell.params, "lr": 0.5}))
    assert "the mean of 2 cells" in run([first, tuned], picture(tmp_path / "a.png"), tmp_path / "out")


def test_a_model_trained_on_pictures_as_stored_sees_new_ones_so(tmp_path):
    cell, exif = trained(tmp_path), Image.Exif()
    card = cell.stored.artifact("model.json")
    card.write_text(json.dumps(json.loads(card.read_text()) | {"exif": False}))
    exif[274] = 6
    run([cell], picture(tmp_path / "a.png", exif), tmp_path / "out")
    assert wrong_pixels(tmp_path / "out/masks/a.png", (RED, 1), (GREEN, 2)) < 40


def test_each_mask_belongs_to_its_own_picture(tmp_path):
    exif = Image.Exif()
    exif[274] = 6  # stored on its side
    picture(tmp_path / "new/a.jpg", exif)
    picture(tmp_path / "new/A.png")
    Image.new("L", (7, 5)).save(tmp_path / "new/b.v2.TIF")
    run([trained(tmp_path)], tmp_path / "new", tmp_path / "out")
    sizes = {path.name: Image.open(path).size for path in (tmp_path / "out/masks").iterdir()}
    assert sizes == {"a.jpg.png": (128, 320), "A.png.png": (320, 128), "b.v2.png": (7, 5)}


def test_an_unreadable_picture_is_named_and_the_others_are_written(tmp_path):
    picture(tmp_path / "new/good.png")
    (tmp_path / "new/bad.png").write_text("not a picture")
    with pytest.raises(BadInput, match=r"1 of 2 could not be read:\n.*bad\.png"):
        run([trained(tmp_path)], tmp_path / "new", tmp_path / "out")
    assert set(files(tmp_path / "out")) == {"prediction.json", "masks/good.png", "overlays/good.jpg"}


@pytest.mark.parametrize("options", [(), ("--overwrite",)])
@pytest.mark.parametrize("images", ["data", "data/images", "data/masks", "link"])
def test_a_datasets_own_masks_are_never_overwritten(tmp_path, images, options):
    for name in ("data/images/a.png", "data/masks/a.png", "data/a.png"):
        picture(tmp_path / name)
    (tmp_path / "link").symlink_to(tmp_path / "data/masks")
    before = files(tmp_path / "data")
    with pytest.raises(BadInput, match="Choose another --out"):
        run([trained(tmp_path)], tmp_path / images, tmp_path / "data", *options)
    assert files(tmp_path / "data") == before


def test_an_earlier_prediction_is_replaced_only_when_asked_and_is_not_read_as_input(tmp_path):
    cells, new = [trained(tmp_path)], picture(tmp_path / "new/a.png").parent
    run(cells, new, new / "out")
    with pytest.raises(BadInput, match="add --overwrite"):
        run(cells, new, new / "out")
    assert "Predicted 1 picture " in run(cells, new, new / "out", "--overwrite")
    with pytest.raises(BadInput, match="one of the pictures to read"):
        run(cells, new / "out/masks", new / "out", "--overwrite")


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda one: [], "selects no train cell"),
        (lambda one: [one, replace(one, state="failed")], "fold0/seed0 is failed"),
        (lambda one: [one, replace(one, cell=replace(one.cell, dataset="other"))], "here are 2.*--cell"),
        (lambda one: [one, replace(one, cell=replace(one.cell, params={"image_size": 96}))], "here are 2"),
        (lambda one: [replace(one, stored=SimpleNamespace(artifact=lambda name: None))], "no stored model"),
    ],
)
def test_cells_that_make_no_ensemble_are_refused(tmp_path, change, complaint):
    with pytest.raises(BadInput, match=complaint):
        run(change(trained(tmp_path)), picture(tmp_path / "a.png"), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_without_pictures_and_an_out_that_is_a_file(tmp_path):
    cells = [trained(tmp_path)]
    with pytest.raises(BadInput, match="no picture in"):
        run(cells, tmp_path / "cell0", tmp_path / "out")
    with pytest.raises(BadInput, match="cannot write to"):
        run(cells, picture(tmp_path / "a.png"), tmp_path / "a.png")


def test_a_model_trained_on_cropped_pictures_sees_new_ones_cropped(tmp_path):
    cell = trained(tmp_path)
    card = cell.stored.artifact("model.json")
    card.write_text(json.dumps(json.loads(card.read_text()) | {"crop_borders": True}))
    pixels = np.zeros((128, 320, 3), np.uint8)
    pixels[:, 24:280] = 60
    pixels[RED] = pixels[:12, 300:] = (255, 0, 0)  # a lesion, and a mark on the border
    (tmp_path / "new").mkdir()
    Image.fromarray(pixels).save(tmp_path / "new/a.png")
    run([cell], tmp_path / "new", tmp_path / "out")
    assert wrong_pixels(tmp_path / "out/masks/a.png", (RED, 1)) < 50
