"""Checks a Ray cluster file, and the policies beside it, without contacting anything."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from importlib.resources import files
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from orchestrator.contract import BadInput
from orchestrator.doctor.findings import Findings
from orchestrator.planning.reading import MOST_BYTES
from orchestrator.planning.sweep import Sweep
from orchestrator.store.places import is_remote

PLACEHOLDER = re.compile(r"YOUR_[A-Z_]+")
POLICIES = ("head-policy.json", "worker-policy.json")


def is_cluster_file(file: Path) -> bool:
    with suppress(BadInput):
        return file.suffix.lower() != ".py" and bool({"cluster_name", "provider"} & _load(file).keys())
    return False


def check_cluster_file(file: Path, findings: Findings, sweep: Sweep | None = None) -> None:
    config, before = _load(file), findings.problems
    provider = config.get("provider")
    on_aws = isinstance(provider, Mapping) and provider.get("type") == "aws"
    policies = [path for name in POLICIES if on_aws and (path := file.with_name(name)).is_file()]
    for path in (file, *policies):
        for name, lines in _placeholders(path).items():
            findings.problem(
                f"{path}:{lines[0]}", f"replace {name}" + f" ({len(lines)} lines)" * (len(lines) > 1)
            )
    for mistake in _schema_mistakes(config) or (_aws_mistakes(config) if on_aws else ()):
        findings.problem(str(file), mistake)
    if sweep and is_remote(sweep.store) and findings.problems == before:
        for path in policies:
            if not _lets_write(path, f"{sweep.store.rstrip('/')}/records/x"):
                findings.problem(str(path), f"it gives no right to write in the store {sweep.store}")
    if findings.problems == before:
        findings.ok(str(file), "it fits Ray's schema, and no placeholder is left")


def _load(file: Path) -> dict[str, Any]:
    if not file.is_file() or file.stat().st_size > MOST_BYTES:
        raise BadInput(f"there is no cluster file at {file}. `foldsweep init cluster` writes one.")
    try:
        config = YAML(typ="safe").load(file.read_text("utf-8"))
    except (YAMLError, UnicodeError) as error:
        raise BadInput(f"{file} is not valid YAML in UTF-8: {error}") from None
    if not isinstance(config, dict):
        raise BadInput(f"{file} should hold keys such as `cluster_name:` and `provider:`")
    return config


def _placeholders(file: Path) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for number, line in enumerate(file.read_text("utf-8", errors="replace").splitlines(), 1):
        for name in set(PLACEHOLDER.findall(re.split(r"(?:^|\s)#", line)[0])):
            found.setdefault(name, []).append(number)
    return found


def _schema_mistakes(config: dict[str, Any]) -> list[str]:
    from jsonschema import Draft7Validator

    schema = json.loads((files("ray.autoscaler") / "ray-schema.json").read_bytes())
    errors = Draft7Validator(schema).iter_errors(config)
    return [f"{error.json_path.lstrip('$.') or 'at the top'}: {error.message:.200}" for error in errors]


def _aws_mistakes(config: dict[str, Any]) -> Iterator[str]:
    """What Ray accepts, and EC2 or S3 refuses only when a worker is wanted."""
    from botocore.session import get_session

    shape: Any = get_session().get_service_model("ec2").operation_model("RunInstances").input_shape
    for name, node_type in config.get("available_node_types", {}).items():
        node = node_type.get("node_config", {})
        for key in sorted(node.keys() - {*shape.members, "SubnetIds"}):
            yield f"the node type {name} has `{key}`, which EC2 does not know"
        if (
            name != config.get("head_node_type")
            and not {"IamInstanceProfile", "LaunchTemplate"} & node.keys()
        ):
            yield f"the node type {name} has no IamInstanceProfile, so it could not reach the bucket"


def _lets_write(policy: Path, url: str) -> bool:
    try:
        statements = _listed(json.loads(policy.read_bytes())["Statement"])
    except (ValueError, KeyError, TypeError) as error:
        raise BadInput(f"{policy} is not an IAM policy: {error}") from None
    wanted = {"Action": "s3:PutObject", "Resource": url.replace("s3://", "arn:aws:s3:::")}
    return any(
        all(
            any(fnmatchcase(value, p) for p in _listed(statement.get(key, [])))
            for key, value in wanted.items()
        )
        for statement in statements
        if statement.get("Effect") == "Allow"
    )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
