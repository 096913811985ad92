"""The generators by name. Imports nothing heavy."""

from __future__ import annotations

from typing import NamedTuple


class Listing(NamedTuple):
    family: str
    gflops: float  # of one forward pass at 256 px, a multiply-add counted as one
    parameters: int


DENSE = "dense121gan"
GENERATORS = {
    DENSE: Listing("GAN", 9.23, 23_612_739),
    "unet": Listing("GAN", 6.04, 41_834_499),
    "resnet": Listing("GAN", 49.71, 11_388_675),
}
DISCRIMINATOR = Listing("GAN", 3.20, 2_769_601)
