"""The layouts for one's own data."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from tests.workloads.data.fixtures import Loaded, annotate, box, picture, refused, save, shape, write_pairs


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/a.jpg", "masks/a.png"),
        ("Imgs/A.png", "GT/a_mask.png"),
        ("x/ISIC_Training_Input/a.png", "x/ISIC_Training_GroundTruth/a_segmentation.png"),
        ("imagesTr/a.png", "labelsTr/a.png"),
        ("images/train/a.png", "annotations/train/a.png"),
        ("images/img_1.png", "masks/mask_1.png"),
        ("images/a.jpg", "masks/a.jpg.png"),
        ("all/a.png", "all/a_mask.png"),
    ],
)
def test_pairs_are_found_without_a_layout(tmp_path, image, mask):
    save(tmp_path / image, picture(0))
    save(tmp_path / mask, box())
    assert Loaded(tmp_path).areas() == [120]


def test_folders_of_any_name_can_be_given(tmp_path):
    write_pairs(tmp_path, 2, "scans", "drawn/first")
    assert "`images:` and `masks:`" in refused(tmp_path)
    assert Loaded(tmp_path, images="scans", masks="drawn/first").areas() == [120, 120]


def test_what_is_ambiguous_is_not_guessed(tmp_path):
    write_pairs(write_pairs(tmp_path / "a", 1), 1, folder="labels")
    assert "`masks: labels` or `masks: masks`" in refused(tmp_path / "a")
    annotate(write_pairs(tmp_path / "b", 1) / "images" / "0.json", [shape("x")])
    assert "labelme or pairs" in refused(tmp_path / "b")
    save(write_pairs(tmp_path / "c", 1) / "images" / "0.jpg", picture(1))
    assert "two files have one name" in refused(tmp_path / "c")


def test_a_missing_mask_is_empty_only_on_request(tmp_path):
    (write_pairs(tmp_path / "p1", 2) / "masks" / "0.png").unlink()
    save(tmp_path / "p2" / "images" / "1.png", picture(5))
    assert "2 problems" in refused(tmp_path)
    assert Loaded(tmp_path, unlabelled="empty").areas() == [0, 120, 0]
    assert Loaded(tmp_path, unlabelled="skip").areas() == [120]


def test_a_mask_never_serves_another_folders_image(tmp_path):
    write_pairs(tmp_path, 2, "images/p1", "masks/p1")
    write_pairs(tmp_path, 2, "images/p2", "masks/p2")
    (tmp_path / "images/p1/0.png").unlink()
    (tmp_path / "masks/p2/0.png").unlink()
    assert "p2/0.png" in refused(tmp_path)


def test_groups_by_pattern_folder_and_augmentation(tmp_path):
    for seed, name in enumerate(["a/P1_x", "a/P2_x", "b/P1_y", "b/P1_y_hflip"]):
        save(tmp_path / "images" / f"{name}.png", picture(seed))
        save(tmp_path / "masks" / f"{name}.png", box())

    def groups(**options):
        return list(Loaded(tmp_path, **options).groups().values())

    assert groups() == ["a/P1_x", "a/P2_x", "b/P1_y", "b/P1_y"]
    assert groups(groups={"pattern": r"^(P\d+)_"}) == ["p1", "p2", "p1", "p1"]
    assert groups(groups="Folder") == ["a", "a", "b", "b"]
    assert len(set(groups(groups="none"))) == 4
    assert "P2_x.png" in refused(tmp_path, groups={"pattern": "^P1"})


@pytest.mark.parametrize(
    ("name", "options", "places"),
    [
        ("ugi-self", {}, ["{}/Gastric Polyp/a", "{}/GERD/b", "{}/normal/c"]),
        ("ugi-self", {}, ["GP/{}/a", "GERD/{}/b", "Normal/{}/c"]),
        ("ugi-self", {}, ["{}/antrum_GP_1", "{}/gerd2", "{}/antrum_normal_3"]),
        ("mine", {"class_from": "folder"}, ["{}/GP/a", "{}/GERD/b", "{}/normal/c"]),
        ("mine", {"class_from": {"pattern": "-(.*)-"}}, ["{}/1-GP-a", "{}/2-GERD-b", "{}/3-normal-c"]),
    ],
)
def test_a_binary_masks_class_comes_from_its_folder_or_name(tmp_path, name, options, places):
    for seed, (place, mask) in enumerate(zip(places, [box(), box(height=5), None], strict=True)):
        save(tmp_path / f"{place.format('images')}.png", picture(seed))
        if mask is not None:
            save(tmp_path / f"{place.format('masks')}.png", mask)
    assert sorted(Loaded(tmp_path, name, **options).pixels().values(), key=str) == [
        {"GERD": 60},
        {"GP": 120},
        {},
    ]


def test_ugi_self_does_not_lose_its_classes_silently(tmp_path):
    assert "cannot tell this mask's class" in refused(write_pairs(tmp_path), "ugi-self")


def test_one_mask_per_class_overlaps_only_if_the_masks_do(tmp_path):
    save(tmp_path / "images" / "eye_1.png", picture(0))
    save(tmp_path / "masks" / "eye_1_Disc.png", box())
    save(tmp_path / "masks" / "eye_1_Cup_mask.png", box(25, 8, 2, 2))
    assert not Loaded(tmp_path, class_from="name").arrays().overlapping
    save(tmp_path / "masks" / "eye_1_Cup_mask.png", box(10, 10, 2, 2))
    assert Loaded(tmp_path, class_from="name").pixels() == {"eye_1": {"Cup": 4, "Disc": 120}}


def test_black_borders_and_their_text_are_cropped_after_drawing(tmp_path):
    annotate(tmp_path / "a.json", [shape("GP", [(20, 10), (29, 19)]), shape("normal", [(0, 0), (47, 39)])])
    framed = np.zeros((40, 48, 3), np.uint8)
    framed[4:36, 14:46], framed[5:7, 1:9] = 150, 255
    save(tmp_path / "a.png", framed)
    loaded = Loaded(tmp_path, "ugi-self", crop_borders=True)
    assert (loaded.arrays().images == 150).all()
    assert np.array_equal(loaded.originals().mask(0), [box(6, 6, 10, 10, 1)[:32, :32]])


def encoded(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


CORNERS = [(8, 8), (19, 8), (19, 17), (8, 17)]


@pytest.mark.parametrize(
    ("drawn", "area"),
    [
        (shape("x", [(19.0, 17.0), (8, 8)]), 120),
        (shape("x", CORNERS, visible=False, group_id=3, score=None), 120),
        ({"label": "x", "points": CORNERS}, 120),
        *(
            (shape("x", CORNERS, kind), 120)
            for kind in ("polygon", "rotation", "oriented_rectangle", "quadrilateral")
        ),
        (shape("x", CORNERS + [(x + 5, y) for x, y in CORNERS], "cuboid"), 170),
        (shape("x", [(20, 20), (26, 28)], "circle"), pytest.approx(346, abs=10)),
        (shape("x", [(10, 20), (29, 20)], "line"), 200),
        (shape("x", [(10, 20), (20, 20), (29, 20)], "linestrip"), 200),
        (shape("x", [(20, 20)], "point"), 97),
        (shape("x", [(10, 10), (30, 30)], "points"), 194),
        (shape("x", [(46, 8), (49, 10)], "mask", mask=encoded(np.ones((3, 4), np.uint8))), 6),
    ],
)
def test_every_shape_type(tmp_path, drawn, area):
    annotate(tmp_path / "a.json", [drawn])
    assert Loaded(tmp_path).areas() == [area]


def test_the_later_shape_wins_and_labels_are_text(tmp_path):
    inner, erased = [(8, 8), (9, 9)], [(19, 17), (19, 17)]
    annotate(tmp_path / "a.json", [shape("胃ポリープ"), shape("Ulcer", inner), shape("__ignore__", erased)])
    annotate(tmp_path / "b.json", [shape("ulcer "), shape("_background_", inner)], seed=1)
    annotate(tmp_path / "c.json", [], seed=2)
    save(tmp_path / "mask_color_map.json", '{"type": "rgb"}')
    assert Loaded(tmp_path).pixels() == {"a": {"Ulcer": 4, "胃ポリープ": 115}, "b": {"Ulcer": 116}, "c": {}}
    assert Loaded(tmp_path, overlapping=True).pixels()["a"] == {"Ulcer": 4, "胃ポリープ": 119}


def test_the_picture_is_found_despite_a_wrong_image_path(tmp_path):
    annotate(tmp_path / "a.json", [shape("x")], imagePath="C:\\Users\\old\\gone.jpg")
    annotate(tmp_path / "b.json", [shape("x")], None, imagePath="b.json", imageData=encoded(picture(1)))
    annotate(tmp_path / "json" / "c.json", [shape("x")], None, imagePath="..\\Frames\\third.png")
    save(tmp_path / "frames" / "third.png", picture(2))
    arrays = Loaded(tmp_path).arrays()
    assert arrays.ids == ["a", "b", "frames/third"] and len(set(arrays.pixel_hashes)) == 3


def test_points_refer_to_the_upright_picture(tmp_path):
    annotate(tmp_path / "a.json", [shape("x")])
    (exif := Image.Exif())[0x0112] = 6
    save(tmp_path / "a.png", np.rot90(picture(0)), exif=exif)
    assert np.array_equal(Loaded(tmp_path).originals().mask(0)[0], box(value=1))


def test_wrong_annotations_are_listed_together(tmp_path):
    annotate(tmp_path / "cropped.json", [shape("x")], imageWidth=60)
    annotate(tmp_path / "odd.json", [shape("x", kind="spline")])
    annotate(tmp_path / "short.json", [shape("x", kind="polygon")])
    annotate(tmp_path / "lonely.json", [shape("x")], None)
    save(annotate(tmp_path / "cut.json", []), '{"shapes": [')
    save(tmp_path / "bare.png", picture(1))
    message = refused(tmp_path)
    assert "6 problems" in message
    assert all(name in message for name in ["cropped", "spline", "short", "lonely", "cut.json", "bare.png"])


CLEAN = "image,mask,class,patient\n" + "".join(
    f"images/{n}.png,masks/{n}.png,{label},{who}\n" for n, (label, who) in enumerate(["aP", "bP", "aQ"])
)
SAVED = {
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "backslashes and case": CLEAN.replace("s/", "S\\"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "a title": "Study export, May\n\n" + CLEAN,
    "headings": CLEAN.replace("image,mask,class,patient", "Image Path, MASK ,Class,Patient ID"),
    "labels as typed": CLEAN.replace("a,Q", "Ａ.,q"),
    "spare columns": CLEAN.replace("\n", ",,\n"),
    "another order": "\n".join([CLEAN.splitlines()[0], *CLEAN.splitlines()[:0:-1]]),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_manifest_as_spreadsheets_save_it(tmp_path, how):
    clean = Loaded(save(write_pairs(tmp_path) / "clean.csv", CLEAN))
    assert clean.groups() == {"0": "p", "1": "p", "2": "q"}
    assert clean.pixels() == {"0": {"a": 120}, "1": {"b": 120}, "2": {"a": 120}}
    assert Loaded(save(tmp_path / "saved.CSV", SAVED[how])).dataset.content == clean.dataset.content


def test_a_manifests_mistakes_are_named_by_line(tmp_path):
    write_pairs(tmp_path)
    message = refused(save(tmp_path / "m.csv", CLEAN.replace("masks/0", "masks/9").replace("a,Q", "a,")))
    assert "line 2: masks/9.png" in message and "patient column is empty" in message and "line 4" in message
    assert "UTF-8" in refused(save(tmp_path / "m.csv", CLEAN.replace("Q", "Ü").encode("cp1252")))
    two = save(tmp_path / "m.csv", CLEAN.replace("class", "case"))
    assert "case and patient" in refused(two)
    assert Loaded(two, groups="Case").groups() == {"0": "a", "1": "b", "2": "a"}


def test_a_manifests_split_is_kept_and_may_not_leak(tmp_path):
    write_pairs(tmp_path)
    rows = "image,mask,split,group\nimages/0.png,masks/0.png,Test,1\nimages/1.png,masks/1.png,train,2\n"
    loaded = Loaded(save(tmp_path / "m.csv", rows + "images/2.png,masks/2.png,validation,3"))
    assert [part.tolist() for part in loaded.folds(None, validation=True)[0]] == [[1], [2], [0]]
    with pytest.raises(ValueError, match="folds: 1"):
        loaded.folds(3)
    with pytest.raises(ValueError, match="divides a patient"):
        Loaded(save(tmp_path / "m.csv", rows + "images/2.png,masks/2.png,train,1")).folds(None)
