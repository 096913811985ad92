"""The EC2 instances of the cluster whose head this machine is."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from ray.autoscaler._private.aws.node_provider import AWSNodeProvider
from ray.autoscaler.tags import NODE_KIND_HEAD, TAG_RAY_NODE_KIND
from ruamel.yaml import YAML

from orchestrator.cloud.idle import IDLE_MINUTES
from orchestrator.contract import BadInput

LAUNCHED_WITH = "~/ray_bootstrap_config.yaml"  # `ray up` leaves it on the head


class Ec2Cluster:
    def __init__(self) -> None:
        file = Path(LAUNCHED_WITH).expanduser()
        config = YAML(typ="safe").load(file) if file.is_file() else None
        if not config or config["provider"]["type"] != "aws":
            raise BadInput(f"{IDLE_MINUTES} is set, but `ray up` did not start this machine as an AWS head")
        self._provider = AWSNodeProvider(config["provider"], config["cluster_name"])
        self._ec2: Any = self._provider.ec2.meta.client

    def stop(self) -> None:
        """Terminate the workers, which nothing would release afterwards; then end the head as `ray down` would."""
        head = self._head()
        if workers := [node for node in self._provider.non_terminated_nodes({}) if node not in head]:
            self._ec2.terminate_instances(InstanceIds=workers)
        self._provider.terminate_nodes(head)

    def check_rights(self) -> None:
        client = self._ec2
        request = client.stop_instances if self._provider.cache_stopped_nodes else client.terminate_instances
        try:
            request(InstanceIds=self._head(), DryRun=True)
        except (BotoCoreError, ClientError) as error:
            if not isinstance(error, ClientError) or error.response["Error"]["Code"] != "DryRunOperation":
                raise BadInput(
                    f"this head could not stop itself afterwards: {error}\nGive its role head-policy.json, "
                    f"with this cluster's name in it, or remove {IDLE_MINUTES} from the cluster file."
                ) from None

    def _head(self) -> list[str]:
        return list(self._provider.non_terminated_nodes({TAG_RAY_NODE_KIND: NODE_KIND_HEAD}))
