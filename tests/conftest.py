"""Settings that every test runs under. This file must load without Ray, MLflow or boto3."""

import os
import tempfile

import pytest
from hypothesis import settings

# No test may send telemetry, ask a cloud's metadata address or use the developer's credentials.
os.environ.update(
    AWS_ACCESS_KEY_ID="testing-key",
    AWS_SECRET_ACCESS_KEY="testing-secret",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    DO_NOT_TRACK="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_USAGE_STATS_ENABLED="0",
)
os.environ.setdefault("OMP_NUM_THREADS", "1")
_cache = tempfile.TemporaryDirectory(prefix="foldsweep-tests-", ignore_cleanup_errors=True)
os.environ["FOLDSWEEP_CACHE"] = _cache.name

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    from tests.services import s3_server

    with s3_server(tmp_path_factory.mktemp("s3")) as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """The address of a new bucket, with boto3 pointed at its server."""
    from tests.services import new_bucket

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    return new_bucket(s3_endpoint)


@pytest.fixture
def project(tmp_path):
    from tests.services import Project

    made = Project(tmp_path / "project")
    yield made
    made.close()


@pytest.fixture
def foldsweep(capsys):
    """Runs a command in this process, and gives all that it printed."""
    from orchestrator.cli.main import main

    def call(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        printed = "".join(capsys.readouterr())
        assert (stopped.value.code or 0) == status, printed
        return printed

    return call
