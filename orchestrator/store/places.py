"""From the text of a location to the thing itself."""

from __future__ import annotations

import os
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


def cache_folder() -> Path:
    """This machine's folder for things that can be made again."""
    if chosen := os.environ.get("FOLDSWEEP_CACHE"):
        folder = Path(chosen)
    else:
        from platformdirs import user_cache_path

        folder = user_cache_path("foldsweep")
    folder.mkdir(parents=True, exist_ok=True)
    return folder
