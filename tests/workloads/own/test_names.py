import os
import subprocess
import sys

import pytest

from orchestrator.contract import BadInput
from workloads.architectures import UGI_MODELS, architecture
from workloads.own.smp_names import SMP_DECODERS, timm_models


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "nets").mkdir()
    source = (
        "import torch\r\nraise SystemExit('imported')\r\ndef build(classes, size): ...\r\nalias = build\r\n"
    )
    for name in ("my_net.py", "nets/__init__.py", "nets/deep.py"):
        (tmp_path / name).write_text(source, encoding="utf-8-sig")
    (tmp_path / "broken.py").write_text("def build(:\n")
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        (" SegFormer", "segformer"),
        ("my_net:build", "my_net:build"),
        ("./my_net.py: alias", "my_net:alias"),
        ("nets/deep.py:build", "nets.deep:build"),
        ("SMP:Unet/ResNet34", "smp:unet/resnet34"),
        ("smp:unet++/tu-resnet34.tv_in1k", "smp:unetplusplus/resnet34.tv_in1k"),
        ("smp:DeepLabV3+/resnet34", "smp:deeplabv3plus/resnet34"),
    ],
)
def test_names_as_people_type_them(folder, typed, name):
    assert architecture(typed).name == name == architecture(name).name


@pytest.mark.parametrize(
    ("typed", "complaint"),
    [
        ("segfomer", "Did you mean 'segformer'"),
        ("my_net:biuld", "Did you mean 'build'"),
        ("mynet:build", "no mynet.py beside the sweep file"),
        ("my_net.inner:build", "no my_net/inner.py"),
        ("my-net:build", "not of the form my_file:function"),
        ("__main__:build", "a file of its own"),
        ("my_net:", "not of the form"),
        ("broken:build", "broken.py, line 1"),
        ("smp:unet", "names no encoder"),
        ("smp:unnet/resnet34", "Did you mean 'unet'"),
        ("smp:unet/resnet43", "no encoder 'resnet43'. Nearest: .*resnet34"),
        ("smp:unet/resnet34.imagenet", "unknown tag of resnet34.*a1_in1k"),
    ],
)
def test_a_wrong_name_says_what_is_wrong(folder, typed, complaint):
    with pytest.raises(BadInput, match=complaint):
        architecture(typed)


@pytest.mark.parametrize(
    ("encoder", "checkpoint"),
    [
        ("resnet50", "resnet50.a1_in1k"),
        ("convnext_tiny", "convnext_tiny.fb_in1k"),
        ("vit_base_patch16_224", "vit_base_patch16_224.augreg_in1k"),
        ("convnext_tiny.in12k_ft_in1k", "convnext_tiny.in12k_ft_in1k"),
    ],
)
def test_an_encoder_without_a_tag_starts_from_imagenet_1k_as_the_baselines_do(encoder, checkpoint):
    assert architecture(f"smp:unet/{encoder}").pretrained[0].repo == f"timm/{checkpoint}"


def test_what_is_read_from_source_is_what_the_libraries_have():
    import timm

    smp = pytest.importorskip("segmentation_models_pytorch")
    assert set(SMP_DECODERS) == set(smp.MODEL_ARCHITECTURES_MAPPING)
    assert set(timm_models()) == set(timm.list_models())
    tagged = {f"{model}.{tag}" for model, tags in timm_models().items() for tag in tags}
    assert {name for name in timm.list_pretrained() if timm_models()[name.partition(".")[0]]} <= tagged


def test_names_are_checked_without_torch(folder):
    names = [*UGI_MODELS, "smp:unet/resnet34", "nets.deep:build"]
    script = f"""
import sys
from workloads.architectures import architecture
for name in {names}: architecture(name)
print(sorted({{"torch", "numpy", "timm"}} & set(sys.modules)))
"""
    assert (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": str(folder)}, text=True
        ).strip()
        == "[]"
    )
