"""Each published dataset's traps, on imitations of its download."""

import shutil
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.workloads.data.fixtures import Loaded, box, picture, refused, save, write_pairs
from workloads.data.images import read_image


def test_kvasir_jpeg_halos_are_neither_lesion_nor_classes(tmp_path):
    home = tmp_path / "Kvasir-SEG" / "Kvasir-SEG"
    write_pairs(home, [np.dstack([box(7, 9)] * 3)] * 2, suffix=".jpg")
    save(home / "annotated_images" / "0.jpg", picture(9))
    save(home / "kavsir_bboxes.json", "{}")
    assert len(np.unique(Image.open(home / "masks" / "0.jpg"))) > 5
    loaded = Loaded(tmp_path)
    assert loaded.dataset.layout == "kvasir"
    assert loaded.pixels() == {"0": {"polyp": 120}, "1": {"polyp": 120}}
    assert list(loaded.skipped()) == ["0.jpg"]


def test_kvasir_is_told_from_its_sessile_subset_and_from_a_nested_copy(tmp_path):
    write_pairs(tmp_path / "Kvasir-SEG", 4)
    write_pairs(tmp_path / "Kvasir-SEG" / "Kvasir-SEG", 4)
    write_pairs(tmp_path / "kvasir-sessile" / "sessile-main-Kvasir-SEG", 2)
    write_pairs(tmp_path / "other", 3)
    full, sessile = Loaded(tmp_path, "kvasir-seg"), Loaded(tmp_path, "Kvasir_Sessile")
    assert (full.dataset.size, sessile.dataset.size) == (4, 2)
    assert set(sessile.arrays(64, "gan").pixel_hashes) < set(full.arrays().pixel_hashes)
    assert "is Kvasir-Sessile" in refused(tmp_path / "kvasir-sessile", "kvasir-seg")


def test_kvasir_reupload_with_numbers_restarting_in_each_split(tmp_path):
    write_pairs(tmp_path / "train", 2)
    write_pairs(tmp_path / "test", [box(height=5)])
    expected = {"test/0": {"polyp": 60}, "train/0": {"polyp": 120}, "train/1": {"polyp": 120}}
    assert Loaded(tmp_path, "kvasir-seg").pixels() == expected


def test_kvasir_published_lists_are_the_original_split(tmp_path):
    write_pairs(tmp_path, 4)
    save(tmp_path / "train.txt", "0\r\n2\r\n3.png\r\n\r\n")
    save(tmp_path / "val.txt", "1\n")
    [split] = Loaded(tmp_path, "kvasir-seg", split="original").folds(None)
    assert (split.train.tolist(), split.test.tolist()) == ([0, 2, 3], [1])


def write_cvc(home, frames, suffix):
    for frame in frames:
        image = save(home / "Original" / f"{frame}{suffix}", picture(frame))
        save(home / "Ground Truth" / f"{frame}{suffix}", box() + box(25, 8, value=11))
        if suffix == ".tif":  # PhotometricInterpretation says grey
            tag = struct.pack("<HHI", 262, 3, 1)
            save(image, image.read_bytes().replace(tag + b"\2\0", tag + b"\1\0"))


def test_cvc_mistagged_tifs_are_colour_and_grey_patches_are_not_polyp(tmp_path):
    write_cvc(tmp_path / "CVC-ClinicDB", [1, 25, 26, 612], ".tif")
    first = tmp_path / "CVC-ClinicDB" / "Original" / "1.tif"
    with tifffile.TiffFile(first) as file:
        assert file.pages.first.photometric == 1
    assert np.array_equal(read_image(first), picture(1))
    loaded = Loaded(tmp_path)
    assert loaded.areas() == [120] * 4
    assert list(loaded.groups().values()) == ["sequence 1", "sequence 1", "sequence 2", "sequence 29"]


def test_cvc_from_kaggle_has_each_frame_once(tmp_path):
    write_cvc(tmp_path / "PNG", [1, 10, 100], ".png")
    write_cvc(tmp_path / "TIF", [1, 10, 100], ".tif")
    rows = [
        f"{frame},{sequence},TIFF/Original/{frame}.tif"
        for frame, sequence in [(1, 1), (10, 1), (100, 5), (7, 1)]
    ]
    save(tmp_path / "metadata.csv", "\n".join(["frame_id,sequence_id,tif_image_path", *rows]))
    assert Loaded(tmp_path).groups() == {"1": "sequence 1", "10": "sequence 1", "100": "sequence 5"}


def test_renamed_cvc_frames_cannot_be_split_by_sequence(tmp_path):
    write_cvc(tmp_path, [0, 1], ".png")
    assert "sequence is unknown" in refused(tmp_path, "cvc-clinicdb")
    assert Loaded(tmp_path, "cvc-clinicdb", groups="none").dataset.size == 2


