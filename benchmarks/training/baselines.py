"""The loops that people write. They get the same models, and arrays already resized and in memory."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset, RandomSampler

from workloads import architectures
from workloads.data.prepared import Prepared
from workloads.gan.discriminator import PatchGAN
from workloads.gan.generators import build_generator
from workloads.training.precision import has_bfloat16
from workloads.ugi.loss import dice_focal_loss
from workloads.ugi.models.m2snet import BoxFilter

PLAIN, TUNED = "plain", ("tuned, channels first", "tuned, channels last")
SCORED_AT_ONCE = 16


class Pairs(Dataset):
    def __init__(self, data: Prepared, items: np.ndarray, augment: bool) -> None:
        self.images, self.masks, self.augment = data.images[items], data.masks[items], augment

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, at: int) -> tuple[np.ndarray, np.ndarray]:
        pair = [self.images[at], self.masks[at]]
        if self.augment:
            turns, flip, angle = np.random.randint(4), np.random.randint(4), np.random.uniform(-360, 360)
            pair = [np.rot90(each, turns) for each in pair]
            if flip < 2:
                pair = [np.flip(each, flip) for each in pair]
            if angle > 0:
                filters = (Image.Resampling.BILINEAR, Image.Resampling.NEAREST)
                pair = [
                    Image.fromarray(each).rotate(angle, how) for each, how in zip(pair, filters, strict=True)
                ]
        return np.array(pair[0]), np.array(pair[1])


def endless(pairs: Pairs, batch_size: int, device: str) -> Iterator[list[Tensor]]:
    """One stream for all epochs, so that the workers never start again."""
    on_gpu = device == "cuda"
    sampler = RandomSampler(pairs, num_samples=10**8)
    return iter(DataLoader(pairs, batch_size, sampler=sampler, num_workers=2 * on_gpu, pin_memory=on_gpu))


class Baseline:
    model: nn.Module

    def __init__(self, way: str, device: str) -> None:
        self.tuned, self.device = way != PLAIN, device
        self.layout = torch.channels_last if way == TUNED[1] else torch.contiguous_format
        self.mixed = self.tuned and has_bfloat16(device)

    def placed(self, module: nn.Module) -> nn.Module:
        return module.to(self.device, memory_format=self.layout)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device, torch.bfloat16, enabled=self.mixed)

    def load(self, images: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        images, masks = (each.to(self.device, non_blocking=True) for each in (images, masks))
        return images.permute(0, 3, 1, 2).contiguous(memory_format=self.layout) / 127.5 - 1, masks

    def epoch(
        self, batches: Iterator[list[Tensor]], steps: int, scored: Pairs, count: int
    ) -> dict[str, float]:
        """Trains, and takes the IoU of `count` images. It waits for the device only at the end."""
        torch.backends.cudnn.benchmark = self.tuned
        self.model.train()
        loss = sum(self.step(*self.load(*batch)) for batch in islice(batches, steps))
        self.model.eval()
        ious = []
        with torch.no_grad(), self.autocast():
            for start in range(0, count, SCORED_AT_ONCE):
                part = slice(start, min(count, start + SCORED_AT_ONCE))
                x, masks = self.load(
                    torch.from_numpy(scored.images[part]), torch.from_numpy(scored.masks[part])
                )
                found, truth = self.lesion(self.model(x)), masks > 0
                ious.append((found & truth).sum((1, 2)) / (found | truth).sum((1, 2)).clamp(min=1))
        return {"loss": float(loss) / steps, "iou": float(torch.cat(ious).mean())}


def update(optimizer: torch.optim.Optimizer, loss: Tensor) -> Tensor:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()


class Pix2Pix(Baseline):
    def __init__(self, way: str, device: str, name: str, size: int, classes: int) -> None:
        super().__init__(way, device)
        self.model, self.critic = self.placed(build_generator(name, size)), self.placed(PatchGAN())
        self.adams = [
            torch.optim.Adam(
                [param for param in each.parameters() if param.requires_grad],
                *(2e-4, (0.5, 0.999), 1e-7),
                fused=self.tuned or None,
            )
            for each in (self.model, self.critic)
        ]

    def judge(self, x: Tensor, mask: Tensor, label: float) -> Tensor:
        logits = self.critic(torch.cat([x, mask], dim=1))
        return functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, label))

    def step(self, x: Tensor, masks: Tensor) -> Tensor:
        y = (masks[:, None] / 127.5 - 1).expand_as(x).contiguous(memory_format=self.layout)
        self.critic.requires_grad_(True)
        with self.autocast():
            fake = self.model(x)
            critic_loss = 0.5 * (self.judge(x, y, 1) + self.judge(x, fake.detach(), 0))
        update(self.adams[1], critic_loss)
        self.critic.requires_grad_(False)
        with self.autocast():
            loss = self.judge(x, fake, 1) + 100 * functional.l1_loss(fake, y)
        return update(self.adams[0], loss)

    def lesion(self, output: Tensor) -> Tensor:
        return output.mean(1) > 0


class Segmentation(Baseline):
    def __init__(self, way: str, device: str, name: str, size: int, classes: int) -> None:
        super().__init__(way, device)
        self.model = self.placed(architectures.build(name, 1 + classes, size, weights=None))
        for layer in self.model.modules():
            if isinstance(layer, BoxFilter):
                layer.dense = True  # as published
        self.adam = torch.optim.AdamW(self.model.parameters(), 1e-4, fused=self.tuned or None)

    def step(self, x: Tensor, masks: Tensor) -> Tensor:
        with self.autocast():
            logits = self.model(x)
        target = torch.zeros(logits.shape, device=x.device).scatter_(1, masks[:, None].long(), 1)
        return update(self.adam, dice_focal_loss(logits, target, overlapping=False))

    def lesion(self, output: Tensor) -> Tensor:
        return output.argmax(1) > 0


BASELINES = {"gan": Pix2Pix, "ugi": Segmentation}
