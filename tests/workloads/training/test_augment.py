import numpy as np
import pytest
import torch

from workloads.training.augment import draw_matrices, orient, warp


def test_the_eight_orientations_are_the_squares_symmetries():
    square = torch.arange(9).view(3, 3)
    found = orient(square.expand(8, 3, 3), np.arange(8))
    assert torch.equal(found[0], square)
    expected = {tuple(np.rot90(side, turns).ravel()) for side in (square, square.T) for turns in range(4)}
    assert {tuple(each.flatten().tolist()) for each in found} == expected


def test_half_the_draws_flip_and_half_take_any_angle():
    matrices = draw_matrices(8000, np.random.default_rng(0))
    square_on = (matrices == matrices.round()).all(1)
    assert square_on.mean() == pytest.approx(0.5, abs=0.02)
    assert (np.linalg.det(matrices.reshape(-1, 2, 2)) < 0).mean() == pytest.approx(0.5, abs=0.02)
    _, times = np.unique(matrices[square_on].astype(int), axis=0, return_counts=True)
    assert times / times.sum() == pytest.approx([1 / 8] * 8, abs=0.02)


def test_turns_and_flips_move_pixels_without_blurring_them():
    matrices = draw_matrices(40, np.random.default_rng(0))
    matrices = torch.tensor(matrices[(matrices == matrices.round()).all(1)])
    picture = torch.randint(256, (96, 96)).float()
    symmetries = orient(picture.expand(8, 96, 96), np.arange(8))
    batch = picture.expand(len(matrices), 1, 96, 96)
    for image, mask in zip(*warp(batch, batch, matrices), strict=True):
        assert any(torch.equal(mask[0], each) for each in symmetries)
        torch.testing.assert_close(image, mask, atol=0.02, rtol=0)


def test_a_mask_follows_its_picture_and_corners_become_background():
    mask = torch.full((1, 1, 64, 64), 2.0)
    mask[..., 10:30, 20:50] = 5
    half = 0.5**0.5
    picture, turned = warp(mask, mask, torch.tensor([[half, -half, half, half]]))
    assert turned.unique().tolist() == [0, 2, 5]
    assert turned[0, 0, 0, 0] == picture[0, 0, 0, 0] == 0
    assert ((picture > 3.5) != (turned == 5)).sum() < 10
