"""The choice among back ends, with stand-ins for the CUDA kernels."""

import importlib.util
import sys
from types import SimpleNamespace

import pytest
import torch

from orchestrator.contract import BadInput
from tests.workloads.ugi.scan.recurrence import assert_matches_recurrence, recurrence, run_backend
from workloads.ugi.scan import backends, portable
from workloads.ugi.scan.operands import random_operands


def with_backward(change):
    return SimpleNamespace(
        forward=portable.forward, backward=lambda *given: change(portable.backward(*given))
    )


def out_of_memory(gradients):
    raise torch.OutOfMemoryError


SLIGHTLY_WRONG = with_backward(lambda d: d._replace(C=1.001 * d.C))
NOT_A_NUMBER = with_backward(lambda d: d._replace(bias=d.bias * torch.nan))


@pytest.fixture
def choose(monkeypatch):
    def choose(triton, mamba_ssm, setting=""):
        def load(name):
            if backend := {"triton": triton, "mamba-ssm": mamba_ssm, "portable": portable}[name]:
                return backend
            raise ModuleNotFoundError(name)

        monkeypatch.setattr(backends, "load", load)
        monkeypatch.setitem(backends.KERNELS, "cpu", backends.KERNELS["cuda"])
        monkeypatch.setenv(backends.SETTING, setting)
        return backends._choose.__wrapped__(torch.device("cpu"), torch.float32)

    return choose


def test_takes_a_kernel_that_matches_and_leaves_the_generator_alone(choose):
    before = torch.get_rng_state()
    assert choose(portable, portable) == "triton"
    assert torch.equal(torch.get_rng_state(), before)


def test_passes_over_kernels_that_are_wrong_or_missing_and_says_why(choose, caplog):
    assert choose(SLIGHTLY_WRONG, portable) == "mamba-ssm"
    assert choose(NOT_A_NUMBER, None) == "portable"
    assert "gradient of C is off by 1.0e-03" in caplog.text
    assert "gradient of bias is off by nan" in caplog.text


def test_a_full_device_does_not_condemn_a_kernel(choose):
    with pytest.raises(torch.OutOfMemoryError):
        choose(with_backward(out_of_memory), None)


def test_a_back_end_that_was_asked_for_is_never_replaced(choose):
    assert choose(portable, portable, "portable") == "portable"
    with pytest.raises(BadInput, match="asks for triton"):
        choose(SLIGHTLY_WRONG, portable, "triton")
    with pytest.raises(BadInput, match="mamba-ssm"):
        choose(portable, portable, "mamba_ssm")


def test_asking_for_a_kernel_of_another_device_leaves_this_one_its_own(choose):
    assert choose(portable, portable, "numba") == "triton"


def grouped_scan(u, delta, A, B, C, D, bias):
    """One direction over sequences (b, d, L) whose groups of channels share B and C (b, G, N, L)."""
    groups = B.shape[1]
    parts = [
        tensor.chunk(groups, axis)
        for tensor, axis in zip((u, delta, A, B, C, D, bias), (1, 1, 0, 1, 1, 0, 0), strict=True)
    ]
    outputs = [
        recurrence(
            u.mT, delta.mT[None], A.T[None], B[None, :, 0].mT, C[None, :, 0].mT, D[None], bias[None]
        ).mT
        for u, delta, A, B, C, D, bias in zip(*parts, strict=True)
    ]
    return torch.cat(outputs, 1)


def test_the_mamba_ssm_back_end_lays_its_tensors_out_as_that_kernel_documents(monkeypatch):
    def fwd(u, delta, A, B, C, D, gate, bias, softplus):
        assert softplus and all(tensor.stride(-1) == 1 for tensor in (u, delta, B, C))
        return grouped_scan(u, delta, A, B, C, D, bias), None

    def bwd(u, delta, A, B, C, D, gate, bias, grad, states, out, d_gate, softplus, recompute):
        return torch.func.vjp(grouped_scan, u, delta, A, B, C, D, bias)[1](grad)

    monkeypatch.setitem(sys.modules, "selective_scan_cuda", SimpleNamespace(fwd=fwd, bwd=bwd))
    spec = importlib.util.find_spec("workloads.ugi.scan.mamba_ssm_scan")
    backend = importlib.util.module_from_spec(spec)  # a copy, so that no other test meets the stand-in
    spec.loader.exec_module(backend)
    x, grad = random_operands(4, 2, 15, 3, torch.float32, torch.device("cpu"))
    assert_matches_recurrence(run_backend(backend, x, 3, grad), x, 3, grad, 1e-5)
