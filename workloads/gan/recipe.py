"""pix2pix training, as in the Dense121GAN study."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from orchestrator.contract import Cell, Run
from workloads.data.prepared import Prepared
from workloads.gan.discriminator import PatchGAN
from workloads.gan.generators import UNet
from workloads.gan.layers import Layer
from workloads.gan.network import GanNetwork
from workloads.gan.params import GanParams
from workloads.training.adam import Adam, Minimise
from workloads.training.augment import ORIENTATIONS, orient
from workloads.training.bank import Bank, Keys, read_samples
from workloads.training.network import ANY_LESION, Card, as_pictures, place
from workloads.training.precision import settle_precision
from workloads.training.recipe import Recipe


class GanRecipe(Recipe):
    """A key of its bank is an image in one orientation."""

    losses = ("loss", "l1_loss", "discriminator_loss")
    compiles = False
    network: GanNetwork
    params: GanParams

    def __init__(self, cell: Cell, run: Run, data: Prepared, items: Keys) -> None:
        super().__init__()
        self.params, self._data = GanParams(**cell.params), data
        classes = data.classes if len(data.classes) == 1 else [ANY_LESION]
        card = Card("gan", cell.architecture, classes, self.params.image_size, False, dict(cell.params))
        self.network, self.discriminator = GanNetwork(card, run.inputs.get("weights")), PatchGAN()
        self.network.precision = settle_precision(self.params.precision, run)
        self._players = (self.network.model, self.discriminator)
        for player in self._players:
            place(player, run.device, self.network.layout(run.device))
        if isinstance(self.network.model, UNet):
            run.note(unet_levels=len(self.network.model.downs))
        self.optimizers = [Adam(player, beta1=0.5, eps=1e-7) for player in self._players]
        self._shortcuts = False
        keys = items[:, None] * ORIENTATIONS + np.arange(ORIENTATIONS if data.dihedral else 1)
        self.bank = Bank(self._load, keys, self.params.batch_size)

    def _load(self, keys: Keys) -> list[Tensor]:
        items, orientations = np.divmod(keys, ORIENTATIONS)
        samples = [
            orient(part, orientations) for part in read_samples(self._data, items, self.network.device)
        ]
        if self.network.device.type == "cuda":
            # Not on a CPU, where a result must not depend on which images were loaded together.
            with self.network.autocast():
                features = self.network.model.frozen_features(self.network.signed(as_pictures(samples[0])))
            samples += [feature.permute(0, 2, 3, 1) for feature in features]
        return samples

    def rate(self, epoch: int) -> float:
        """Constant for half of the epochs, and then falling evenly towards zero."""
        constant = self.params.epochs // 2
        return self.params.lr * (1 - max(0, epoch - constant) / (self.params.epochs - constant))

    def use_shortcuts(self, wanted: bool) -> None:
        self._shortcuts = wanted
        for player in self._players:
            for layer in player.modules():
                if isinstance(layer, Layer):
                    layer.fused = wanted

    def step(self, rows: Tensor, minimise: Minimise) -> Tensor:
        images, masks, *stored = self.bank.take(rows[:, 0].long())
        x = self.network.signed(as_pictures(images))
        target = self.network.signed(as_pictures(masks[..., None].expand_as(images).contiguous()))
        features = [feature.permute(0, 3, 1, 2) for feature in stored] if self._shortcuts else []
        generator_adam, discriminator_adam = self.optimizers
        with self.network.autocast():
            generated = self.network.model(x, features)
            real, fake = torch.cat([x, target], dim=1), torch.cat([x, generated], dim=1)
            # Instance norm treats each pair alone, so one batch gives what two passes would.
            judged_real, judged_fake = self.discriminator(torch.cat([real, fake.detach()])).float().chunk(2)
        discriminator_loss = functional.softplus(torch.cat([-judged_real, judged_fake])).mean()
        minimise(discriminator_adam, discriminator_loss)

        with self.network.autocast():
            judged = self.discriminator(fake).float()
        l1 = functional.l1_loss(generated, target)
        loss = functional.softplus(-judged).mean().add(l1, alpha=self.params.l1_weight)
        minimise(generator_adam, loss)
        return torch.stack([loss, l1, discriminator_loss]).detach()
