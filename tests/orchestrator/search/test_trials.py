import json
import textwrap

import pytest
from ray import tune

from orchestrator import Grid, Sweep
from orchestrator.contract import BadInput
from orchestrator.planning.expand import make_plan
from orchestrator.planning.published import publish_plan, published_plan
from orchestrator.planning.reading import read_sweep
from orchestrator.planning.space import Search, Space
from orchestrator.search.draws import draw
from orchestrator.search.trials import plan_search
from orchestrator.search.tuned import tuned_path, write_tuned
from orchestrator.store.ledger import open_store

GRID = """\
# Above everything
name: study  # its name
grids:
  - workload: fit:train
    models: [a, b]  # two models
    datasets: [x, y]
    folds: 2
    seeds: [4, 5]
    params: {epochs: 30, lr: 1e-2}
    primary_metric: accuracy
"""
SEARCH = "    search: {validated: true, trials: 3, space: {lr: {loguniform: [1e-4, 1e-1]}}}\n"
WON = {0: [({"model": "a", "dataset": "y", "fold": 1, "params": {"lr": 1e-05}}, "the best")]}
ARGUMENTS = {
    "choice": ([1, "two", None],),
    "uniform": (0.5, 2),
    "quniform": (0.1, 0.9, 0.1),
    "loguniform": (1e-5, 1e-3),
    "qloguniform": (1e-4, 1e-1, 5e-5),
    "randint": (1, 90),
    "qrandint": (4, 64, 4),
    "lograndint": (1, 90),
    "qlograndint": (2, 64, 2),
    "randn": (3, 2),
    "qrandn": (3, 2, 0.5),
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "fit.py").write_text("def train(cell, run): ...")

    def write_and_read(text):
        (tmp_path / "sweep.yaml").write_bytes(textwrap.dedent(text).encode())
        return read_sweep(tmp_path / "sweep.yaml")

    return write_and_read


@pytest.mark.parametrize("name", Space.model_fields)
def test_every_space_is_the_same_in_yaml_and_python_and_draws_within_its_bounds(name):
    arguments = ARGUMENTS[name]
    domain, listed = getattr(tune, name)(*arguments), arguments[0] if name == "choice" else list(arguments)
    spellings = [domain, {name.upper(): listed}, f"tune.{name}({', '.join(map(repr, arguments))})"]
    first, *others = (Search(space={"p": spelling}).space for spelling in spellings)
    assert others == [first, first]
    drawn = [values["p"] for values in draw(first, 3, 0)]
    assert len(set(drawn)) == 3
    assert all(map(domain.is_valid, drawn))
    assert json.loads(json.dumps(drawn)) == drawn


def test_more_trials_or_parameters_keep_the_earlier_draws():
    space = Search(space={"lr": "loguniform(1e-5, 1)", "decay": "uniform(0, 1)"}).space
    few = draw({"decay": space["decay"]}, 3, 0)
    assert [{"decay": values["decay"]} for values in draw(space, 9, 0)[:3]] == few
    assert draw({"decay": space["decay"]}, 3, 1) != few


def test_a_small_space_is_not_tried_twice():
    assert sorted(values["n"] for values in draw({"n": Space(choice=[1, 2, 3])}, 12, 0)) == [1, 2, 3]


def test_every_model_dataset_and_fold_gets_the_same_trials(read):
    plan, contests = plan_search(read(GRID + SEARCH))
    assert len(contests) == 8
    assert len({json.dumps([trial.values for trial in contest.trials]) for contest in contests}) == 1
    assert {(contest.rule.mode, contest.rule.grace_period) for contest in contests} == {("max", 3)}
    assert {(cell.kind, cell.seed) for cell in plan.cells} == {("search", 4)}
    assert plan.cells[:8] == [contest.trials[0].cell for contest in contests]
    assert len(plan.cells) == 24


def test_a_loss_is_minimised_and_the_trials_may_be_shorter(read):
    text = GRID.replace("accuracy", "rmse") + SEARCH.replace("trials: 3", "trials: 3, params: {epochs: 10}")
    plan, contests = plan_search(read(text))
    assert (contests[0].rule.mode, plan.cells[0].params["epochs"]) == ("min", 10)
    assert list(contests[0].trials[0].values) == ["lr"]


