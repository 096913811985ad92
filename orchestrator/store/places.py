"""From the text of a location to the thing itself."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orchestrator.store.blobs import Blobs


def is_remote(place: str) -> bool:
    return place.startswith("s3://")


def open_blobs(place: str) -> Blobs:
    if is_remote(place):
        from orchestrator.store.s3 import S3Blobs

        return S3Blobs(place)
    from orchestrator.store.folder import FolderBlobs

    return FolderBlobs(Path(place))
