"""The published ImageNet-1K checkpoints that the built-in encoders start from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Checkpoint:
    """One file of weights, in a Hugging Face repository or at a URL."""

    name: str
    licence: str
    repo: str = ""
    file: str = "model.safetensors"
    url: str = ""
    aliases: tuple[str, ...] = ()  # other names it may have in a user's folder

    @property
    def source(self) -> str:
        return self.url or f"https://huggingface.co/{self.repo}"


def from_timm(name: str, licence: str, *aliases: str) -> Checkpoint:
    return Checkpoint(name, licence, repo=f"timm/{name}", aliases=aliases)


DENSENET121 = from_timm("densenet121.tv_in1k", "Apache-2.0", "densenet121")
RESNET50 = from_timm("resnet50.a1_in1k", "Apache-2.0", "resnet50")
CONVNEXT_TINY = from_timm("convnext_tiny.fb_in1k", "Apache-2.0", "convnext_tiny")
RES2NET50 = from_timm("res2net50d.in1k", "unknown; reportedly CC BY-NC-SA 4.0", "res2net50d")
SWINV2_TINY = from_timm("swinv2_tiny_window16_256.ms_in1k", "MIT", "swinv2_tiny_window16_256")
VIT_BASE = from_timm("vit_base_patch16_224.augreg_in1k", "Apache-2.0", "vit_base_patch16_224")
PVT_V2_B2 = from_timm("pvt_v2_b2.in1k", "Apache-2.0", "pvt_v2_b2")
MIT_B2 = Checkpoint(
    "mit_b2.imagenet", "NVIDIA: non-commercial use only", repo="smp-hub/mit_b2.imagenet", aliases=("mit_b2",)
)
VMAMBA_TINY = Checkpoint(
    "vssmtiny_dp01_ckpt_epoch_292",
    "not checked; VMamba's repository is MIT",
    file="vssmtiny_dp01_ckpt_epoch_292.pth",
    url="https://github.com/MzeroMiko/VMamba/releases/download/%23v0cls/vssmtiny_dp01_ckpt_epoch_292.pth",
    aliases=("vmamba_tiny_e292",),
)
