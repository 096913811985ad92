import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.workloads.data.fixtures import Loaded, picture, save, write_pairs
from workloads.data import resize
from workloads.data.images import channels_of, pixel_hash, read_image, resize_channels

SIDES = st.integers(1, 300)


@given(SIDES, SIDES, st.sampled_from([20, 64, 96]), st.sampled_from(["gan", "ugi"]))
def test_resizing_is_pillows_within_rounding(height, width, size, style):
    image = Image.fromarray(picture(0, (height, width, 3)) // 2 + 64)  # mid-tones, so that nothing clips
    kernel = Image.Resampling.LANCZOS if style == "gan" else Image.Resampling.BICUBIC
    difference = resize_channels(channels_of(image), size, style) - np.asarray(
        image.resize((size, size), kernel), int
    )
    assert np.abs(difference).max() <= 2 and np.abs(difference).mean() < 0.5


@given(SIDES, SIDES, st.sampled_from(["bicubic", "lanczos"]))
def test_resizing_is_exact_so_no_processor_can_change_it(height, width, kernel):
    def matrix(length):
        dense = np.zeros((32, length))
        for output, source, weights in resize._bands(length, 32, kernel):
            dense[output, source] = weights
        return dense

    planes = picture(1, (3, height, width)) // 128 * 255
    in_float64 = np.rint(np.rint(matrix(height) @ planes) @ matrix(width).T).clip(0, 255)
    assert np.array_equal(resize.resize_smooth(planes, 32, kernel), in_float64)


def test_nearest_is_pillows():
    plane = picture(0, (529, 622))
    assert (
        resize.resize_nearest(plane, 224, 224) != Image.fromarray(plane).resize((224, 224), 0)
    ).mean() < 0.02


@given(st.integers(0, 39), st.integers(0, 47), st.integers(0, 2))
def test_any_changed_pixel_changes_the_hash(row, column, channel):
    changed = picture(0)
    changed[row, column, channel] ^= 1
    assert len({pixel_hash(channels_of(Image.fromarray(pixels))) for pixels in (picture(0), changed)}) == 2


@pytest.mark.parametrize("style", ["gan", "ugi"])
def test_new_pictures_are_read_exactly_as_prepared_ones(tmp_path, style):
    save(write_pairs(tmp_path, 2) / "images" / "1.png", picture(1, (40, 48)))
    arrays = Loaded(tmp_path).arrays(64, style)
    assert arrays.original_sizes == [(40, 48)] * 2
    for index, prepared in enumerate(arrays.images):
        assert np.array_equal(
            resize_channels(channels_of(read_image(tmp_path / "images" / f"{index}.png")), 64, style),
            prepared,
        )


def test_memory_does_not_grow_with_the_number_of_images(tmp_path):
    def peak(count):
        for index in range(count):
            save(tmp_path / "images" / f"{index}.bmp", picture(index, (300, 300, 3)))
            save(tmp_path / "masks" / f"{index}.bmp", np.tri(300, dtype=bool))
        loaded = Loaded(tmp_path)
        tracemalloc.start()
        loaded.arrays(128)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2)  # imports
    assert peak(40) + 120 * 128 * 128 * 3 > peak(160)