@pytest.fixture
def busi(tmp_path):
    home = tmp_path / "Dataset_BUSI_with_GT"
    for seed, name in enumerate(["benign (1)", "benign (100)", "benign (4)", "malignant (1)", "normal (1)"]):
        folder = home / name.split()[0]
        save(folder / f"{name}.png", picture(seed))
        save(folder / f"{name}_mask.png", picture(0) * 0 if "normal" in name else box() > 0)
    return home


def test_busi_masks_are_joined_whatever_their_encoding(busi):
    overlapping = Image.fromarray(box(13, 8)).convert("RGBA")
    save(busi / "benign" / "benign (4)_mask_1.png", overlapping)
    save(busi / "benign" / "benign (4)_mask_2.png", box(30, 30, 2, 2) > 0)
    save(busi / "malignant" / "malignant (1)_vflip.png", picture(3)[::-1])
    save(busi / "malignant" / "malignant (1)_vflip_mask.png", box()[::-1])
    loaded = Loaded(busi.parent)
    assert loaded.areas() == [120, 184, 120, 120, 0]
    assert loaded.arrays().strata == ["benign"] * 3 + ["malignant", "normal"]
    assert "altered copy" in loaded.skipped()["malignant (1)_vflip.png"]


def test_busi_copies_and_near_copies_share_a_group_across_classes(busi):
    save(busi / "malignant" / "malignant (1).png", picture(0))
    save(busi / "normal" / "normal (1).png", picture(1) // 4 * 3 + 20)
    assert list(Loaded(busi, "busi").groups().values()) == [
        f"benign/benign ({n})" for n in (1, 4, 100, 1, 100)
    ]
    assert len(set(Loaded(busi, "busi", groups="declared").groups().values())) == 5


def test_busi_lost_mask_shifts_nothing_and_is_an_error(busi):
    (busi / "benign" / "benign (100)_mask.png").unlink()
    message = refused(busi, "busi")
    assert "1 problem" in message and "benign (100).png" in message


@pytest.fixture
def edd(tmp_path):
    save(tmp_path / "originalImages" / "EDD2020_A0.jpg", picture(0), format="BMP")
    save(tmp_path / "originalImages" / "EDD2020_A1.jpg", picture(1))
    masks = {"A0_BE": box(0, 0, 30, 30), "A0_suspicious": box(), "A1_polyp_mask": box()}
    for name, mask in masks.items():
        save(tmp_path / "masks" / f"EDD2020_{name}.tif", mask)
        save(tmp_path / "masksPerClass" / name.split("_")[1] / f"EDD2020_{name}.tif", mask)
    save(tmp_path / "bbox" / "EDD2020_A0.txt", "0 0 30 30 BE\n8 8 20 18 suspicious\n")
    return tmp_path


def test_edd2020_keeps_a_lesion_inside_another(edd):
    loaded = Loaded(edd)
    assert loaded.pixels() == {"EDD2020_A0": {"BE": 900, "suspicious": 120}, "EDD2020_A1": {"polyp": 120}}
    arrays = loaded.arrays()
    assert arrays.overlapping and arrays.classes == ["BE", "suspicious", "HGD", "cancer", "polyp"]
    assert np.array_equal(arrays.masks[:, 0], ~arrays.masks[:, 1:].any(axis=1))
    assert (arrays.masks[0, 1] >= arrays.masks[0, 2]).all() and arrays.masks[0, 2].any()
    assert len(loaded.dataset.skipped) == 3
    assert Loaded(edd, overlapping=False).pixels()["EDD2020_A0"] == {"BE": 780, "suspicious": 120}


def test_edd2020_boxes_reveal_a_lost_class(edd):
    shutil.rmtree(edd / "masksPerClass")
    (edd / "masks" / "EDD2020_A0_suspicious.tif").unlink()
    assert "EDD2020_A0.jpg (suspicious)" in refused(edd, "edd2020")


@pytest.fixture
def mvtec(tmp_path):
    for category in ("metal_nut", "zipper"):
        for seed, folder in enumerate(["train/good", "test/good", "test/bent", "test/flip"]):
            save(tmp_path / category / folder / "000.png", picture(seed, (40, 48)))
        save(tmp_path / category / "ground_truth/bent/000_mask.png", box())
        save(tmp_path / category / "ground_truth/flip/000_mask.png", box(height=5))
    return tmp_path


def test_mvtec_numbers_restart_and_good_images_are_empty(mvtec):
    tested = {"test/bent/000": {"defect": 120}, "test/flip/000": {"defect": 60}, "test/good/000": {}}
    loaded = Loaded(mvtec, "mvtec-metal-nut")
    assert loaded.pixels() == tested and loaded.dataset.dihedral and loaded.arrays().dihedral
    assert loaded.arrays().images.shape == (3, 32, 32, 3)
    assert Loaded(mvtec, "mvtec-zipper", include_train_good=True).pixels() == {**tested, "train/good/000": {}}


def test_mvtec_never_takes_another_category_or_an_empty_mask_instead(mvtec):
    assert "no category 'pill'" in refused(mvtec / "zipper", "mvtec-pill")
    assert "several categories" in refused(mvtec)
    (mvtec / "zipper/ground_truth/bent/000_mask.png").unlink()
    assert "missing mask" in refused(mvtec, "mvtec-zipper")


def test_chest_xray_renumbered_with_its_untidy_metadata(tmp_path):
    write_pairs(tmp_path / "Chest-X-Ray" / "Chest-X-Ray", 2, "image", "mask", first=1000)
    rows = '1000,"Male,",45,Shenxhen,0,"a, b"\n1001,femal,3,Montgomery,1,\n'
    save(tmp_path / "MetaData.csv", "id,gender,age,county,ptb,remarks\n" + rows)
    arrays = Loaded(tmp_path, "chest-xray").arrays()
    assert (arrays.classes, arrays.strata) == (["lung"], ["Shenxhen 0", "Montgomery 1"])


def test_chest_xray_keeps_both_cohorts_once_and_skips_the_unlabelled(tmp_path):
    for home in (tmp_path / "Lung Segmentation", tmp_path / "data" / "Lung Segmentation"):
        for seed, name in enumerate(["CHNCXR_0001_0", "CHNCXR_0001_1", "CHNCXR_0002_0", "MCUCXR_0001_0"]):
            save(home / "CXR_png" / f"{name}.png", picture(seed))
        save(home / "masks" / "CHNCXR_0001_0_mask.png", box())
        save(home / "masks" / "CHNCXR_0001_1_mask.png", box(height=2))
        save(home / "masks" / "MCUCXR_0001_0.png", box(height=5))
        save(home / "test" / "CHNCXR_0002_0.png", picture(2))
    loaded = Loaded(tmp_path)
    assert loaded.areas() == [120, 24, 60]
    assert any("unlabelled" in finding.reason for finding in loaded.dataset.skipped)


def test_chest_xray_from_the_library_joins_lungs_and_patients(tmp_path):
    home = tmp_path / "MontgomerySet"
    for case in (1, 2, 3):
        save(home / "CXR_png" / f"MCUCXR_000{case}_0.png", picture(case, (40, 48)))
        save(home / "ManualMask/leftMask" / f"MCUCXR_000{case}_0.png", box() > 0)
        save(home / "ManualMask/rightMask" / f"MCUCXR_000{case}_0.png", box(left=30) > 0)
    save(home / "ClinicalReadings/MCUCXR_0003_0.txt", "same pt as MCUCXR_0001_0")
    save(tmp_path / "ChinaSet_AllFiles/CXR_png/CHNCXR_0001_0.png", Image.fromarray(picture(9)).quantize())
    save(tmp_path / "mask/mask/CHNCXR_0001_0_mask.png", box())
    loaded = Loaded(tmp_path, "chest-xray")
    assert loaded.areas() == [120, 240, 240, 240]
    _, first, second, third = loaded.groups().values()
    assert first == third != second
    (home / "ManualMask/leftMask/MCUCXR_0002_0.png").unlink()
    assert "one of the two lungs" in refused(tmp_path, "chest-xray")


def test_bccd_pairs_jpegs_with_pngs_and_offers_its_own_split(tmp_path):
    home = tmp_path / "BCCD Dataset with mask"
    write_pairs(home / "train", 4, "original", "mask")
    save(home / "test/original/e.jpg", picture(9))
    save(home / "test/mask/e.png", np.dstack([box(height=1, width=1)] * 3))
    assert Loaded(tmp_path).pixels()["test/e"] == {"cell": 1}
    assert [len(fold.test) for fold in Loaded(tmp_path, "bccd").folds(5)] == [1] * 5
    [own] = Loaded(tmp_path, "bccd", split="original").folds(1)
    assert (own.train.tolist(), own.test.tolist()) == ([1, 2, 3, 4], [0])


def test_the_other_bccd_is_named(tmp_path):
    save(tmp_path / "BCCD/JPEGImages/BloodImage_00000.jpg", picture(0))
    save(tmp_path / "BCCD/Annotations/BloodImage_00000.xml", "<annotation/>")
    assert "boxes and no masks" in refused(tmp_path, "bccd")
