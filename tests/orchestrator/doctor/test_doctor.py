import json

import pytest

from orchestrator.contract import BadInput
from orchestrator.doctor.checkup import examine
from orchestrator.doctor.cluster_file import check_cluster_file, is_cluster_file
from orchestrator.doctor.findings import Findings
from orchestrator.planning.sweep import Sweep
from orchestrator.store.s3 import S3Blobs
from tests.cluster.aws import STORE, mock_aws, shipped
from tests.cluster.machines import ROOT
from tests.services import free_port

GRIDS = [{"workload": "gan", "models": ["unet"], "datasets": ["busi"]}]

WORKLOAD = """
import time


def train(cell, run):
    print("seen by", cell.model)
    if cell.model == "broken":
        raise ValueError("wrong shapes")
    assert run.settle("precision", cell.model) and (run.data / "x.txt").read_text() == "x"
    for epoch in range(10**6):
        time.sleep(0.01)
        run.log(epoch, {"loss": 1.0})
        if cell.model != "forgetful":
            run.checkpoint({"epoch": object() if cell.model == "unsavable" else epoch})
"""


@pytest.fixture
def cluster_file(tmp_path):
    for name in ("cluster.yaml", "head-policy.json", "worker-policy.json"):
        (tmp_path / name).write_text(shipped(name, YOUR_AMI="ami-1", YOUR_SECURITY_GROUP="sg-1"))
    return tmp_path / "cluster.yaml"


def said_of(file, capsys, store=STORE):
    findings = Findings()
    check_cluster_file(file, findings, Sweep(name="x", store=store, grids=GRIDS))
    return findings.problems, capsys.readouterr().out


def test_each_placeholder_is_listed_with_its_line(project):
    project.call("init", "cluster")
    said = project.call("doctor", "sweep.py", status=1) + project.call("doctor", "ssh.yaml", status=1)
    line = next(n for n, text in enumerate((project.folder / "cluster.yaml").open(), 1) if "YOUR_AMI" in text)
    assert f"cluster.yaml:{line}: replace YOUR_AMI" in said
    for name in ("ACCOUNT", "SECURITY_GROUP", "HEAD_IP", "USER"):
        assert f"YOUR_{name}" in said
    assert "sweep.py: replace YOUR_BUCKET" in said
    assert "worker-policy.json" in said


@pytest.mark.parametrize(
    "resave",
    [lambda text: text.encode(), lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")],
)
def test_a_cluster_file_is_judged_alike_however_it_was_saved(cluster_file, capsys, resave):
    text = cluster_file.read_text()
    cluster_file.write_bytes(resave(text))
    assert is_cluster_file(cluster_file)
    assert said_of(cluster_file, capsys)[0] == 0
    cluster_file.write_bytes(resave(text.replace("ami-1", "YOUR_AMI")))
    assert "YOUR_AMI" in said_of(cluster_file, capsys)[1]
    cluster_file.write_text(text, "utf-16")  # which Ray cannot read either
    with pytest.raises(BadInput, match="UTF-8"):
        said_of(cluster_file, capsys)


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("idle_timeout_minutes", "idle_timeout", "idle_timeout"),
        ("InstanceMarketOptions", "MarketOptions", "`MarketOptions`, which EC2 does not know"),
        ("IamInstanceProfile: {Name: foldsweep-worker}", "", "could not reach the bucket"),
    ],
)
def test_mistakes_in_a_cluster_file_are_found(cluster_file, capsys, right, wrong, said):
    cluster_file.write_text(cluster_file.read_text().replace(right, wrong))
    problems, output = said_of(cluster_file, capsys)
    assert problems == 1
    assert said in output


def test_a_store_that_the_policies_do_not_cover_is_found(cluster_file, capsys):
    assert said_of(cluster_file, capsys, store=f"{STORE}-2")[0] == 2
    cluster_file.with_name("head-policy.json").write_text("{")
    with pytest.raises(BadInput, match="not an IAM policy"):
        said_of(cluster_file, capsys)
    assert not is_cluster_file(ROOT / "workloads/templates/papers/sweep.yaml")


def test_a_missing_bucket_a_careless_server_and_a_silent_tracker_are_found(capsys, monkeypatch):
    def problems(**settings):
        examine(Sweep(name="x", grids=GRIDS, **settings), findings := Findings(), quick=True)
        return findings.problems

    with mock_aws() as aws:
        assert problems(store=STORE) == 0
        assert list(aws.objects()) == ["foldsweep/format.json"]
        assert problems(store="s3://no-such-bucket") == 1
        assert problems(store=STORE, tracking=f"http://me:pa55@127.0.0.1:{free_port()}") == 1
        monkeypatch.setattr(S3Blobs, "create", lambda self, key, data: self.put(key, data) or True)
        assert problems(store=STORE) == 1
    said = capsys.readouterr().out
    assert all(text in said for text in ("NoSuchBucket", "does not answer as MLflow", "ignores create-only"))
    assert "pa55" not in said


def test_each_model_takes_a_few_steps_and_the_sweep_keeps_no_trace(project):
    project.write("mine.py", WORKLOAD)
    project.write("data/x.txt", "x")
    grid = {
        "workload": "mine:train",
        "models": ["sound", "broken", "forgetful", "unsavable"],
        "datasets": ["d"],
    }
    sweep = {
        "name": "x",
        "checkpoint_every": 0,
        "datasets": {"d": "data"},
        "grids": [grid | {"folds": 5}, *GRIDS],
    }
    project.write("sweep.yaml", json.dumps(sweep))

    said = project.call("doctor", "sweep.yaml", status=1)

    marks = {line.split()[1]: line.split()[0] for line in said.splitlines() if "mine:train/" in line}
    assert list(marks.values()) == ["ok", "FAIL", "ok", "FAIL"], said
    assert all(text in said for text in ("wrong shapes", "seen by broken", "5 cells blocked", "3 problems"))
    assert [path.name for path in (project.folder / "runs").iterdir()] == ["format.json"]
