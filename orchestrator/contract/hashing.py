"""Names for content."""

from hashlib import sha256
from json import dumps
from typing import Any


def fingerprint(value: Any) -> str:
    """A hash of JSON data that does not depend on the order of its keys."""
    return sha256(dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:16]
