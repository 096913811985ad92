"""A store that the first release wrote, with one cell done, one failed and one stopped midway."""

import shutil
from pathlib import Path

import pytest

from tests.services import Project


@pytest.fixture
def old(tmp_path):
    return Project(shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "old"))


@pytest.mark.parametrize("rebuildable", ["kept", "deleted"])
def test_its_cells_keep_their_ids_states_and_results(old, rebuildable):
    if rebuildable == "deleted":
        (old.folder / "store/index.json.gz").unlink()
        shutil.rmtree(old.folder / "store/sweeps")
    for command in ("plan", "status"):
        assert [(cell["model"], cell["state"], cell["metrics"]) for cell in old.cells(command=command)] == [
            ("finishes", "done", {"total": 6.0}),
            ("fails", "failed", {}),
            ("stops", "pending", {}),
        ]
    assert "ValueError" in old.call("logs", "sweep.yaml", "model=fails")


def test_its_checkpoint_resumes(old):
    assert "resuming from a checkpoint at step 2" in old.call(
        "run", "sweep.yaml", "--debug", "--only", "model=stops"
    )
    assert old.cells()[2]["metrics"] == {"total": 6.0}
