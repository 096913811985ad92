"""A dataset's identity, its options, and what is refused."""

import shutil
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import tifffile
from PIL import Image

from orchestrator.contract import BadInput, Unavailable
from tests.workloads.data.fixtures import Loaded, box, picture, refused, save, write_pairs
from workloads.data import archives
from workloads.data.catalog import BUILT_IN
from workloads.data.images import read_image


def content(path, **options):
    return Loaded(path, **options).dataset.content


def test_content_ignores_place_packing_and_stray_files(tmp_path):
    plain = content(write_pairs(tmp_path / "plain"))
    moved = write_pairs(tmp_path / "Mes données" / "a" / "b", 3, "IMAGES", "Masks", ".PNG")
    for stray in [
        "__MACOSX/Masks/._0.png",
        "Masks/._1.png",
        "Masks/Thumbs.db",
        "IMAGES/.DS_Store",
        "notes.txt",
    ]:
        save(moved / stray, b"clutter")
    save(moved / "IMAGES" / ".ipynb_checkpoints" / "0-checkpoint.png", picture(0))
    (moved / "loop").symlink_to(moved)
    assert content(tmp_path / "Mes données", layout="PAIRS", groups="auto") == plain
    (moved / "loop").unlink()
    for kind in ("zip", "xztar"):
        assert (
            content(tmp_path / shutil.make_archive(tmp_path / "packed", kind, tmp_path / "Mes données"))
            == plain
        )


def test_content_follows_masks_pairing_and_options(tmp_path):
    seen = {content(write_pairs(tmp_path, [box(), box(9)])), content(tmp_path, groups="none")}
    seen |= {
        content(write_pairs(tmp_path, [box(9), box()])),
        content(write_pairs(tmp_path, [box(), box(10)])),
    }
    assert len(seen | {content(tmp_path, crop_borders=True)}) == 5


