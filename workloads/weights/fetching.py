"""Turns the `weights` parameter into a folder that cells read: a file per checkpoint."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from orchestrator.contract import BadInput, Builder, Files, Input, Unavailable, fingerprint
from workloads.weights.checkpoints import Checkpoint

SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
PATIENCE_SECONDS = 15


def weights_input(checkpoints: Sequence[Checkpoint], choice: str, files: Files) -> Input | None:
    """The weights of one model. `choice` is `imagenet`, `none`, or the place of a file or folder."""
    if not checkpoints or choice.lower() == "none":
        return None
    if choice.lower() == "imagenet":
        parts = [_published(checkpoint) for checkpoint in checkpoints]
    else:
        place = files.locate(choice)
        parts = [_supplied(checkpoint, place, len(checkpoints) == 1, files) for checkpoint in checkpoints]
    if len(parts) == 1:
        return parts[0]

    def gather(folder: Path, builder: Builder) -> None:
        for source in [builder.need(part) for part in parts]:
            shutil.copytree(source, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)

    label = " and ".join(part.label for part in parts)
    return Input(f"weights-{fingerprint([part.key for part in parts])}", label, gather)


def _stored_name(checkpoint: Checkpoint, original: str) -> str:
    return checkpoint.name + (".safetensors" if original.lower().endswith(".safetensors") else ".pth")


def _published(checkpoint: Checkpoint) -> Input:
    return Input(f"weights-{checkpoint.name}", f"{checkpoint.name} weights", partial(_download, checkpoint))


def _download(checkpoint: Checkpoint, folder: Path, builder: Builder) -> None:
    from urllib.request import urlopen

    try:
        if checkpoint.url:
            with urlopen(checkpoint.url, timeout=PATIENCE_SECONDS) as response:
                content = response.read()  # a whole read, unlike a partial one, notices a cut connection
        else:
            content = _from_hub(checkpoint).read_bytes()
    except Exception as error:  # the hub's client raises the errors of whichever HTTP library it uses
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise Unavailable(
            f"the weights {checkpoint.name} could not be downloaded ({reason}). Get {checkpoint.file} from "
            f"{checkpoint.source} and set this model's `weights` to that file, or to a folder that holds it "
            f"as {_stored_name(checkpoint, checkpoint.file)}. `weights: none` trains from scratch."
        ) from error
    (folder / _stored_name(checkpoint, checkpoint.file)).write_bytes(content)


def _from_hub(checkpoint: Checkpoint) -> Path:
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(checkpoint.repo, checkpoint.file), str):
        return Path(cached)
    # Asked once first, because the download itself keeps retrying a hub that is out of reach.
    hub.get_hf_file_metadata(hub.hf_hub_url(checkpoint.repo, checkpoint.file), timeout=PATIENCE_SECONDS)
    return Path(hub.hf_hub_download(checkpoint.repo, checkpoint.file))


def _supplied(checkpoint: Checkpoint, place: Path, alone: bool, files: Files) -> Input:
    if place.is_file() and not alone:
        raise BadInput(
            f"this model has several pretrained parts, so `weights` must be a folder, not the file {place}. "
            f"Put one file for each in it, such as {_stored_name(checkpoint, checkpoint.file)}."
        )
    source = place if place.is_file() else _find(checkpoint, place, alone)

    def copy(folder: Path, builder: Builder) -> None:
        if source is None:
            raise Unavailable(
                f"{place} has no weights for {checkpoint.name}. Get {checkpoint.file} from "
                f"{checkpoint.source} and save it there as {_stored_name(checkpoint, checkpoint.file)}."
            )
        shutil.copyfile(source, folder / _stored_name(checkpoint, source.name))

    content = files.digests([source])[0] if source else "missing"
    size = source.stat().st_size if source else 0
    return Input(
        f"weights-{checkpoint.name}-{content}", f"{checkpoint.name} weights from {place}", copy, size
    )


def _find(checkpoint: Checkpoint, folder: Path, alone: bool) -> Path | None:
    """The file named after the checkpoint, or the one in a download of its hub repository."""
    names = {name.lower().replace("-", "_") for name in (checkpoint.name, *checkpoint.aliases)}
    found = []
    for path in sorted(folder.iterdir()):
        name = path.name.lower().replace("-", "_")
        if name in names and (path / checkpoint.file).is_file():
            found.append(path / checkpoint.file)
        elif path.suffix.lower() in SUFFIXES and name.removesuffix(path.suffix.lower()) in names:
            found.append(path)
    if len(found) > 1:
        listed = " and ".join(str(path.relative_to(folder)) for path in found)
        raise BadInput(f"{folder} has more than one file for {checkpoint.name}: {listed}. Keep one.")
    if not found and alone and (folder / checkpoint.file).is_file():
        return folder / checkpoint.file
    return found[0] if found else None
