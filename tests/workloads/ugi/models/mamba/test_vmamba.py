"""VMamba's checkpoint, on files built to its documented keys: no published file is opened here."""

import pytest
import torch
from torch.nn import functional as F

from orchestrator.contract import BadInput
from tests.workloads.ugi.scan.recurrence import recurrence
from workloads.architectures import build
from workloads.ugi.models.mamba.vmamba import VMamba
from workloads.weights import VMAMBA_TINY

NEWER_NAMES = {
    "ln_1": "norm",
    "self_attention": "op",
    "patch_embed.proj": "patch_embed.0",
    "patch_embed.norm": "patch_embed.2",
    "downsample.norm": "downsample.1",
    "downsample.reduction": "downsample.2",
}


def published_shapes(depths):
    def affine(name, *shape):
        return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}

    shapes = affine("patch_embed.proj", 96, 3, 4, 4) | affine("patch_embed.norm", 96)
    for stage, depth in enumerate(depths):
        C = 96 * 2**stage
        E, R = 2 * C, C // 16
        mixer = {
            "in_proj.weight": (2 * E, C),
            **affine("conv2d", E, 1, 3, 3),
            "x_proj_weight": (4, R + 32, E),
            "dt_projs_weight": (4, E, R),
            "dt_projs_bias": (4, E),
            "A_logs": (4 * E, 16),
            "Ds": (4 * E,),
            **affine("out_norm", E),
            "out_proj.weight": (C, E),
        }
        for block in range(depth):
            shapes |= affine(f"layers.{stage}.blocks.{block}.ln_1", C)
            shapes |= {f"layers.{stage}.blocks.{block}.self_attention.{k}": v for k, v in mixer.items()}
        if stage < 3:
            shapes |= affine(f"layers.{stage}.downsample.norm", 4 * C)
            shapes[f"layers.{stage}.downsample.reduction.weight"] = (2 * C, 4 * C)
    return shapes | affine("norm", 768) | affine("head", 1000, 768)


@pytest.fixture(scope="module")
def tiny():
    generator = torch.Generator().manual_seed(0)
    shapes = published_shapes((2, 2, 9, 2))
    state = {name: torch.rand(shape, generator=generator) - 0.5 for name, shape in shapes.items()}
    assert (len(state), sum(map(torch.numel, state.values()))) == (212, 22_893_448)
    return state


@pytest.fixture
def save(tmp_path):
    def save(state):
        torch.save({"model": state, "epoch": 292}, tmp_path / f"{VMAMBA_TINY.name}.pth")
        return tmp_path

    return save


def published_block(x, weights):
    """A VSS block straight from the checkpoint's tensors, for one image (H, W, C)."""
    mixer = {name.removeprefix("self_attention."): tensor for name, tensor in weights.items()}
    height, width, C = x.shape
    signal, gate = F.linear(
        F.layer_norm(x, [C], mixer["ln_1.weight"], mixer["ln_1.bias"]), mixer["in_proj.weight"]
    ).chunk(2, 2)
    image = F.silu(
        F.conv2d(
            signal.permute(2, 0, 1), mixer["conv2d.weight"], mixer["conv2d.bias"], padding=1, groups=2 * C
        )
    )
    total = 0
    for k, (log_rates, skip) in enumerate(zip(mixer["A_logs"].chunk(4), mixer["Ds"].chunk(4), strict=True)):
        u = (image.mT if k % 2 else image).flatten(1).T
        u = u.flip(0) if k >= 2 else u
        step, into, out_of = F.linear(u, mixer["x_proj_weight"][k]).split([C // 16, 16, 16], 1)
        delta = F.linear(step, mixer["dt_projs_weight"][k])
        operands = (
            u,
            delta[None],
            -log_rates.exp().T,
            into[None],
            out_of[None],
            skip,
            mixer["dt_projs_bias"][k],
        )
        y = recurrence(*(operand[None] for operand in operands))[0]
        y = y.flip(0) if k >= 2 else y
        total = total + (y.view(width, height, -1).transpose(0, 1) if k % 2 else y.view(height, width, -1))
    normed = F.layer_norm(total, [2 * C], mixer["out_norm.weight"], mixer["out_norm.bias"])
    return x + F.linear(normed * F.silu(gate), mixer["out_proj.weight"])


@torch.no_grad()
def test_the_loaded_encoder_computes_what_the_checkpoint_means(tiny, save):
    encoder = VMamba().eval()
    encoder.load_pretrained(save(tiny))
    image = torch.randn(3, 64, 96, dtype=torch.float64)

    def under(prefix):
        return {name.removeprefix(prefix): t.double() for name, t in tiny.items() if name.startswith(prefix)}

    x = F.conv2d(image, **under("patch_embed.proj."), stride=4).permute(1, 2, 0)
    x = F.layer_norm(x, [96], **under("patch_embed.norm."))
    for stage, (depth, ours) in enumerate(zip((2, 2, 9, 2), encoder.double()(image[None]), strict=True)):
        if stage:
            x = torch.cat([x[0::2, 0::2], x[1::2, 0::2], x[0::2, 1::2], x[1::2, 1::2]], 2)
            x = F.layer_norm(x, x.shape[2:], **under(f"layers.{stage - 1}.downsample.norm."))
            x = F.linear(x, **under(f"layers.{stage - 1}.downsample.reduction."))
        for block in range(depth):
            x = published_block(x, under(f"layers.{stage}.blocks.{block}."))
        torch.testing.assert_close(ours[0], x, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "tensors"), [("swin-umamba", 204), ("swin-umamba-d", 208), ("vm-unetv2", 182)]
)
def test_each_model_loads_its_count_of_tensors(name, tensors, tiny, save):
    model = build(name, 2, 64, weights=None)
    before = {key: tensor.clone() for key, tensor in model.state_dict().items()}
    model.load_pretrained(save(tiny))
    assert sum(not torch.equal(tensor, before[key]) for key, tensor in model.state_dict().items()) == tensors


def test_the_names_of_newer_code_load_the_same_weights(tiny, save):
    def newer(name):
        for old, new in NEWER_NAMES.items():
            name = name.replace(old, new)
        return f"classifier.{name}" if name.startswith(("norm.", "head.")) else name

    first, second = VMamba(), VMamba()
    first.load_pretrained(save(tiny))
    second.load_pretrained(save({newer(name): tensor for name, tensor in tiny.items()}))
    assert all(map(torch.equal, first.parameters(), second.parameters()))


def test_only_vm_unetv2_takes_the_deeper_checkpoint(save):
    state = {
        name: torch.tensor(0.25).expand(shape) for name, shape in published_shapes((2, 2, 27, 2)).items()
    }
    assert (len(state), sum(map(torch.numel, state.values()))) == (446, 44_417_416)
    model = build("vm-unetv2", 2, 64, weights=save(state))
    assert all((parameter == 0.25).all() for parameter in model.encoder.parameters())
    with pytest.raises(BadInput, match="234 left over"):
        VMamba().load_pretrained(save(state))


@pytest.mark.parametrize(
    ("key", "tensor", "message"),
    [
        ("layers.2.blocks.8.self_attention.Ds", None, "1 missing"),
        ("layers.0.blocks.0.self_attention.A_logs", torch.zeros(768, 1), "1 of another shape"),
        ("layers.0.blocks.0.mlp.fc1.weight", torch.zeros(384, 96), "1 left over"),
    ],
)
def test_another_architecture_is_refused(key, tensor, message, tiny, save):
    with pytest.raises(BadInput, match=message):
        VMamba().load_pretrained(save(tiny | {key: tensor}))