def test_recognising_loads_nothing_heavy_and_writes_nothing(tmp_path):
    before = sorted(write_pairs(tmp_path).rglob("*"))
    script = f"""
import sys, pathlib
from orchestrator.contract import DatasetSpec
from orchestrator.planning.files import LocalFiles
from workloads.data.inputs import *
path = pathlib.Path({str(tmp_path)!r})
dataset = identify(DatasetSpec("mine", path), LocalFiles(path))
split_input(dataset, arrays_input(dataset, 64, "gan"), folds=2, validation=False, seed=0)
print(dataset.size, {{"numpy", "PIL", "torch"}} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "3 set()\n"
    Loaded(tmp_path).arrays()
    assert sorted(tmp_path.rglob("*")) == before


def turned(path, pixels):
    (exif := Image.Exif())[0x0112] = 8 if pixels[0, 0, 0] % 2 else 3
    save(path, np.rot90(pixels, -1 if exif[0x0112] == 8 else 2), exif=exif)


def deep_tiff(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path.with_suffix(".tif"), pixels.astype(np.uint16) * 257, photometric="rgb")


ENCODINGS = {
    "EXIF": turned,
    "grey": lambda path, pixels: save(path, pixels[..., 0]),
    "16-bit": lambda path, pixels: save(path, pixels[..., 0].astype(np.uint16) * 257),
    "12-bit": lambda path, pixels: save(path, pixels[..., 0].astype(np.uint16) * 16 + 7),
    "16-bit RGB": deep_tiff,
    "float": lambda path, pixels: save(path.with_suffix(".TIFF"), pixels[..., 0] / np.float32(255)),
    "alpha": lambda path, pixels: save(path, Image.fromarray(pixels).convert("RGBA")),
    "BMP named .JPG": lambda path, pixels: save(path.with_suffix(".JPG"), pixels, format="BMP"),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_same_pixels_give_the_same_arrays_and_folds(tmp_path, encoding):
    for index in range(6):
        pixels = np.dstack([picture(index, (40, 48))] * 3)
        save(tmp_path / "a" / "images" / f"{index}.png", pixels)
        save(tmp_path / "a" / "masks" / f"{index}.png", box(index))
        ENCODINGS[encoding](tmp_path / "b" / "images" / f"é 胃 {index}.png", pixels)
        save(tmp_path / "b" / "masks" / f"e\u0301 胃 {index}.png", box(index, value=1))
    plain, other = Loaded(tmp_path / "a"), Loaded(tmp_path / "b")
    for style in ("gan", "ugi"):
        assert np.array_equal(plain.arrays(32, style).images, other.arrays(32, style).images)
        assert np.array_equal(plain.arrays(32, style).masks, other.arrays(32, style).masks)
    assert plain.arrays().pixel_hashes == other.arrays().pixel_hashes
    assert [fold.test.tolist() for fold in plain.folds(3)] == [fold.test.tolist() for fold in other.folds(3)]


def test_a_mask_drawn_before_exif_rotation(tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    save(write_pairs(tmp_path, 1) / "images" / "0.png", picture(0), exif=exif)
    assert "exif: false" in refused(tmp_path)
    assert Loaded(tmp_path, exif=False).areas() == [120]


def huge_png(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"


@pytest.mark.parametrize("lost", [False, True])
def test_one_message_lists_every_wrong_file(tmp_path, lost):
    images, masks = write_pairs(tmp_path, 10) / "images", tmp_path / "masks"
    save(images / "0.png", (images / "0.png").read_bytes()[:2000])
    save(masks / "0.png", b"")
    save(images / "1.png", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    save(masks / "2.png", box()[:-1])
    save(masks / "3.png", box(), format="TIFF", save_all=True, append_images=[Image.fromarray(box())])
    save(images / "4.png", huge_png(9_000))
    save(images / "5.png", huge_png(60_000))
    save(images / "6.png", save(images / "6.png", picture(6), format="JPEG").read_bytes()[:900])
    if lost:
        (masks / "7.png").unlink()
    message = refused(tmp_path)
    assert f"{8 + lost} problems" in message and ("7.png" in message) == lost
    assert all(text in message for text in ["truncated", "Git LFS", "48 × 39", "2 pages", "80 megapixels"])


@pytest.mark.parametrize(
    "name", ["../outside.png", "a/../../outside.png", "..\\outside.png", "C:outside.png", "{}/outside.png"]
)
def test_archives_cannot_write_outside_their_folder(tmp_path, name, monkeypatch):
    monkeypatch.setenv("FOLDSWEEP_CACHE", str(tmp_path / "cache"))
    name = name.format(tmp_path)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped:
        zipped.writestr(name, "x")
    with tarfile.open(tmp_path / "a.tar", "w") as tarred:
        tarred.addfile(tarfile.TarInfo(name))
    assert "outside its folder" in refused(tmp_path / "a.zip")
    assert "outside its folder" in refused(tmp_path / "a.tar")
    assert not list(tmp_path.rglob("*outside*"))


def test_archives_that_are_too_large_cut_short_or_unreadable(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "FREE_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("zeros.png", bytes(10**6))
    assert "over the limit" in refused(tmp_path / "a.zip")
    assert "is the download whole" in refused(
        save(tmp_path / "b.zip", (tmp_path / "a.zip").read_bytes()[:500])
    )
    assert "unpack it" in refused(save(tmp_path / "c.rar", b"Rar!"))


def test_racing_sweeps_unpack_an_archive_once(tmp_path, monkeypatch):
    archive = tmp_path / shutil.make_archive(tmp_path / "race", "zip", write_pairs(tmp_path / "data", 7))
    calls, extract = [], archives._extract
    monkeypatch.setattr(archives, "_extract", lambda *arguments: calls.append(extract(*arguments)))
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(content, [archive] * 4)) == {content(tmp_path / "data")}
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"layout": "pears"}, "Did you mean 'pairs'"),
        ({"grups": "none"}, "Did you mean 'groups'"),
        ({"groups": "foldr"}, "Did you mean 'folder'"),
        ({"groups": {"patern": "x"}}, "Did you mean 'pattern'"),
        ({"groups": {"pattern": "("}}, "not a regular expression"),
        ({"crop_borders": 3}, "true, false"),
        ({"classes": "polyp"}, "a list of names"),
        ({"include_train_good": True}, "does not apply to layout pairs"),
        ({"split": "original"}, "has none"),
    ],
)
def test_wrong_options(tmp_path, options, expected):
    assert expected in refused(write_pairs(tmp_path, 1), **options)


def test_a_dataset_with_no_path():
    for name in BUILT_IN:
        with pytest.raises(Unavailable, match=r"Get it from .* Terms: "):
            Loaded(None, name.upper())
    assert "Did you mean 'kvasir-seg'" in refused(None, "kvasir-sg")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF"])
def test_a_file_cut_anywhere_is_refused_or_whole(tmp_path, kind):
    whole = save(tmp_path / "whole", picture(0), format=kind).read_bytes()
    expected = read_image(tmp_path / "whole")
    for length in [*range(0, 200, 3), *range(200, len(whole), 131)]:
        with suppress(BadInput):
            assert np.array_equal(read_image(save(tmp_path / "cut", whole[:length])), expected)
