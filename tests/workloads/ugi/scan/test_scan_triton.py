"""What can be learnt of the Triton kernels without a GPU."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from torch.torch_version import TorchVersion as Version

triton = pytest.importorskip("triton")


@pytest.mark.skipif(
    Version(triton.__version__) < "3.7" and Version(np.__version__) >= "2.4",
    reason="this Triton's interpreter cannot run a loop with this NumPy",
)
@pytest.mark.parametrize(
    "case",  # directions, batch, channels, states, chunks per segment, strong decay
    [
        (4, 1, 2, 1, 2, 0),
        (1, 1, 2, 2, 3, 1),
        pytest.param((1, 2, 33, 2, 1, 0), marks=pytest.mark.slow),
        pytest.param((1, 1, 2, 16, 1, 1), marks=pytest.mark.slow),
    ],
)
def test_three_ragged_chunks_match_the_recurrence_in_the_interpreter(case):
    subprocess.run(
        [sys.executable, "-m", "tests.workloads.ugi.scan.interpreted", *map(str, case)],
        env=os.environ | {"TRITON_INTERPRET": "1"},
        cwd=Path(__file__).parents[4],
        check=True,
    )


@pytest.mark.parametrize(
    "capability", [86, *(pytest.param(c, marks=pytest.mark.slow) for c in (75, 90, 120))]
)
@pytest.mark.parametrize("name", ["summarise", "forward", "backward"])
def test_compiles_with_each_channel_in_one_thread(name, capability):
    """In any other layout the kernels are still right, but several times slower."""
    from triton.backends.compiler import GPUTarget

    from workloads.ugi.scan import triton_kernels, triton_scan

    kernel = getattr(triton_kernels, name)
    constants = {
        p.name: {"N": 16, "BACKWARD": False, **triton_scan.ONE_WARP}[p.name]
        for p in kernel.params
        if p.is_constexpr
    }
    signature = {p.name: "i32" if p.do_not_specialize else "*fp32" for p in kernel.params}
    source = triton.compiler.ASTSource(kernel, signature | dict.fromkeys(constants, "constexpr"), constants)
    compiled = triton.compile(source, target=GPUTarget("cuda", capability, 32), options={"num_warps": 1})
    assert compiled.asm["ptx"].count("shfl.sync") <= 64
