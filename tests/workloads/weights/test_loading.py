"""Loaders, on files built to each publisher's keys and, in the slow tests, on the published files."""

import re

import pytest
import timm
import torch
from safetensors.torch import save_file
from torch import nn

from orchestrator.contract import BadInput, Unavailable
from orchestrator.planning.files import LocalFiles
from tests.support import FolderBuilder
from workloads.architectures import UGI_MODELS, architecture, build
from workloads.gan.generators import build_generator
from workloads.ugi.models.base import Encoder
from workloads.weights import DENSENET121, Checkpoint, load_strictly, read_state, weights_input
from workloads.weights.checkpoints import MIT_B2, RESNET50, VIT_BASE

SMALL = Checkpoint("small", "")


def numbered(model):
    """Each tensor holds its own number: quick to make, and it shows where it ends up."""
    state = model.state_dict()
    return {
        name: torch.full(each.shape, at + 1.0).to(each.dtype) for at, (name, each) in enumerate(state.items())
    }


def published(name):
    with torch.device("meta"):
        model = timm.create_model(name)
    return numbered(model)


def blank(name, size=64):
    with torch.device("meta"):
        model = build(name, 2, size, weights=None)
    for tensor in model.to_empty(device="cpu").state_dict().values():
        tensor.zero_()
    return model


def small():
    return nn.Sequential(nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda state: state,
        lambda state: {"state_dict": {f"module.{name}": each for name, each in state.items()}, "epoch": 3},
        lambda state: {"model": {name: 0 * each for name, each in state.items()}, "model_ema": state},
    ],
)
def test_training_scripts_containers_are_opened(wrap, tmp_path):
    state = numbered(small())
    torch.save(wrap(state), tmp_path / "small.pth")
    torch.testing.assert_close(read_state(tmp_path, SMALL), state)


@pytest.mark.parametrize(
    ("write", "complaint"),
    [
        (lambda folder: torch.save(small(), folder / "small.pth"), "a pickled model is not opened"),
        (lambda folder: (folder / "small.pth").write_text("<html>Sign in</html>"), "cannot be read"),
        (lambda folder: (folder / "small.safetensors").write_bytes(b""), "cannot be read"),
        (lambda folder: torch.save([1, 2], folder / "small.pth"), "holds no state dict"),
    ],
)
def test_a_file_without_weights_is_refused(write, complaint, tmp_path):
    write(tmp_path)
    with pytest.raises(BadInput, match=complaint):
        read_state(tmp_path, SMALL)


@pytest.mark.parametrize(
    ("change", "tensors", "complaint"),
    [
        (lambda state: state.pop("1.running_var"), 6, r"1 missing \(such as 1.running_var\)"),
        (lambda state: state.update({"2.weight": torch.ones(1)}), 6, "1 left over"),
        (lambda state: state.update({"0.bias": torch.ones(5)}), 6, "1 of another shape"),
        (lambda state: None, 7, "6 loaded where 7 are expected"),
    ],
)
def test_weights_that_do_not_fit_change_nothing(change, tensors, complaint):
    model = small()
    before, state = model[0].weight.clone(), numbered(model)
    change(state)
    with pytest.raises(BadInput, match=complaint):
        load_strictly(model, state, SMALL, tensors=tensors)
    assert torch.equal(model[0].weight, before)


@pytest.mark.parametrize(
    "name",
    [name for name, model in UGI_MODELS.items() if model.pretrained and "timm/" in model.pretrained[0].repo],
)
def test_every_tensor_of_a_timm_checkpoint_reaches_its_place(name, tmp_path):
    states = [published(checkpoint.name) for checkpoint in UGI_MODELS[name].pretrained]
    for checkpoint, state in zip(UGI_MODELS[name].pretrained, states, strict=True):
        save_file(state, tmp_path / f"{checkpoint.name}.safetensors")
    model = blank(name)
    model.load_pretrained(tmp_path)
    for path in tmp_path.iterdir():
        path.unlink()
    new = set()
    for encoder, state in zip([m for m in model.children() if isinstance(m, Encoder)], states, strict=True):
        for key, tensor in encoder.network.state_dict().items():
            if not tensor.any() and not key.endswith("tracked"):
                new.add(".".join(key.split(".")[:2]))
            elif tensor.any():
                source = state[re.sub(r"^(stem|stages|layers)_", r"\1.", key)]
                assert float(tensor.flatten()[-1]) == pytest.approx(float(source.flatten()[0]), rel=1e-5)
    assert new == ({"layer3.6", "layer3.7", "layer3.8", "patch_embed.proj"} if name == "transunet" else set())
    settings = timm.get_pretrained_cfg(UGI_MODELS[name].pretrained[0].name)
    assert (model.mean, model.std) == (settings.mean, settings.std)


