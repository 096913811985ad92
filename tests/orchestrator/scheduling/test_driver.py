import pytest

pytestmark = pytest.mark.slow


def test_holding_back_shows_in_the_status_and_ends_with_the_next_run(project):
    code = """
        import os

        def train(cell, run):
            assert cell.model == "good" or "MENDED" in os.environ, f"seed {cell.seed} is broken"
            return {"score": 1}
    """
    project.write("work.py", code)
    grid = "{workload: 'work:train', models: [bad, good], datasets: d, seeds: 8, resources: {cpus: 999}}"
    project.write("sweep.yaml", f"name: s\nretries: 0\ngrids: [{grid}]")
    assert project.call("run", "sweep.yaml", status=1).count("Holding back 3 more") == 1
    assert [cell["state"] for cell in project.cells()] == ["failed"] * 5 + ["blocked"] * 3 + ["done"] * 8
    project.env["MENDED"] = "1"
    project.call("run", "sweep.yaml")
    assert {cell["state"] for cell in project.cells()} == {"done"}
