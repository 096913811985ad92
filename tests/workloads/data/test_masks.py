"""However a mask is encoded, it gives the same labels or a message."""

import numpy as np
import pytest
from PIL import Image, ImageFilter

from tests.workloads.data.fixtures import Loaded, box, picture, refused, with_palette, write_pairs

BLACK, WHITE, RED, GREEN = (0, 0, 0), (255, 255, 255), (128, 0, 0), (0, 128, 0)
ONE, FULL = box(value=1), np.full_like(box(), 255)
TWO = ONE + box(25, 8, 5, 6, value=2)


def coloured(indices, *colours):
    return np.array(colours, np.uint8)[indices]


BINARY = {
    "0 and 1": ONE,
    "0 and 38": box(value=38),
    "1-bit": box() > 0,
    "16-bit white": box().astype(np.uint16) * 257,
    "16-bit ones": ONE.astype(np.uint16),
    "RGB": coloured(ONE, BLACK, WHITE),
    "RGB ones": np.dstack([ONE] * 3),
    "red": coloured(ONE, BLACK, RED),
    "opaque RGBA": np.dstack([box()] * 3 + [FULL]),
    "white, in alpha alone": np.dstack([FULL] * 3 + [box()]),
    "black, in alpha alone": np.dstack([FULL * 0] * 3 + [box()]),
    "translucent paint": np.dstack([box(), FULL * 0, FULL * 0, box(value=100)]),
    "grey and alpha": np.dstack([box(), FULL]),
    "palette": with_palette(ONE, [BLACK, WHITE]),
    "dark palette": with_palette(ONE, [BLACK, RED]),
    "reordered palette": with_palette(1 - ONE, [WHITE, BLACK]),
    "reordered colour palette": with_palette(1 - ONE, [RED, BLACK]),
    "noise kept from a JPEG": np.where(ONE, 255 - picture(0)[..., 0] % 9, picture(1)[..., 0] % 9),
}


@pytest.mark.parametrize("name", ["mine", "kvasir-seg"])
@pytest.mark.parametrize("encoding", BINARY)
def test_binary_encodings(tmp_path, encoding, name):
    loaded = Loaded(write_pairs(tmp_path, [BINARY[encoding], box() * 0]), name)
    assert loaded.originals().classes in (["lesion"], ["polyp"])
    assert np.array_equal(loaded.originals().mask(0)[0], ONE)
    assert loaded.areas() == [120, 0]


def test_masks_of_ones_may_be_mixed_with_white_ones(tmp_path):
    assert Loaded(write_pairs(tmp_path, [ONE, box(), box() > 0])).pixels() == {
        k: {"lesion": 120} for k in "012"
    }


@pytest.mark.parametrize("name", ["mine", "kvasir-seg"])
@pytest.mark.parametrize("colour", [WHITE, (255, 0, 0), RED])
def test_jpeg_masks_and_their_noise(tmp_path, colour, name):
    noisy_and_empty = np.kron(picture(0, (5, 6)) % 2, np.ones((8, 8), np.uint8))
    write_pairs(tmp_path, [coloured(box(7, 9, 20, 20, 1), BLACK, colour), noisy_and_empty], suffix=".jpg")
    assert Loaded(tmp_path, name).areas() == [pytest.approx(400, rel=0 if colour == WHITE else 0.1), 0]


def test_smooth_edges_are_cut_at_the_midpoint(tmp_path):
    soft = [Image.fromarray(box()).filter(ImageFilter.GaussianBlur(radius)) for radius in (0.5, 1, 2)]
    noise = picture(0, (40, 48)) % 4
    expected = [int((np.asarray(mask) > 127).sum()) for mask in soft]
    assert Loaded(write_pairs(tmp_path, [*soft, noise])).areas() == [*expected, 0]


