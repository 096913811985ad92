"""Puts a report's files in a folder that may hold an earlier report, and other things too."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from unicodedata import normalize

from orchestrator.aggregate.wording import listing
from orchestrator.contract import BadInput

MANIFEST = ".report-files"
_OURS = re.compile(r"((tables|figures)/)?[a-z0-9][a-z0-9_-]*\.[a-z]+")


def slug(*parts: str) -> str:
    """A name that is safe for any file system, in a link and in LaTeX."""
    plain = normalize("NFKD", "-".join(parts)).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9]+", "-", plain).strip("-")[:100] or "unnamed"


def listed_files(manifest: bytes) -> list[str]:
    """Only names that a report could have written, so none leads out of its folder."""
    return list(filter(_OURS.fullmatch, manifest.decode(errors="replace").split()))


def write_files(out: Path, files: Mapping[str, bytes]) -> None:
    """Replaces the last report's files. Touches nothing if one of `files` would replace any other."""
    manifest = out / MANIFEST
    try:
        earlier = set(listed_files(manifest.read_bytes())) if manifest.exists() else set()
        if foreign := [name for name in files if name not in earlier and (out / name).exists()]:
            raise BadInput(
                f"{out} already holds {listing(foreign, 3)}, which no report wrote. "
                "Move that away, or choose another folder with --out."
            )
        # Listed before they are written, so that an interrupted report can be replaced too.
        _write(manifest, _lines(earlier | set(files)))
        for name, content in files.items():
            _write(out / name, content)
        for name in earlier - set(files):
            (out / name).unlink(missing_ok=True)
        _write(manifest, _lines(files))
    except (NotADirectoryError, FileExistsError, IsADirectoryError, PermissionError) as error:
        raise BadInput(f"cannot write the report to {out}: {error.strerror} ({error.filename})") from error


def _lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in sorted(names)).encode()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(".report-partial")
    partial.write_bytes(content)
    partial.replace(path)
