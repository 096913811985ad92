"""The examples in the docs run as they are printed."""

import re
import subprocess
import sys

import pytest

import orchestrator
from orchestrator.cli.main import make_app
from orchestrator.planning.sweep import Grid, Resources, Sweep
from tests.services import ROOT
from workloads.data.generated import write_pairs

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_sweep_file_example_plans(project):
    project.write_examples("docs/sweep-file.md")
    for seed, name in enumerate(["Kvasir-SEG", "clinic"]):
        write_pairs(project.folder / "data" / name, 10, seed=seed)
    kinds = [cell["kind"] for cell in project.cells(command="plan")]
    assert [kinds.count(kind) for kind in ("train", "transfer", "profile")] == [66, 30, 2]


def test_the_readme_example_plans(project):
    project.call("init", "own-model")
    project.write_examples("README.md")
    write_pairs(project.folder / "data/clinic", 10)
    assert [cell["model"] for cell in project.cells(command="plan")[::5]] == ["mine", "unet", "resnet-unet"]


def test_the_plain_function_example_runs_under_a_debugger(project):
    project.write_examples("docs/extending.md")
    project.write(
        "fit.py",
        (project.folder / "fit.py").read_text().replace("    return", "    breakpoint()\n    return"),
    )
    debugged = project.start("run", "sweep.yaml", "--debug", "--only", "seed=1", stdin=subprocess.PIPE)
    printed, _ = debugged.communicate("p 'seed', cell.seed\ncontinue\n")
    assert (debugged.returncode, "('seed', 1)" in printed) == (0, True), printed
    assert orchestrator.results(project.folder / "sweep.yaml")["error"].item() < 0.2


def test_the_python_example_runs_and_a_transfer_cell_waits_for_its_model_to_be_repaired(project):
    project.write_examples("docs/extending.md")
    working = (project.folder / "estimators.py").read_text()
    project.write(
        "estimators.py",
        working.replace("statistics.median}", "statistics.median if OK else None}").replace(
            "ESTIMATORS = ", "OK = __import__('os').path.exists('repaired')\nESTIMATORS = "
        ),
    )

    def run():
        return subprocess.run(
            [sys.executable, "compare.py"], cwd=project.folder, capture_output=True, text=True
        )

    assert run().returncode == 1
    states = {(cell["model"], cell["kind"], cell["state"]) for cell in project.cells("compare.py")}
    assert states == {
        ("mean", "train", "done"),
        ("mean", "transfer", "done"),
        ("median", "train", "failed"),
        ("median", "transfer", "blocked"),
    }
    project.write("repaired", "")
    repaired = run()
    assert repaired.returncode == 0, repaired.stdout + repaired.stderr
    assert "8 of 16 cells to run" in repaired.stdout
    assert re.search(r"samples=1000 +far +[45]\.\d+\n +near +0\.0\d+", repaired.stdout)


def test_the_custom_template_learns(project):
    project.call("init", "custom")
    assert "already there" in project.call("init", "custom", status=2)
    project.call("run", "sweep.yaml", "--debug", "--only", "model=mlp,dataset=wine")
    assert orchestrator.results(project.folder / "sweep.yaml")["accuracy"].item() > 0.9


def test_every_key_and_command_is_documented():
    keys = (ROOT / "docs/sweep-file.md").read_text()
    assert [
        key for section in (Sweep, Grid, Resources) for key in section.model_fields if f"`{key}`" not in keys
    ] == []
    commands = (ROOT / "docs/commands.md").read_text()
    names = [each.name or each.callback.__name__ for each in make_app().registered_commands]
    assert [name for name in names if f"| `{name}" not in commands] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", file.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