def test_a_search_key_renames_no_cell_and_outdates_no_published_plan(read, tmp_path):
    blobs, plain = open_store(str(tmp_path / "runs"), create=True), make_plan(read(GRID))
    publish_plan(blobs, plain)
    searched = read(GRID + SEARCH.replace("{loguniform: [1e-4, 1e-1]}", "{choice: [1e-2]}"))
    assert make_plan(searched).cells == plain.cells
    assert published_plan(blobs, searched)[0] == plain.cells
    # Nor is a trial with the sweep's own parameters taken for one of its cells.
    hashes = {key.rpartition("-")[2] for key in plain.tasks}
    assert not hashes & {key.rpartition("-")[2] for key in plan_search(searched)[0].tasks}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (SEARCH, "", "no grid has a `search:`"),
        ("validated: true, ", "", r"sweep.yaml:11.*cannot see which data fit:train scores"),
        ("    primary_metric: accuracy\n", "", "primary_metric"),
        ("    folds: 2\n", "    vary: {size: [1, 2]}\n", "also varies size"),
        ("loguniform", "logunifrom", r"sweep.yaml:11.*Did you mean 'loguniform'"),
        ("1e-4, 1e-1", "1e-1, 1e-4", "lower bound first"),
        ("1e-4, 1e-1", "0, 1", "above 0"),
        ("1e-4, 1e-1", "1e-4, .inf", "finite"),
        ("loguniform: [1e-4, 1e-1]", "quniform: [0.15, 1, 0.1]", "lr: .*not divisible"),
        ("loguniform: [1e-4, 1e-1]", "grid_search: [1, 2]", "use `choice`"),
        ("loguniform: [1e-4, 1e-1]", "choice: [1], uniform: [0, 1]", "exactly one"),
        ("{loguniform: [1e-4, 1e-1]}", "[1e-4, 1e-1]", "say how it is drawn"),
        ("{loguniform: [1e-4, 1e-1]}", "'uniform(low, 1)'", "plain values"),
        ("trials: 3", "trials: 0", "greater than or equal to 1"),
        ("trials: 3", "trials: 3, params: {lr: 1}", "also in the search's `params`"),
        ("trials: 3", "trials: 3, params: {split_seed: 1}", "may not change 'split_seed'"),
        ("folds: 2", "folds: 20000", "limit is 100,000"),
    ],
)
def test_mistakes_are_named(read, old, new, message):
    with pytest.raises(BadInput, match=message):
        plan_search(read((GRID + SEARCH).replace(old, new)))


def test_a_draw_that_the_workload_refuses_is_named_before_anything_runs(read):
    text = "name: s\ngrids: {workload: gan, models: unet, datasets: busi, search: {space: {%s}}}"
    with pytest.raises(BadInput, match=r"(?s)multiple of 32.*trial \{'image_size': 100\}"):
        plan_search(read(text % "image_size: {choice: [100]}"))
    with pytest.raises(BadInput, match="Did you mean 'lr'"):
        plan_search(read(text % "lrr: {choice: [1]}"))


def tuned(sweep, won=WON):
    write_tuned(sweep, won, ["A remark."], path := tuned_path(sweep, None))
    return path


def rates(path):
    return {(c.model, c.dataset, c.fold): c.params["lr"] for c in make_plan(read_sweep(path)).cells}


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("grids:", "Grids:").replace("name:", "NAME:"),
        lambda text: text.replace("  - workload", "    workload"),
        lambda text: text + "    overrides:\n",
        lambda text: text + "    overrides: [{model: a, params: {lr: 1e-2}}]\n",
        lambda text: (
            text + "    Overrides:\n      - model: a  # mine\n        params: {lr: 1e-2}\n\n# The end\n"
        ),
    ],
)
def test_the_tuned_file_keeps_comments_and_changes_only_the_winners_cells(read, change):
    text = change(GRID + SEARCH)
    sweep = read(text)
    path = tuned(sweep)
    assert rates(path) == rates(sweep.file) | {("a", "y", 1): 1e-05}
    assert read_sweep(path).name == "study-tuned"
    comments = [line[line.index("#") :] for line in text.splitlines() if "#" in line]
    assert [each for each in [*comments, "# the best"] if each not in path.read_text()] == []
    assert sweep.file.read_bytes() == text.encode()


def test_winners_do_not_leak_into_a_grid_that_shares_an_anchor(read):
    text = GRID.replace("  - workload", "  - &first\n    workload") + SEARCH
    sweep = read(text + "  - <<: *first\n    seeds: [9]\n")
    assert [len(grid.overrides) for grid in read_sweep(tuned(sweep)).grids] == [1, 0]


def test_a_python_sweep_gets_a_yaml_file(read, tmp_path):
    search = {"validated": True, "space": {"lr": tune.loguniform(1e-4, 1e-1)}}
    grid = Grid(workload="fit:train", models="a", datasets="y", folds=2, params={"lr": 0.5}, search=search)
    (tmp_path / "script.py").touch()
    sweep = Sweep(name="scripted", grids=[grid]).read_from(tmp_path / "script.py")
    assert tuned(sweep).name == "script.tuned.yaml"
    assert rates(tuned(sweep)) == {("a", "y", 0): 0.5, ("a", "y", 1): 1e-05}


def test_nothing_of_the_users_is_overwritten(read, tmp_path):
    sweep = read(GRID + SEARCH)
    (tmp_path / "link.yaml").symlink_to(sweep.file)
    path = tuned(sweep)
    assert tuned(sweep) == path
    path.write_text(path.read_text().replace("folds: 2", "folds: 3"))
    for out, message in [
        (None, "no search wrote"),
        (sweep.file, "the sweep file itself"),
        (tmp_path / "link.yaml", "the sweep file itself"),
        (tmp_path / "fit.py", "end in .yaml"),
        (tmp_path / "elsewhere" / "out.yaml", "must be in"),
    ]:
        with pytest.raises(BadInput, match=message):
            tuned_path(sweep, out)
