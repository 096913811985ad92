"""Real files, checked against plain readings of them. Skipped where there are none."""

import numpy as np
import pytest
from PIL import Image

from tests.support import sample
from tests.workloads.data.fixtures import Loaded
from workloads.data.images import read_image


def white(path):
    return np.asarray(Image.open(path).convert("L")) > 127


@pytest.mark.parametrize(
    ("folder", "options", "layout", "images"),
    [
        ("kvasir-seg", {}, "kvasir", 203),
        ("cvc-clinicdb-tif", {}, "cvc-clinicdb", 23),
        ("cvc-clinicdb-png", {}, "cvc-clinicdb", 80),
        ("cvc-clinicdb-png", {"layout": "pairs"}, "pairs", 80),
        ("busi", {}, "busi", 46),
        ("mvtec-ad", {"include_train_good": True}, "mvtec", 10),
        ("nuclei-bbbc038", {}, "pairs", 64),
    ],
)
def test_binary_masks_are_the_union_of_their_white_pixels(folder, options, layout, images):
    loaded = Loaded(sample(folder), **options)
    full = loaded.originals()
    assert (loaded.dataset.layout, len(full), len(full.classes)) == (layout, images, 1)
    for index, one in enumerate(loaded.dataset.samples):
        assert (full.mask(index)[0] == np.any([white(mask.path) for mask in one.masks], axis=0)).all()


def test_cvc_tifs_equal_their_png_copies():
    tif, png = Loaded(sample("cvc-clinicdb-tif")), Loaded(sample("cvc-clinicdb-png"))
    means = np.asarray(read_image(tif.dataset.samples[0].image)).mean(axis=(0, 1))
    assert means == pytest.approx([110.62, 68.72, 39.90], abs=0.01)
    assert set(tif.arrays().pixel_hashes) < set(png.arrays().pixel_hashes)
    assert tif.groups().items() <= png.groups().items()


def test_busi_extra_masks_and_duplicates():
    loaded = Loaded(sample("busi"))
    assert sum(len(one.masks) for one in loaded.dataset.samples) == 52
    assert loaded.areas().count(0) == 9
    assert loaded.groups()["malignant/malignant (145)"] == "benign/benign (433)"


def test_edd2020_classes_and_overlaps():
    loaded = Loaded(sample("edd2020"))
    full = loaded.originals()
    masks = (full.mask(index) for index in range(len(full)))
    present, overlaps = zip(
        *((mask.any(axis=(1, 2)), mask.sum(axis=0).max() > 1) for mask in masks), strict=True
    )
    assert (len(full), np.sum(present, axis=0).tolist(), sum(overlaps)) == (72, [36, 20, 16, 16, 15], 22)
    assert loaded.groups()["EDD2020_AJ0020"] == "EDD2020_AJ0019"


@pytest.mark.parametrize(
    ("folder", "export", "tolerance"),
    [
        ("labelme/tutorial", "apc2016_obj3/label.png", 1e-4),
        ("x-anylabeling/multiclass_semantic_segmentation", "masks/cat_dog.png", 5e-3),
    ],
)
def test_shapes_match_the_annotation_programs_export(folder, export, tolerance):
    home = sample("labelme-json") / folder
    planes = Loaded(home).originals().mask(0)
    exported = np.asarray(Image.open(home / export))
    assert len(planes) == exported.max()
    for plane in planes:
        assert (plane != (exported == np.bincount(exported[plane]).argmax())).mean() < tolerance


def test_every_labelme_primitive_is_drawn():
    [pixels] = Loaded(sample("labelme-json") / "labelme" / "primitives").pixels().values()
    assert set(pixels) == {"circle", "line", "line_strip", "octagon", "point", "polygon", "rectangle"}
