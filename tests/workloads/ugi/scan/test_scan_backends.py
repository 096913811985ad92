"""The choice among back ends, with stand-ins for the CUDA kernels."""

from types import SimpleNamespace

import pytest
import torch

from orchestrator.contract import BadInput
from workloads.ugi.scan import backends, portable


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
