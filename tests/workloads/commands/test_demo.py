import pytest

from orchestrator.contract import BadInput
from orchestrator.planning.expand import make_plan
from orchestrator.planning.reading import read_sweep
from tests.workloads.commands.invoking import invoke
from workloads.commands.demo import demo


def run(folder, status=0):
    return invoke(demo, folder, run=lambda sweep: status)


def test_the_demo_plans_both_workloads_and_needs_no_download(tmp_path):
    assert "generated" in run(tmp_path / "demo").stdout
    plan = make_plan(read_sweep(tmp_path / "demo" / "sweep.yaml"))
    cells = [task.cell for task in plan.tasks.values()]
    assert {cell.workload for cell in cells} == {"gan", "ugi"} and not plan.blocked
    assert {cell.params["weights"] for cell in cells} == {"none"}


def test_a_second_demo_keeps_edits_and_passes_on_the_status(tmp_path):
    run(tmp_path)
    (tmp_path / "sweep.yaml").write_text("edited")
    assert run(tmp_path, status=1).exit_code == 1
    assert (tmp_path / "sweep.yaml").read_text() == "edited"


def test_someones_own_sweep_is_left_alone(tmp_path):
    (tmp_path / "sweep.yaml").write_text("name: mine")
    with pytest.raises(BadInput, match="not the demo's"):
        run(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["sweep.yaml"]
