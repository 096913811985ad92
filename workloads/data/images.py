"""Decodes pictures by their content, upright and as 8-bit RGB."""

from __future__ import annotations

import io
import struct
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from workloads.data.resize import Filter, resize_smooth
from workloads.data.samples import BadFile

if TYPE_CHECKING:
    from workloads.data.inputs import Style

MAX_PIXELS = 80_000_000
FILTERS: dict[str, Filter] = {"gan": "lanczos", "ugi": "bicubic"}
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM")
_TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"
_SAMPLES_PER_PIXEL = 277
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, IndexError, KeyError, TypeError, struct.error)


def read_image(path: Path, *, exif: bool = True) -> Image.Image:
    """Raises BadInput for a file that is not a whole picture."""
    return grey_or_rgb(open_picture(path, exif=exif)).convert("RGB")


def channels_of(picture: Image.Image) -> NDArray[np.uint8]:
    """(1, H, W) of a grey picture, which saves two thirds of the work, or (3, H, W)."""
    bands = picture.getbands()
    channels = np.empty((len(bands), picture.height * picture.width), np.uint8)
    for plane, band in zip(channels, bands, strict=True):
        plane[:] = np.frombuffer(picture.tobytes("raw", band), np.uint8)
    return channels.reshape(len(bands), picture.height, picture.width)


def resize_channels(channels: NDArray[np.uint8], size: int, style: Style) -> NDArray[np.uint8]:
    resized = resize_smooth(channels, size, FILTERS[style])
    return np.stack([resized[band % len(resized)] for band in range(3)], axis=-1)


def pixel_hash(channels: NDArray[np.uint8]) -> str:
    """Equal for equal pixels, whether stored as grey or as colour.

    SHA-256 of everything would cost half as much as decoding, so it covers some rows and a CRC covers all.
    """
    digests = [f"{crc32(plane.data)} {sha256(plane[::16].tobytes()).hexdigest()}" for plane in channels]
    return sha256(f"{channels.shape[1:]} {digests * (3 // len(digests))}".encode()).hexdigest()[:32]


def open_picture(
    path: Path, content: bytes | None = None, *, exif: bool = True, grey: bool = False
) -> Image.Image:
    """Decoded, in its own mode. `content` stands in for the file's; `grey` skips a JPEG's colour."""
    try:
        content = path.read_bytes() if content is None else content
        if content.startswith(b"version https://git-lfs"):
            raise BadFile(path, "a Git LFS pointer, not a picture; run `git lfs pull`")
        picture = _decode(path, content, grey)
        if exif:
            ImageOps.exif_transpose(picture, in_place=True)
    except BadFile:
        raise
    except Image.DecompressionBombError:
        raise BadFile(path, _TOO_LARGE) from None
    except UnidentifiedImageError:
        raise BadFile(path, "empty, truncated or not a picture") from None
    except _DAMAGE as error:
        raise BadFile(path, "truncated or damaged", str(error)) from None
    return picture


def grey_or_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode[0] in "IF":
        picture = Image.fromarray(_eight_bit(np.asarray(picture)))
    picture.info.pop("transparency", None)
    return picture if picture.mode in ("L", "RGB") else picture.convert("RGB")


def _decode(path: Path, content: bytes, grey: bool) -> Image.Image:
    is_tiff = content.startswith((b"II*\0", b"MM\0*"))
    try:
        picture = Image.open(io.BytesIO(content), formats=_FORMATS)
    except UnidentifiedImageError:
        if is_tiff:
            return _decode_odd_tiff(path, content)
        raise
    _check_shape(path, *picture.size, 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1))
    if getattr(picture, "tag_v2", {}).get(_SAMPLES_PER_PIXEL, 1) >= 3 > len(picture.getbands()):
        return _decode_odd_tiff(path, content)
    if grey and picture.format == "JPEG":
        picture.draft("L", None)
    picture.decodermaxblock = len(content)  # one call into the decoder, during which other threads run
    picture.load()
    return picture


def _decode_odd_tiff(path: Path, content: bytes) -> Image.Image:
    """CVC-ClinicDB's colour frames are tagged as grey, which Pillow refuses."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        _check_shape(path, page.imagewidth, page.imagelength, len(file.pages))
        if page.samplesperpixel not in (1, 3, 4) or page.imagedepth > 1:
            raise BadFile(path, "wrong shape: not a grey or colour picture", f"shape {page.shape}")
        pixels = np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
    if pixels.ndim == 2:
        return Image.fromarray(pixels.astype(np.float32 if pixels.dtype.kind == "f" else np.int32))
    return Image.fromarray(pixels if pixels.dtype == np.uint8 else _eight_bit(pixels))


def _check_shape(path: Path, width: int, height: int, pages: int) -> None:
    if width * height > MAX_PIXELS:
        raise BadFile(path, _TOO_LARGE, f"{width} × {height}")
    if pages > 1:
        raise BadFile(path, "wrong shape: a stack of pages, not one picture", f"{pages} pages")


def _eight_bit(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Pillow would clip at 255. Scanners often fill only 10, 12 or 14 of the 16 bits."""
    values = np.nan_to_num(values)
    low, high = float(values.min()), float(values.max())
    if low < 0 or high > 65535:
        scaled = np.rint((values.astype(np.float64) - low) * (255 / max(high - low, 1e-9)))
    elif values.dtype.kind == "f" and high <= 1:
        scaled = np.rint(values * 255)
    else:
        whole = values.astype(np.uint16)
        widened = not (whole % 257).any() or not (whole % 256).any()
        bits = 16 if widened else next(bits for bits in (8, 10, 12, 14, 16) if high < 2**bits)
        scaled = whole >> (bits - 8)
    return np.asarray(scaled, dtype=np.uint8)
