import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.workloads.training.cells import distance
from workloads.training.adam import Adam
from workloads.ugi.loss import dice_focal_loss


@given(
    seed=st.integers(0, 999),
    overlapping=st.booleans(),
    scale=st.sampled_from([0.1, 3, 60]),
    empty=st.booleans(),
)
def test_the_loss_is_monais(seed, overlapping, scale, empty):
    losses = pytest.importorskip("monai.losses")
    torch.manual_seed(seed)
    logits, noise = (scale * torch.randn(2, 4, 9, 7)).requires_grad_(), torch.rand(2, 4, 9, 7)
    noise[:, 1:] *= not empty
    target = (noise > 0.6 if overlapping else noise == noise.amax(1, keepdim=True)).float()
    ours = dice_focal_loss(logits, target, overlapping)
    theirs = losses.DiceFocalLoss(sigmoid=overlapping, softmax=not overlapping, gamma=2)(logits, target)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, logits), torch.autograd.grad(theirs, logits))


def test_updates_and_rates_are_pytorchs(bench):
    recipe = bench.recipe(bench.cell("ugi", lr=0.01, weight_decay=0.3))
    (ours,) = recipe.optimizers
    twin = copy.deepcopy(ours.module)
    theirs = torch.optim.AdamW(twin.parameters(), 0.01, weight_decay=0.3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(theirs, 10, 2)
    for epoch in range(150):
        assert recipe.rate(epoch) == pytest.approx(schedule.get_last_lr()[0])
        recipe.begin(epoch)
        for param in twin.parameters():
            param.grad = torch.randn(param.shape)
        ours.apply(dict(enumerate(param.grad for param in twin.parameters())))
        theirs.step()
        schedule.step()
    assert distance(ours.params, twin.parameters()) < 1e-5


def test_deep_supervision_trains_the_side_outputs(bench):
    losses = []
    for deep in (False, True):
        recipe = bench.recipe(bench.cell("ugi", "pranet", batch_size=2, deep_supervision=deep))
        recipe.begin(0)
        losses.append(float(recipe.step(next(recipe.batches(0)), Adam.minimise)))
    assert losses[1] > 2 * losses[0]


def test_each_epoch_has_its_own_order_and_every_image_once(bench):
    recipe = bench.recipe(bench.cell("ugi", batch_size=4))
    first, again, second = (torch.cat(list(recipe.batches(epoch))) for epoch in (0, 0, 1))
    assert torch.equal(first, again) and not torch.equal(first[:, 0], second[:, 0])
    assert sorted(first[:, 0].tolist()) == list(range(len(recipe.bank.keys)))
