import os
from pathlib import Path

import pytest

from orchestrator.execution import mps

CONTROL = """#!/bin/sh
if [ "$1" = -d ]; then touch "$CUDA_MPS_PIPE_DIRECTORY/control"
  echo "start $CUDA_VISIBLE_DEVICES"; else cat; fi >> {log}
"""


@pytest.fixture
def log(tmp_path, monkeypatch):
    """What a stand-in for NVIDIA's control program was asked to do."""
    program = tmp_path / mps.CONTROL
    program.write_text(CONTROL.format(log=tmp_path / "log"))
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("FOLDSWEEP_MPS", raising=False)
    return tmp_path / "log"


@pytest.mark.parametrize("serves", [True, False])
def test_cells_join_only_a_daemon_that_gives_contexts_and_it_is_cleared_away(log, monkeypatch, serves):
    monkeypatch.setattr(mps, "PROBE", f"import os; assert os.environ['CUDA_MPS_PIPE_DIRECTORY'] and {serves}")
    service = mps.Mps({"CUDA_VISIBLE_DEVICES": "GPU-7"})
    service.close()
    assert bool(service.environment) == serves
    assert log.read_text().splitlines() == ["start GPU-7", "quit"]
    assert not any(Path(folder).exists() for folder in service.environment.values())


def test_it_can_be_turned_off(log, monkeypatch):
    monkeypatch.setenv("FOLDSWEEP_MPS", "0")
    assert mps.Mps({}).environment == {} and not log.exists()