@pytest.mark.parametrize(
    ("mask", "classes"),
    [
        (TWO, ["1", "2"]),
        (TWO.astype(np.uint16), ["1", "2"]),
        (TWO.astype(np.uint16) * 300, ["300", "600"]),
        (np.dstack([TWO] * 3), ["1", "2"]),
        (np.array([0, 128, 255], np.uint8)[TWO], ["128", "255"]),
        (with_palette(TWO, [BLACK, RED, GREEN]), ["1", "2"]),
        (with_palette(TWO, [BLACK, BLACK, BLACK]), ["1", "2"]),
        (coloured(TWO, BLACK, GREEN, RED), ["#008000", "#800000"]),
    ],
)
def test_class_encodings(tmp_path, mask, classes):
    loaded = Loaded(write_pairs(tmp_path, [mask]))
    assert loaded.pixels() == {"0": dict(zip(classes, [120, 30], strict=True))}
    for size in (32, 96):
        assert np.unique(loaded.arrays(size).masks).tolist() == [0, 1, 2]


def test_a_class_that_the_first_look_misses_is_still_found(tmp_path):
    masks = [ONE] * 20
    masks[10] = box(value=2)
    arrays = Loaded(write_pairs(tmp_path, masks)).arrays()
    assert arrays.classes == ["1", "2"]
    assert arrays.masks.max(axis=(1, 2)).tolist() == [1] * 10 + [2] + [1] * 9


def test_a_thin_class_is_not_taken_for_a_soft_edge(tmp_path):
    assert Loaded(write_pairs(tmp_path, [box() + box(30, 2, 1, 40, 100)])).pixels() == {
        "0": {"100": 40, "255": 120}
    }


def test_palettes_made_per_file_are_read_by_colour(tmp_path):
    write_pairs(tmp_path, [with_palette(ONE, [BLACK, GREEN]), with_palette(ONE, [BLACK, RED])])
    assert Loaded(tmp_path).pixels() == {"0": {"#008000": 120}, "1": {"#800000": 120}}


def test_classes_name_merge_and_invert(tmp_path):
    write_pairs(tmp_path / "a", [TWO])
    assert Loaded(tmp_path / "a", classes=["background", "cup", "disc"]).pixels()["0"] == {
        "cup": 120,
        "disc": 30,
    }
    assert Loaded(tmp_path / "a", classes={1: "eye", 2: "eye"}).pixels()["0"] == {"eye": 150}
    assert Loaded(tmp_path / "a", ignore=1).pixels()["0"] == {"2": 30}
    assert "hold 2, which `classes` does not name" in refused(tmp_path / "a", classes={1: "cup"})
    write_pairs(tmp_path / "b", [255 - box()])
    assert Loaded(tmp_path / "b", classes={0: "crack", 255: "background"}).pixels()["0"] == {"crack": 120}
    write_pairs(tmp_path / "c", [coloured(TWO, WHITE, RED, GREEN)])
    assert "never 0" in refused(tmp_path / "c")
    named = {"128, 0, 0": "cup", "#008000": "disc", "#FFFFFF": "background"}
    assert Loaded(tmp_path / "c", classes=named).pixels()["0"] == {"cup": 120, "disc": 30}


def test_255_beside_class_indices_must_be_explained(tmp_path):
    write_pairs(tmp_path, [TWO + box(7, 8, 1, 12)])
    assert "ignore: [255]" in refused(tmp_path)
    assert Loaded(tmp_path, ignore=[255]).pixels() == {"0": {"1": 120, "2": 30}}


def test_numbered_objects_are_not_classes(tmp_path):
    objects = np.kron(np.arange(120, dtype=np.uint16).reshape(10, 12), np.ones((4, 4), np.uint16))
    assert "nonzero" in refused(write_pairs(tmp_path, [objects]))
    assert Loaded(tmp_path, mask_values="nonzero").areas() == [119 * 16]


def test_jpeg_cannot_hold_classes_or_ones(tmp_path):
    write_pairs(tmp_path / "a", [box(0, 0, 16, 16) + box(16, 24, 24, 24, 128)], suffix=".jpg")
    assert "several classes in a JPEG" in refused(tmp_path / "a")
    assert "every mask is empty" in refused(write_pairs(tmp_path / "b", [ONE], suffix=".jpg"))


def test_gan_masks_are_soft_and_keep_their_area(tmp_path):
    masks = Loaded(write_pairs(tmp_path, [TWO])).arrays(32, "gan").masks
    assert masks.shape == (1, 32, 32) and len(np.unique(masks)) > 3
    assert masks.mean() / 255 == pytest.approx(150 / (40 * 48), rel=0.1)
