import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.workloads.ugi.scan.recurrence import assert_matches_recurrence, run_backend
from workloads.ugi.scan import operands
from workloads.ugi.scan.operands import random_operands

numba_scan = pytest.importorskip("workloads.ugi.scan.numba_scan")
CPU = torch.device("cpu")


@given(*(st.integers(1, most) for most in (4, 3, 7, 7)), st.sampled_from([5, 63, 64, 65, 130]))
def test_matches_the_recurrence_at_any_shape(directions, batch, height, width, channels):
    x, grad = random_operands(directions, batch, height * width, channels, torch.float32, CPU)
    assert_matches_recurrence(run_backend(numba_scan, x, height, grad), x, height, grad, 1e-5)


@pytest.mark.parametrize("states", [1, 17, 40])
def test_takes_any_number_of_states(states, monkeypatch):
    monkeypatch.setattr(operands, "STATES", states)
    x, grad = random_operands(4, 2, 35, 70, torch.float32, CPU)
    assert_matches_recurrence(run_backend(numba_scan, x, 5, grad), x, 5, grad, 1e-5)


@pytest.mark.parametrize("bias", [-25.0, -12.0, 30.0, 200.0])
def test_tiny_and_huge_steps_keep_their_precision(bias):
    x, grad = random_operands(1, 1, 40, 8, torch.float32, CPU)
    x = x._replace(bias=torch.full_like(x.bias, bias), D=torch.zeros_like(x.D), A=x.A / max(bias, 1))
    assert_matches_recurrence(run_backend(numba_scan, x, 1, grad), x, 1, grad, 1e-5)


@pytest.mark.parametrize("name", ["u", "delta", "A", "B", "C", "bias"])
def test_a_value_that_is_not_a_number_shows_in_the_output(name):
    x, _ = random_operands(1, 1, 20, 8, torch.float32, CPU)
    getattr(x, name)[..., 0] = torch.nan
    assert numba_scan.forward(x, 1)[0][..., 0].isnan().all()


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    x, grad = random_operands(4, 5, 35, 70, torch.float32, CPU)
    results = []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        results.append(run_backend(numba_scan, x, 5, grad))
    assert all(map(torch.equal, *results))
