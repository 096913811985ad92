"""moto behind a gate that holds the head's and the workers' keys to the shipped policies."""

import json
import logging
import os
import re
import threading
from contextlib import contextmanager
from fnmatch import fnmatchcase
from html import unescape
from io import BytesIO
from unittest import mock
from urllib.parse import parse_qs

import boto3
from ruamel.yaml import YAML

from tests.cluster.machines import ROOT

BUCKET = "lab-bucket"
STORE = f"s3://{BUCKET}/foldsweep"
SECRET = "s3cr3t-of-the-tests"
FILLED = {"YOUR_BUCKET": BUCKET, "YOUR_ACCOUNT": "123456789012"}


def shipped(name, **values):
    """A file of cluster/, with its placeholders replaced."""
    return re.sub(r"YOUR_[A-Z_]+", lambda m: (FILLED | values)[m[0]], (ROOT / "cluster" / name).read_text())


def allows(role, action, resource=None):
    """Conditions are not evaluated, and neither are EC2's resources."""

    def matches(value, patterns):
        return any(fnmatchcase(value, p) for p in ([patterns] if isinstance(patterns, str) else patterns))

    return any(
        matches(action, statement["Action"])
        and (resource is None or matches(resource, statement["Resource"]))
        for statement in json.loads(shipped(f"{role}-policy.json"))["Statement"]
    )


def rights_needed(service, method, path, query, body):
    if service != "s3":
        return [(f"{service}:{parse_qs(body.decode())['Action'][0]}", None)]
    arn, has_key = f"arn:aws:s3:::{path.strip('/')}", "/" in path.strip("/")
    if method == "POST" and "delete" in query:
        return [
            ("s3:DeleteObject", f"{arn}/{unescape(k)}") for k in re.findall("<Key>(.*?)</Key>", body.decode())
        ]
    if method == "GET" and "list-type" in query:
        return [("s3:ListBucket", arn)]
    if has_key and query.keys() <= {"uploads", "uploadId", "partNumber"}:
        deleting = "AbortMultipartUpload" if query else "DeleteObject"
        action = {"GET": "GetObject", "HEAD": "GetObject", "DELETE": deleting}.get(method, "PutObject")
        return [(f"s3:{action}", arn)]
    return [(f"s3:? {method} {query}", arn)]


class Aws:
    def __init__(self):
        from moto.server import DomainDispatcherApplication, create_backend_app

        self._moto = DomainDispatcherApplication(create_backend_app)
        self.calls, self.refused = [], []  # of (role, action, resource)
        self.withheld = set()  # actions that are refused whatever the policies say

    def __call__(self, environ, respond):
        role, service = re.search(
            r"Credential=(\w+)-key/\d+/[^/]+/(\w+)", environ["HTTP_AUTHORIZATION"]
        ).groups()
        body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        environ["wsgi.input"] = BytesIO(body)
        query = parse_qs(environ["QUERY_STRING"], keep_blank_values=True)
        needed = rights_needed(service, environ["REQUEST_METHOD"], environ["PATH_INFO"], query, body)
        self.calls += [(role, *right) for right in needed]
        limited = needed if role in ("head", "worker") else []
        if lacking := [
            (role, *right) for right in limited if right[0] in self.withheld or not allows(role, *right)
        ]:
            self.refused += lacking
            error = "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
            respond("403 Forbidden", [("Content-Type", "application/xml")])
            return [(error if service == "s3" else f"<Response><Errors>{error}</Errors></Response>").encode()]
        return self._moto(environ, respond)

    @staticmethod
    def keys_of(role):
        return {"AWS_ACCESS_KEY_ID": f"{role}-key", "AWS_SECRET_ACCESS_KEY": SECRET}

    @staticmethod
    def objects():
        bucket = boto3.Session().resource("s3").Bucket(BUCKET)
        return {each.key: each.get()["Body"].read() for each in bucket.objects.all()}

    @staticmethod
    def instance_states():
        instances = boto3.Session().resource("ec2").instances.all()
        return {
            {tag["Key"]: tag["Value"] for tag in each.tags}["Name"]: each.state["Name"] for each in instances
        }

    @staticmethod
    def cluster_config():
        """cluster.yaml, for an account that has been set up as the manual says."""
        ec2 = boto3.Session().client("ec2")
        group = ec2.create_security_group(GroupName="foldsweep", Description="foldsweep")["GroupId"]
        iam = boto3.Session().client("iam")
        for role in ("head", "worker"):
            name = f"foldsweep-{role}"
            iam.create_role(RoleName=name, AssumeRolePolicyDocument=shipped("trust-policy.json"))
            iam.put_role_policy(RoleName=name, PolicyName=name, PolicyDocument=shipped(f"{role}-policy.json"))
            iam.create_instance_profile(InstanceProfileName=name)
            iam.add_role_to_instance_profile(InstanceProfileName=name, RoleName=name)
        image = ec2.describe_images()["Images"][0]["ImageId"]
        return YAML(typ="safe").load(shipped("cluster.yaml", YOUR_AMI=image, YOUR_SECURITY_GROUP=group))

    @staticmethod
    def launch_instances(head_disk, **provider):
        """A head and a spot worker as Ray tags them, beside two that are none of this cluster's business."""
        ec2 = boto3.Session().client("ec2")
        image = ec2.describe_images()["Images"][0]["ImageId"]
        for cluster in ("foldsweep", "other"):
            for kind, market in (("head", {}), ("worker", {"InstanceMarketOptions": {"MarketType": "spot"}})):
                tags = {"Name": f"{cluster} {kind}", "ray-cluster-name": cluster, "ray-node-type": kind}
                tagged = [
                    {"ResourceType": "instance", "Tags": [{"Key": k, "Value": v} for k, v in tags.items()]}
                ]
                ec2.run_instances(ImageId=image, MinCount=1, MaxCount=1, TagSpecifications=tagged, **market)
        config = YAML(typ="safe").load(ROOT / "cluster" / "cluster.yaml")
        config["provider"] |= provider
        (head_disk / "ray_bootstrap_config.yaml").write_text(json.dumps(config))


@contextmanager
def mock_aws():
    """While it is open, boto3 goes to it, in this process and in those that it starts."""
    from moto.moto_api._internal import moto_api_backend
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    aws = Aws()
    server = make_server("127.0.0.1", 0, aws, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        with mock.patch.dict(
            os.environ, AWS_ENDPOINT_URL=f"http://127.0.0.1:{server.port}", **aws.keys_of("user")
        ):
            boto3.Session().client("s3").create_bucket(Bucket=BUCKET)
            yield aws
    finally:
        server.shutdown()
        moto_api_backend.reset()
