import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from orchestrator.contract import BadInput
from orchestrator.planning.files import LocalFiles
from tests.workloads.commands.invoking import invoke
from tests.workloads.data.fixtures import box, picture, save, write_pairs
from workloads.commands.data import data


def run(*arguments):
    return invoke(data, *arguments, files=lambda: LocalFiles(Path())).stdout


@pytest.fixture
def folder(tmp_path):
    root = write_pairs(tmp_path / "busi", [box(), box() * 0, box(4, 4, 1, 1)])
    save(root / "images" / "1.png", picture(0))
    save(root / "masks" / "spare.png", box())
    return root


def test_json(folder):
    summary = json.loads(run(folder, "--json", "--size", 8, "-o", "classes=[polyp]"))
    assert (summary["layout"], summary["classes"]) == ("pairs", ["polyp"])
    assert [(one["id"], one["group"], one["pixels"]["polyp"]) for one in summary["samples"]] == [
        ("0", "0", 120),
        ("1", "0", 0),
        ("2", "2", 1),
    ]
    assert summary["samples"][0]["image"] == str(folder / "images" / "0.png")
    assert (summary["empty"], summary["duplicates"]) == (["1"], [["0", "1"]])
    assert [lost["ids"] for lost in summary["vanishing"].values()] == [["2"], ["2"]]
    assert summary["skipped"] == [
        {"path": str(folder / "masks" / "spare.png"), "reason": "a mask with no image"}
    ]


def test_text_and_contact_sheet(folder, tmp_path):
    text = run(folder, "--layout", "kvasir-seg", "--sheet", tmp_path / "sheet.png")
    assert all(part in text for part in ["polyp: in 2 of", "0 = 1", "a mask with no image", "sheet.png"])
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
    assert (sheet[30:] == sheet[12, 10]).all(axis=-1).sum() > 100  # outlines in the legend's colour
    with pytest.raises(BadInput, match="inside the dataset"):
        run(folder, "--sheet", folder / "sheet.png")


def test_a_missing_built_in_dataset_says_where_to_get_it(tmp_path):
    with pytest.raises(BadInput, match=r"simula.*research and education"):
        run(tmp_path / "kvasir-seg")
