"""Watches for EC2's notice that it will take this spot instance back in two minutes."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPException
from threading import Thread
from urllib.request import ProxyHandler, Request, build_opener

SPOT_METADATA = "FOLDSWEEP_SPOT_METADATA"  # the metadata service's address; set only by the AWS cluster file
ASK_SECONDS = 5
GRACE_SECONDS = 100  # what is left of the two minutes for cells to checkpoint


def on_spot_notice(act: Callable[[float], None]) -> None:
    """Have `act` called once, with the seconds left. If the notice is out already, before this returns."""
    if not (service := os.environ.get(SPOT_METADATA, "").rstrip("/")):
        return

    def keep_asking() -> None:
        while not _is_given(service):
            time.sleep(ASK_SECONDS)
        act(GRACE_SECONDS)

    if _is_given(service):
        act(GRACE_SECONDS)
    else:
        Thread(target=keep_asking, daemon=True).start()


def _is_given(service: str) -> bool:
    """The service answers 404 until there is a notice."""
    ask = build_opener(ProxyHandler({})).open
    lifetime = {"X-aws-ec2-metadata-token-ttl-seconds": "60"}
    with suppress(OSError, HTTPException):
        with ask(Request(f"{service}/latest/api/token", headers=lifetime, method="PUT"), timeout=2) as reply:
            token = {"X-aws-ec2-metadata-token": reply.read().decode()}
        with ask(Request(f"{service}/latest/meta-data/spot/instance-action", headers=token), timeout=2):
            return True
    return False
