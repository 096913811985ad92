"""A store under an S3 prefix. Endpoint and credentials come from boto3's usual settings."""

from __future__ import annotations

import random
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import boto3
import boto3.s3.transfer  # loaded now, so that its generator can be replaced too
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.retries.standard import ExponentialBackoff

from orchestrator.contract import StoreError
from orchestrator.store.machine import cache_folder

MISSING = {"404", "NoSuchKey"}
RACE_TRIES = 8
PAGE = 1000


def _keep_off_the_cells_generator() -> None:
    """boto3 draws its jitter from Python's global generator, so a retry would change a cell's result."""
    private = random.SystemRandom()
    for name, module in list(sys.modules.items()):
        if name.startswith(("botocore", "s3transfer", "urllib3")) and vars(module).get("random") is random:
            vars(module)["random"] = private
    backoff = ExponentialBackoff.__init__
    defaults = backoff.__defaults__ or ()
    backoff.__defaults__ = tuple(private.random if each == random.random else each for each in defaults)


_keep_off_the_cells_generator()  # before any client is made, since each keeps what it was given


class S3Blobs:
    def __init__(self, url: str) -> None:
        self.place = url.rstrip("/")
        self.folder: Path | None = None
        self.scratch = cache_folder() / "scratch"
        self._bucket, _, prefix = self.place.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        config = Config(connect_timeout=5, max_pool_connections=32, retries={"mode": "standard"})
        with self._failures():
            self.client = boto3.Session().client("s3", config=config)

    def get(self, key: str) -> bytes | None:
        with self._failures(expected=MISSING):
            return self.client.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"].read()
        return None

    def put(self, key: str, data: bytes) -> None:
        with self._failures():
            self.client.upload_fileobj(BytesIO(data), self._bucket, self._prefix + key)

    def create(self, key: str, data: bytes) -> bool:
        for pause in range(RACE_TRIES):
            with self._failures(expected={"PreconditionFailed", "ConditionalRequestConflict"}):
                self.client.put_object(
                    Bucket=self._bucket, Key=self._prefix + key, Body=data, IfNoneMatch="*"
                )
                return True
            # It may be our own write, whose reply was lost; or a race that nobody has won yet.
            if (held := self.get(key)) is not None:
                return held == data
            time.sleep(0.1 * pause)
        raise StoreError(f"the store {self.place} kept reporting a conflict on {key}")

    def upload(self, key: str, source: Path) -> None:
        with self._failures():
            self.client.upload_file(str(source), self._bucket, self._prefix + key)

    def download(self, key: str, target: Path) -> bool:
        target.parent.mkdir(parents=True, exist_ok=True)
        with self._failures(expected=MISSING):
            self.client.download_file(self._bucket, self._prefix + key, str(target))
            return True
        return False

    def keys(self, prefix: str) -> dict[str, int]:
        return {name: size for name, (size, _) in self.versions(prefix).items()}

    def versions(self, prefix: str) -> dict[str, tuple[int, str]]:
        """Like `keys`, with each object's ETag."""
        start = self._prefix + (f"{prefix}/" if prefix else "")
        with self._failures():
            pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=start)
            return {
                item["Key"].removeprefix(start): (item["Size"], item["ETag"])
                for page in pages
                for item in page.get("Contents", ())
                if not item["Key"].endswith("/")
            }

    def version(self, key: str) -> str | None:
        """An object's ETag, or None if there is no such key."""
        with self._failures(expected=MISSING):
            return self.client.head_object(Bucket=self._bucket, Key=self._prefix + key)["ETag"]
        return None

    def delete(self, keys: Iterable[str]) -> None:
        names = [self._prefix + key for key in keys]
        for start in range(0, len(names), PAGE):
            with self._failures():
                reply = self.client.delete_objects(
                    Bucket=self._bucket,
                    Delete={
                        "Objects": [{"Key": name} for name in names[start : start + PAGE]],
                        "Quiet": True,
                    },
                )
            if errors := reply.get("Errors"):
                raise StoreError(f"the store {self.place} did not delete {errors[0]}")

    @contextmanager
    def _failures(self, expected: Iterable[str] = ()) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, Boto3Error, ClientError) as error:
            if not isinstance(error, ClientError) or error.response["Error"]["Code"] not in expected:
                raise StoreError(f"the store {self.place} failed: {error}") from error
