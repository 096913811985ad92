import pytest
import timm
import torch
from safetensors.torch import save_file
from torch import nn

from orchestrator.contract import BadInput
from workloads.architectures import architecture, build
from workloads.own.smp_names import SMP_DECODERS

HERE = "tests.workloads.own.test_models"


def pooling(classes, image_size):
    network = nn.Sequential(
        nn.AdaptiveAvgPool2d(1), nn.Conv2d(3, classes, 1), nn.BatchNorm2d(classes), nn.Upsample(image_size)
    )
    network.mean, network.std = [0, 0, 0], (1, 1, 1)
    return network


def forgets_to_return(classes, image_size):
    nn.Conv2d(3, classes, 1)


def takes_one(classes):
    return nn.Conv2d(3, classes, 1)


def frozen(classes, image_size):
    return takes_one(classes).requires_grad_(False)


def no_background(classes, image_size):
    return takes_one(classes - 1)


def half_size(classes, image_size):
    return nn.Conv2d(3, classes, 2, 2)


def two_outputs(classes, image_size):
    return nn.Sequential(takes_one(classes), nn.MaxPool2d(1, return_indices=True))


def grey_mean(classes, image_size):
    network = takes_one(classes)
    network.mean = (0.5,)
    return network


def test_a_function_gets_the_classes_and_size_and_may_set_its_normalisation():
    model = build(f"{HERE}:pooling", 5, 96, weights=None)
    ((weight, logits),) = model.outputs(torch.randn(2, 3, 96, 96))
    assert (weight, logits.shape, model.mean, model.std) == (1, (2, 5, 96, 96), (0, 0, 0), (1, 1, 1))


def test_a_pooled_batch_norm_is_unchanged_but_for_a_batch_of_one():
    model, plain, x = build(f"{HERE}:pooling", 2, 64, weights=None), pooling(2, 64), torch.randn(3, 3, 64, 64)
    plain.load_state_dict(model.network.state_dict())
    assert torch.equal(model(x), plain(x))
    assert torch.equal(model(x[:1]), plain.eval()(x[:1]))


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        ("forgets_to_return", "must return a torch.nn.Module, but returned NoneType"),
        ("takes_one", r"two arguments, \(classes, image_size\)"),
        ("HERE", "must be a function"),
        ("frozen", "no parameter to train"),
        ("no_background", r"returned shape \(1, 2, 64, 64\).*\(1, 3, 64, 64\).*with background"),
        ("half_size", r"returned shape \(1, 3, 32, 32\)"),
        ("two_outputs", "returned tuple"),
        ("grey_mean", "one number per colour"),
    ],
)
def test_a_wrong_function_is_explained(function, complaint):
    with pytest.raises(BadInput, match=complaint):
        build(f"{HERE}:{function}", 3, 64, weights=None)(torch.zeros(1, 3, 64, 64))


@pytest.mark.parametrize("decoder", SMP_DECODERS)
def test_every_smp_decoder_trains_on_one_image(decoder):
    pytest.importorskip("segmentation_models_pytorch")
    encoder, size = ("test_vit" if decoder == "dpt" else "resnet10t"), (128 if decoder == "pan" else 64)
    model = build(f"smp:{decoder}/{encoder}", 3, size, weights=None)
    logits = model(torch.randn(1, 3, size, size))
    assert logits.shape == (1, 3, size, size) and logits.isfinite().all() and logits.requires_grad


@pytest.mark.parametrize(
    "name",
    ["unet/resnet10t", "fpn/convnext_atto", "unet/mobilenetv3_small_050", "dpt/test_vit", "pspnet/resnet10t"],
)
def test_an_smp_encoder_takes_its_checkpoint_strictly(name, tmp_path):
    pytest.importorskip("segmentation_models_pytorch")
    (checkpoint,) = architecture(f"smp:{name}").pretrained
    state = timm.create_model(checkpoint.name).state_dict()
    state = {key: torch.full_like(tensor, 7) for key, tensor in state.items() if not key.startswith("fc.")}
    save_file(state, file := tmp_path / f"{checkpoint.name}.safetensors")
    model = build(f"smp:{name}", 2, 64, weights=tmp_path)
    used = [each for key, each in model.network.encoder.named_parameters() if ".head." not in key]
    assert all(torch.allclose(each, torch.tensor(7.0)) for each in used)
    assert model.mean == timm.get_pretrained_cfg(checkpoint.name).mean

    del state[[key for key in state if key.endswith("weight")][2]]
    save_file(state, file)
    with pytest.raises(BadInput, match="do not fit"):
        model.load_pretrained(tmp_path)


def test_a_pair_that_smp_cannot_join_is_explained():
    pytest.importorskip("segmentation_models_pytorch")
    with pytest.raises(BadInput, match="cannot build smp:unet/test_vit"):
        build("smp:unet/test_vit", 2, 64, weights=None)
