import copy
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile

import boto3
import pytest
from ruamel.yaml import YAML

from orchestrator.contract import StoreError
from orchestrator.execution.notice import SPOT_METADATA
from orchestrator.planning.reading import read_sweep
from orchestrator.store.s3 import S3Blobs
from orchestrator.store.transfer import fetch
from tests.cluster.aws import BUCKET, STORE, mock_aws
from tests.cluster.machines import ROOT
from tests.services import Project

CLUSTER = ROOT / "cluster"
CONFIG = YAML(typ="safe").load(CLUSTER / "cluster.yaml")


def act_as(role, aws, monkeypatch):
    for name, value in aws.keys_of(role).items():
        os.environ[name] = value  # mock_aws puts the environment back
    monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)


def test_ray_bootstraps_the_aws_file_and_the_head_may_launch_and_release_spot_workers(tmp_path, monkeypatch):
    from ray.autoscaler._private.aws import utils
    from ray.autoscaler._private.aws.node_provider import AWSNodeProvider
    from ray.autoscaler._private.commands import _bootstrap_config

    monkeypatch.setenv("HOME", str(tmp_path))  # Ray writes a key there
    with mock_aws() as aws:
        act_as("user", aws, monkeypatch)
        config = _bootstrap_config(aws.cluster_config(), no_config_cache=True)
        head, gpu = (config["available_node_types"][name] for name in ("head", "gpu"))
        assert (head["resources"]["CPU"], gpu["resources"]["GPU"], gpu["min_workers"]) == (0, 1, 0)
        commands = " ".join(c for key, value in config.items() if key.endswith("_commands") for c in value)
        assert "0.0.0.0" not in commands
        assert "pip install" not in commands
        groups = boto3.client("ec2").describe_security_groups()["SecurityGroups"]
        assert "0.0.0.0/0" not in str([group["IpPermissions"] for group in groups])

        act_as("head", aws, monkeypatch)
        utils.resource_cache.cache_clear()
        utils.client_cache.cache_clear()
        AWSNodeProvider.fillout_available_node_types_resources(config)
        provider = AWSNodeProvider(config["provider"], config["cluster_name"])
        (worker,) = provider.create_node(
            copy.deepcopy(gpu["node_config"]), {"ray-node-type": "worker", "ray-launch-config": "x"}, 1
        ).values()
        assert worker.instance_lifecycle == "spot"
        assert worker.iam_instance_profile["Arn"].endswith("/foldsweep-worker")
        assert provider.non_terminated_nodes({}) == [worker.id]
        provider.set_node_tags(worker.id, {"ray-node-status": "up-to-date"})
        provider.terminate_nodes([worker.id])
        assert not provider.non_terminated_nodes({})
        assert ("head", "ec2:RunInstances", None) in aws.calls
        assert not aws.refused


def test_the_policies_allow_every_kind_of_s3_call_and_only_where_it_is_needed(tmp_path, monkeypatch):
    large = tmp_path / "large"
    large.write_bytes(bytes(9 * 2**20))  # sent in parts
    with mock_aws() as aws:
        S3Blobs(f"s3://{BUCKET}").put("datasets/scans.zip", b"zip")
        for role, folder in (("head", "inputs/x"), ("worker", "cells/x/g0/a1/checkpoints")):
            act_as(role, aws, monkeypatch)
            blobs, used = S3Blobs(STORE), set()
            blobs.client.meta.events.register(
                "before-call", lambda model, used=used, **_: used.add(model.name)
            )
            blobs.upload(f"{folder}/large", large)
            blobs.put(f"{folder}/small", b"1")
            assert blobs.create(f"{folder}/new", b"2")
            assert blobs.get(f"{folder}/absent") is None
            assert blobs.download(f"{folder}/large", tmp_path / "copy")
            assert blobs.version(f"{folder}/small")
            blobs.delete(f"{folder}/{name}" for name in blobs.keys(folder))
            upload = {"Bucket": BUCKET, "Key": f"foldsweep/{folder}/cut"}  # as boto3 does when a part fails
            blobs.client.abort_multipart_upload(
                **upload, UploadId=blobs.client.create_multipart_upload(**upload)["UploadId"]
            )
            assert "UploadPart" in used
        assert not aws.refused

        for forbidden in (
            lambda: blobs.put("inputs/code-1/x/mine.py", b""),
            lambda: blobs.put("pushed/x", b""),
            lambda: blobs.delete(["records/x.json"]),
            lambda: fetch(f"s3://{BUCKET}/datasets/scans.zip"),
        ):
            with pytest.raises(StoreError):
                forbidden()
        act_as("head", aws, monkeypatch)
        assert fetch(f"s3://{BUCKET}/datasets/scans.zip").read_bytes() == b"zip"
        with pytest.raises(StoreError):
            S3Blobs(f"s3://{BUCKET}").delete(["datasets/scans.zip"])


