"""The checks that all 20 models inherit."""

from copy import deepcopy
from dataclasses import asdict
from typing import NamedTuple

import pytest
import torch

from workloads.architectures import UGI_MODELS, build
from workloads.evaluation.flops import count_gflops
from workloads.gan.catalogue import GENERATORS
from workloads.gan.generators import build_generator
from workloads.gan.params import GanParams
from workloads.training.network import Card
from workloads.training.saved import build_network, load_predictor, save_network
from workloads.training.winograd import use_winograd
from workloads.ugi.params import UgiParams

SIZE, CLASSES = 64, 3


class Counts(NamedTuple):
    """Of the official layouts at full size, and as printed in the papers (millions, GFLOPs)."""

    parameters: int
    gflops: float
    paper_m: float
    paper_gflops: float | None = None
    unused: int = 0  # parameters in the official count that never affect the prediction
    unused_in_paper: int = 0  # further ones that only the paper's count holds
    gflops_left_out: float = 0.0


# fmt: off
COUNTS = {
    "gan/dense121gan": Counts(23_612_739, 9.23, 23.70),
    "gan/unet": Counts(41_834_499, 6.04, 41.83),
    "gan/resnet": Counts(11_388_675, 49.71, 11.39),
    "ugi/unet": Counts(31_038_153, 36.953, 31.46, 36.95, unused_in_paper=420_000),  # unexplained
    "ugi/resnet-unet": Counts(32_522_265, 8.230, 32.52, 8.23),
    "ugi/convnext-upernet": Counts(40_781_161, 16.707, 41.37, 16.71, unused_in_paper=592_649),
    # Five of the original's resizes are to the size that the map already has.
    "ugi/m2snet": Counts(27_697_201, 13.495, 29.89, 13.50, 0, 2_188_392, 5 * 4 * 64 * 56**2 / 1e9),
    "ugi/dilated-segnet": Counts(18_111_985, 20.721, 18.11, 20.72),
    "ugi/pranet": Counts(30_510_407, 5.302, 32.56, 5.30, unused_in_paper=2_049_000),
    "ugi/swinv2-upernet": Counts(40_539_187, 17.188, 41.91, 17.19, unused_in_paper=770_536 + 592_649),
    "ugi/setr-mla": Counts(90_764_553, 18.595, 90.77, 18.60),
    "ugi/segformer": Counts(24_724_425, 4.232, 24.73, 4.23),
    "ugi/transunet": Counts(105_277_081, 29.328, 105.00, 29.33),
    "ugi/pvtv2-emcad": Counts(26_772_623, 4.425, 26.77, 4.43, unused=9 * (513 + 321 + 129)),
    "ugi/fcbformer": Counts(33_087_017, 29.978, 33.09, 29.98),
    "ugi/swin-umamba": Counts(59_891_412, 31.464, 59.89, 31.46, unused=9 * (97 + 193 + 385)),
    "ugi/swin-umamba-d": Counts(27_496_932, 6.103, 27.50, 6.10, unused=9 * (97 + 193 + 385)),
    "ugi/umamba-bot": Counts(28_765_901, 18.713, 28.77, 18.68, unused=9 * (65 + 129 + 257 + 513)),
    # The paper's figure misses the projections inside a fused kernel.
    "ugi/umamba-enc": Counts(27_561_875, 19.360, 27.56, 19.05 + 0.308, unused=9 * (65 + 129 + 257 + 513)),
    # The last stage's two blocks, a transposed convolution and two heads feed nothing.
    "ugi/vm-unetv2": Counts(22_773_230, 4.075, 22.77, 4.07, 8_911_872 + 36_864 + 2 * 9 * 49, 0, 0.369),
}
# fmt: on
LOSS_WEIGHTS = {
    "pranet": [1] * 4,
    "setr-mla": [1, *[0.4] * 4],
    "pvtv2-emcad": [1] * 15,
    "swin-umamba": [4 / 7, 2 / 7, 1 / 7],
    "swin-umamba-d": [4 / 7, 2 / 7, 1 / 7],
    "umamba-bot": [8 / 15, 4 / 15, 2 / 15, 1 / 15],
    "umamba-enc": [8 / 15, 4 / 15, 2 / 15, 1 / 15],
}


def without_weights(key, size, classes=9, **options):
    workload, name = key.split("/")
    with torch.device("meta"):
        if workload == "gan":
            return build_generator(name, size)
        return build(name, classes, size, weights=None, **options)


def images(count):
    random = torch.Generator().manual_seed(count)
    return torch.randn(count, 3, SIZE, SIZE, generator=random).contiguous(memory_format=torch.channels_last)


def gradients(model, loss):
    trainable = {name: each for name, each in model.named_parameters() if each.requires_grad}
    found = torch.autograd.grad(loss, list(trainable.values()), allow_unused=True)
    assert [name for name, gradient in zip(trainable, found, strict=True) if gradient is None] == []
    return found


def test_the_suite_covers_every_model():
    assert list(COUNTS) == [f"gan/{name}" for name in GENERATORS] + [f"ugi/{name}" for name in UGI_MODELS]