def test_a_deeper_resnet_is_not_taken_for_resnet_50(tmp_path):
    save_file(published("resnet101"), tmp_path / f"{RESNET50.name}.safetensors")
    with pytest.raises(BadInput, match=r"left over \(such as layer3"):
        blank("resnet-unet").load_pretrained(tmp_path)


def test_mit_weights_give_the_features_of_smps_encoder(tmp_path):
    theirs = pytest.importorskip("segmentation_models_pytorch").encoders.get_encoder("mit_b2").eval()
    save_file(theirs.state_dict(), tmp_path / f"{MIT_B2.name}.safetensors")
    model, x = blank("segformer").eval(), torch.randn(1, 3, 64, 64)
    model.load_pretrained(tmp_path)
    with torch.no_grad():
        torch.testing.assert_close(model.encoder(x), list(theirs(x))[2:], atol=1e-4, rtol=1e-4)


def test_torchvisions_densenet_names_are_understood(tmp_path):
    state = {
        "features.denseblock1.denselayer12.norm.1.weight": torch.ones(1),
        "features.norm5.bias": torch.ones(1),
    }
    torch.save(state, tmp_path / f"{DENSENET121.name}.pth")
    expected = ["features.denseblock1.denselayer12.norm1.weight", "features.norm5.bias"]
    assert list(read_state(tmp_path, DENSENET121)) == expected


def test_googles_vit_joins_query_key_and_value_in_that_order(tmp_path):
    layer = "vit.encoder.layer.11."
    state = {
        f"{layer}attention.attention.{p}.bias": torch.tensor([n])
        for n, p in ((2, "key"), (1, "query"), (3, "value"))
    }
    names = ["vit.embeddings.cls_token", f"{layer}attention.output.dense.bias", f"{layer}output.dense.bias"]
    save_file(state | {name: torch.ones(1) for name in names}, tmp_path / f"{VIT_BASE.name}.safetensors")
    found = read_state(tmp_path, VIT_BASE)
    assert found.pop("blocks.11.attn.qkv.bias").tolist() == [1, 2, 3]
    assert set(found) == {"cls_token", "blocks.11.attn.proj.bias", "blocks.11.mlp.fc2.bias"}


def download(checkpoints, folder):
    try:
        return FolderBuilder(folder).need(weights_input(checkpoints, "imagenet", LocalFiles(folder)))
    except Unavailable as error:
        pytest.skip(str(error))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet-unet", "dilated-segnet", "convnext-upernet", "smp:fpn/resnet18"])
def test_published_weights_give_timms_own_features(name, tmp_path):
    (checkpoint,) = architecture(name).pretrained
    model, x = build(name, 2, 64, weights=download([checkpoint], tmp_path)).eval(), torch.randn(1, 3, 64, 64)
    ours = (model.network.encoder.model if name.startswith("smp") else model.encoder)(x)
    theirs = timm.create_model(checkpoint.name, pretrained=True, features_only=True).eval()(x)
    torch.testing.assert_close(ours, theirs[: len(ours)])


@pytest.mark.slow
def test_published_densenet_weights_give_timms_own_features(tmp_path):
    ours = build_generator("dense121gan", 64, download([DENSENET121], tmp_path)).encoder
    theirs, x = (
        timm.create_model(DENSENET121.name, pretrained=True).eval().features,
        torch.randn(1, 3, 64, 64),
    )
    torch.testing.assert_close(ours(x), theirs(x))


@pytest.mark.slow
def test_googles_vit_loads_when_the_user_supplies_it(tmp_path):
    google = Checkpoint("vit-base-patch16-224", "Apache-2.0", repo="google/vit-base-patch16-224")
    folder = download([RESNET50, google], tmp_path)
    positions = read_state(folder, google)["pos_embed"][:, 1:]
    for name, part in (("setr-mla", "encoder"), ("transunet", "transformer")):
        supplied = weights_input(UGI_MODELS[name].pretrained, str(folder), LocalFiles(tmp_path))
        model = build(name, 2, 224, weights=FolderBuilder(tmp_path).need(supplied))
        assert torch.equal(getattr(model, part).network.pos_embed, positions)