def test_the_policy_test_covers_each_call_of_the_s3_client():
    sources = [*(ROOT / "orchestrator").rglob("*.py")]
    calls = {name for file in sources for name in re.findall(r"\.client\.(\w+)\(", file.read_text())}
    tried = "get_object upload_fileobj put_object upload_file download_file get_paginator head_object delete_objects"
    assert calls == set(tried.split())


@pytest.mark.parametrize(("minutes_with_ray", "off_after"), [(range(0), 25), (range(10, 100), 124)])
def test_a_machine_powers_off_after_25_minutes_without_ray(tmp_path, minutes_with_ray, off_after):
    (script,) = {kind["node_config"]["UserData"] for kind in CONFIG["available_node_types"].values()}
    # Functions stand in for its three commands, and with no PATH it can find no real one.
    stand_ins = f"""
        now=0
        sleep() {{ now=$((now + $1 / 60)); }}
        pgrep() {{ [ $now -ge {minutes_with_ray.start} ] && [ $now -lt {minutes_with_ray.stop} ]; }}
        shutdown() {{ echo $now > {tmp_path}/off; }}
    """
    subprocess.run(["/bin/sh", "-c", f"{stand_ins}\n{script}\nwait"], env={"PATH": str(tmp_path)}, check=True)
    assert int((tmp_path / "off").read_text()) == off_after


def test_only_the_aws_file_turns_on_the_spot_watcher_and_the_stopping_of_the_head():
    assert f"--env {SPOT_METADATA}=" in CONFIG["docker"]["worker_run_options"][0]
    assert "--env FOLDSWEEP_IDLE_MINUTES=" in CONFIG["docker"]["head_run_options"][0]
    assert "FOLDSWEEP_" not in (CLUSTER / "ssh.yaml").read_text() + (ROOT / "Dockerfile").read_text()


def test_the_image_has_the_versions_that_the_cluster_file_expects():
    python = re.search(r"FROM python:(\d+\.\d+\.)", (ROOT / "Dockerfile").read_text())[1]
    ray = re.search(r"^ray==(.+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)[1]
    assert CONFIG["setup_commands"] == [
        f'ray --version | grep -F {ray} && python --version | grep -F "Python {python}"'
    ]
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert CONFIG["docker"]["image"].endswith(f":{version}")


def test_init_writes_the_cluster_files_and_their_sweep_is_the_papers_grid(tmp_path):
    project = Project(tmp_path)
    project.call("init", "cluster")
    assert {f.name: f.read_bytes() for f in tmp_path.iterdir()} == {
        f.name: f.read_bytes() for f in CLUSTER.glob("*.*")
    }
    described = [
        read_sweep(file).model_dump(include={"name", "datasets", "grids"})
        for file in (tmp_path / "sweep.py", ROOT / "workloads/templates/papers/sweep.yaml")
    ]
    assert described[0] == described[1]


@pytest.mark.slow
def test_a_wheel_built_from_the_source_archive_has_the_cluster_files(tmp_path):
    source = tmp_path / "source"
    for name in ("orchestrator", "workloads", "cluster"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--outdir", tmp_path, source], check=True, capture_output=True
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    Project(tmp_path / "user", PYTHONPATH=str(tmp_path / "site")).call("init", "cluster")
    assert {file.name for file in (tmp_path / "user").iterdir()} == {
        file.name for file in CLUSTER.glob("*.*")
    }