@pytest.mark.parametrize("key", COUNTS)
def test_counts_match_the_official_layout_the_registry_and_the_paper(key):
    workload, name = key.split("/")
    size, listed = (256, GENERATORS[name]) if workload == "gan" else (224, UGI_MODELS[name])
    model = without_weights(key, size).to_empty(device="cpu").eval()  # fvcore cannot trace on `meta`
    for tensor in (*model.parameters(), *model.buffers()):
        tensor.detach().zero_()
    parameters = sum(each.numel() for each in model.parameters())
    gflops, expected = count_gflops(model, torch.zeros(1, 3, size, size)), COUNTS[key]
    last_digit = 0.005 if workload == "gan" else 0.0005

    assert parameters == expected.parameters - expected.unused == listed.parameters
    assert gflops == pytest.approx(listed.gflops, abs=last_digit)
    assert gflops + expected.gflops_left_out == pytest.approx(expected.gflops, abs=last_digit)
    assert (expected.parameters + expected.unused_in_paper) / 1e6 == pytest.approx(expected.paper_m, rel=0.01)
    if expected.paper_gflops:
        assert gflops + expected.gflops_left_out == pytest.approx(expected.paper_gflops, rel=0.01)


@pytest.fixture(scope="class", params=COUNTS)
def network(request):
    workload, name = request.param.split("/")
    params = asdict(GanParams() if workload == "gan" else UgiParams())
    classes = ["a"] if workload == "gan" else ["a", "b"]  # either way the model has three channels
    torch.manual_seed(0)
    return build_network(Card(workload, name, classes, SIZE, False, params), "cpu")


class TestSmall:
    def test_shape_and_a_gradient_for_every_trainable_parameter(self, network):
        model = network.model.train()
        for layer in model.modules():  # a block that starts as the identity passes nothing to its inside
            is_norm = isinstance(layer, torch.nn.BatchNorm2d | torch.nn.LayerNorm)
            if is_norm and layer.weight is not None and not layer.weight.any():
                layer.weight.detach().fill_(0.1)
        output = model(images(2))
        assert output.shape == (2, CLASSES, SIZE, SIZE)
        found = gradients(model, (output - images(2)).square().mean())
        assert all(gradient.isfinite().all() for gradient in found)
        moved = [bool(gradient.any()) for gradient in found if gradient.ndim > 1]
        assert sum(moved) > 0.9 * len(moved)  # the rest: dropped paths, and gates whose ReLU is shut

    def test_a_last_batch_of_one_image_trains_and_repeats_to_the_bit(self, network):
        model, passes = network.model.train(), []
        for _ in range(2):
            torch.manual_seed(1)
            output = model(images(1))
            passes.append([output, *gradients(model, output.square().mean())])
        assert output.shape == (1, CLASSES, SIZE, SIZE) and output.isfinite().all()
        assert all(map(torch.equal, *passes))

    def test_bfloat16_stays_close_to_float32(self, network):
        model, outputs = network.model.train(), []
        for enabled in (False, True):
            torch.manual_seed(1)
            with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=enabled):
                outputs.append(model(images(1)).float())
        assert 0 < (outputs[1] - outputs[0]).norm() / outputs[0].norm() < 0.5

    @pytest.mark.slow  # most CPUs emulate bfloat16
    def test_bfloat16_gives_finite_gradients(self, network):
        with torch.autocast("cpu", torch.bfloat16):
            output = network.model.train()(images(2))
        assert all(each.isfinite().all() for each in gradients(network.model, output.float().square().mean()))

    def test_save_and_load(self, network, tmp_path):
        pictures = torch.randint(256, (1, SIZE, SIZE, 3), dtype=torch.uint8)
        expected = network.eval().probabilities(pictures)
        save_network(network, tmp_path, [])
        loaded = load_predictor(tmp_path, "cpu")
        (tmp_path / "weights.safetensors").unlink()
        found = loaded.probabilities(pictures)
        torch.testing.assert_close(found, expected, rtol=0, atol=2e-5)
        use_winograd(alike := deepcopy(network))  # as a loaded one does, which rounds differently
        assert found.isfinite().all() and torch.equal(found, alike.probabilities(pictures))


@pytest.mark.parametrize("name", LOSS_WEIGHTS)
def test_deep_supervision_trains_every_head_and_keeps_the_prediction_first(name):
    model = without_weights(f"ugi/{name}", SIZE, CLASSES, deep_supervision=True).to_empty(device="cpu").eval()
    for tensor in (*model.parameters(), *model.buffers()):
        tensor.detach().fill_(0)
    for parameter in model.parameters():  # with silent layers, each head gives its own bias
        if parameter.shape == (CLASSES,):
            parameter.detach().uniform_()
    weights, maps = zip(*model.outputs(images(1)), strict=True)
    assert list(weights) == pytest.approx(LOSS_WEIGHTS[name])
    assert {each.shape for each in maps} == {(1, CLASSES, SIZE, SIZE)}
    assert torch.equal(maps[0], model(images(1))) and not torch.equal(maps[0], maps[1])
    assert gradients(model, sum(each.mean() for each in maps))


@pytest.mark.slow
@pytest.mark.parametrize("size", [96, 352])
@pytest.mark.parametrize("key", COUNTS)
def test_other_sizes_train_without_reading_a_value(key, size):
    """On `meta`, whatever would make the host wait for a GPU, and so break a CUDA graph, raises."""
    model = without_weights(key, size, CLASSES)
    output = model(torch.empty(2, 3, size, size, device="meta"))
    assert output.shape == (2, CLASSES, size, size) and gradients(model, output.sum())


@pytest.mark.slow
@pytest.mark.parametrize("name", UGI_MODELS)
def test_the_compiler_sees_one_graph(name):
    torch.compiler.reset()
    model = without_weights(f"ugi/{name}", SIZE, CLASSES, deep_supervision=True)
    outputs = torch.compile(model.outputs, backend="eager", fullgraph=True)(images(2).to("meta"))
    assert outputs[0][1].shape == (2, CLASSES, SIZE, SIZE)
