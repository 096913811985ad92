import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from orchestrator.contract import BadInput
from tests.workloads.training.cells import distance
from workloads.data.prepared import Prepared
from workloads.gan.catalogue import DISCRIMINATOR, GENERATORS
from workloads.gan.discriminator import PatchGAN
from workloads.gan.generators import ResidualBlock, build_generator, unet_levels
from workloads.gan.workload import GAN
from workloads.training.adam import Adam


def count(module, trainable=False):
    return sum(param.numel() for param in module.parameters() if param.requires_grad or not trainable)


def test_parameter_counts():
    with torch.device("meta"):
        assert {name: count(build_generator(name, 256)) for name in GENERATORS} == {
            "dense121gan": 23_612_739,
            "unet": 41_834_499,
            "resnet": 11_388_675,
        }
        assert all(count(build_generator(name, 256)) == each.parameters for name, each in GENERATORS.items())
        assert count(PatchGAN()) == DISCRIMINATOR.parameters == 2_769_601
        assert PatchGAN()(torch.empty(1, 6, 256, 256)).shape == (1, 1, 30, 30)


@pytest.mark.parametrize(
    ("skips", "unfrozen", "trainable"),
    [
        (4, False, 16_658_883),
        (2, False, 16_393_027),
        (0, False, 11_147_075),
        (4, True, 18_816_963),
        (2, True, 18_551_107),
        (0, True, 13_305_155),
    ],
)
def test_ablation_counts(skips, unfrozen, trainable):
    with torch.device("meta"):
        assert (
            count(build_generator("dense121gan", 256, skips=skips, unfreeze_last_block=unfrozen), True)
            == trainable
        )


@pytest.mark.parametrize(
    ("size", "levels"), [(64, 5), (96, 5), (128, 6), (224, 5), (256, 7), (288, 5), (512, 7)]
)
def test_the_unet_keeps_the_levels_that_fit(size, levels):
    assert unet_levels(size) == levels
    with torch.device("meta"):
        assert build_generator("unet", size)(torch.empty(1, 3, size, size)).shape == (1, 3, size, size)


def test_padding_ahead_gives_cyclegans_residual_blocks():
    blocks, x = [ResidualBlock(last=False), ResidualBlock(last=True)], torch.randn(1, 256, 6, 6)
    pad, expected = nn.ReflectionPad2d(1), x
    for first, second in (block.body for block in blocks):
        expected = expected + second.norm(second.conv(pad(first.norm(first.conv(pad(expected))).relu())))
    torch.testing.assert_close(nn.Sequential(pad, *blocks)(x), expected, atol=1e-4, rtol=1e-4)


def test_the_step_is_the_textbook_pix2pix_step(bench):
    recipe = bench.recipe(bench.cell("gan", "unet", precision="fp32"))
    generator, critic = copy.deepcopy(recipe.network.model), copy.deepcopy(recipe.discriminator)
    adams = [torch.optim.Adam(each.parameters(), 2e-4, (0.5, 0.999), 1e-7) for each in (generator, critic)]

    def judge(x, mask, label):
        logits = critic(torch.cat([x, mask], dim=1))
        return functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, label))

    def update(adam, loss):
        adam.zero_grad()
        loss.backward()
        adam.step()

    recipe.begin(0)
    for rows in list(recipe.batches(0))[:2]:
        image, mask = (part / 127.5 - 1 for part in recipe.bank.take(rows[:, 0].long()))
        x, y = image.permute(0, 3, 1, 2), mask[:, None].expand(-1, 3, -1, -1)
        fake = generator(x)
        update(adams[1], critic_loss := 0.5 * (judge(x, y, 1) + judge(x, fake.detach(), 0)))
        l1 = (y - fake).abs().mean()
        update(adams[0], loss := judge(x, fake, 1) + 100 * l1)
        expected = torch.stack([loss, l1, critic_loss]).detach()
        torch.testing.assert_close(recipe.step(rows, Adam.minimise), expected, rtol=2e-3, atol=0)
    for ours, theirs in zip(recipe.optimizers, adams, strict=True):
        assert distance(ours.means, [state["exp_avg"] for state in theirs.state.values()]) < 0.05


def test_the_rate_falls_from_half_way_and_never_to_zero(bench):
    recipe = bench.recipe(bench.cell("gan", epochs=50))
    assert [recipe.rate(epoch) for epoch in (0, 25, 26, 49)] == pytest.approx([2e-4, 2e-4, 1.92e-4, 8e-6])


@pytest.mark.parametrize("unfrozen", [False, True])
def test_only_what_trains_changes_or_is_checkpointed(bench, unfrozen):
    recipe = bench.recipe(bench.cell("gan", "dense121gan", unfreeze_last_block=unfrozen, skips=2))
    encoder = recipe.network.model.encoder
    before = copy.deepcopy(encoder.state_dict())
    recipe.begin(0)
    recipe.step(next(recipe.batches(0)), Adam.minimise)
    saved = {tensor.data_ptr() for tensor in recipe.state()}
    for name, tensor in encoder.state_dict().items():
        trains = unfrozen and name.startswith("denseblock4")
        assert (tensor.data_ptr() in saved) == trains != torch.equal(tensor, before[name]), name


def test_mvtec_trains_on_all_eight_orientations_of_each_image(bench, monkeypatch):
    plain = bench.recipe(bench.cell("gan", dataset="few"))
    monkeypatch.setattr("tests.workloads.training.cells.Prepared", lambda folder: _dihedral(Prepared(folder)))
    recipe = bench.recipe(bench.cell("gan", dataset="few"))
    images, masks = recipe.bank.take(torch.cat(list(recipe.batches(0)))[:, 0].long())
    assert len(np.unique(images, axis=0)) == len(images) == 8 * plain.steps_per_epoch
    assert torch.equal(images[..., 0] >= 150, masks > 0)


def _dihedral(data):
    data.dihedral = True
    return data


def test_names_and_ablations_are_checked(bench):
    assert GAN.model("UNet", bench.files).name == "unet"
    with pytest.raises(BadInput, match="Did you mean 'dense121gan'"):
        GAN.model("densegan", bench.files)
    with pytest.raises(BadInput, match="'skips' changes only dense121gan"):
        bench.run(bench.cell("gan", "unet", skips=2))
