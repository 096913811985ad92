"""Each model learns four real images by heart, from random weights, on a GPU where there is one."""

import numpy as np
import pytest
import torch
from PIL import Image

from tests.support import sample
from workloads.architectures import UGI_MODELS, build
from workloads.ugi.loss import dice_focal_loss

SIZE, IMAGES, MOST_STEPS, GOAL = 64, 4, 600, 0.8


@pytest.fixture(scope="module")
def polyps():
    """Images from 0 to 1, and masks. Each polyp is large enough for a model that predicts at stride 8."""
    images, masks = [], []
    for path in sorted(sample("kvasir-seg").glob("**/masks/*.jpg")):
        mask = np.asarray(Image.open(path).convert("L").resize((SIZE, SIZE))) > 127
        if 0.1 < mask.mean() < 0.3:
            image = Image.open(path.parents[1] / "images" / path.name).convert("RGB").resize((SIZE, SIZE))
            images.append(np.asarray(image))
            masks.append(mask)
        if len(images) == IMAGES:
            return torch.tensor(np.stack(images)).permute(0, 3, 1, 2) / 255, torch.tensor(np.stack(masks))
    pytest.skip(f"fewer than {IMAGES} suitable images")


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", UGI_MODELS)
def test_overfits_a_few_real_images(name, polyps):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    model = build(name, 2, SIZE, weights=None).to(device)
    mean, std = (torch.tensor(colours).view(3, 1, 1) for colours in (model.mean, model.std))
    images, masks = ((polyps[0] - mean) / std).to(device), polyps[1].to(device)
    target = torch.stack([~masks, masks], 1).float()
    optimizer = torch.optim.AdamW(model.parameters(), 3e-4, fused=True)
    for step in range(1, MOST_STEPS + 1):
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            logits = model.train()(images)
        dice_focal_loss(logits, target, overlapping=False).backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % 10 == 0:
            with torch.no_grad():
                found = model.eval()(images).argmax(1) == 1
            worst = float(((found & masks).sum((1, 2)) / (found | masks).sum((1, 2))).min())
            if worst > GOAL:
                break
    print(f"{name}: the worst image's polyp IoU is {worst:.3f} after {step} steps on {device}")
    assert worst > GOAL
