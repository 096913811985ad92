from importlib.util import find_spec

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.workloads.ugi.scan.recurrence import (
    MODEL_SHAPES,
    assert_matches_recurrence,
    run_backend,
    strongly_decaying,
    with_gradients,
)
from workloads.ugi.scan import backend_in_use, portable, selective_scan
from workloads.ugi.scan.operands import random_operands

CPU = torch.device("cpu")


def test_a_worked_example():
    one = torch.ones(1, 1, 3, 1)
    u = torch.tensor([1.0, 2.0, 3.0]).view(1, 3, 1)
    y = selective_scan(u, 0 * one, -torch.ones(1, 1, 1), one, one, torch.ones(1, 1), torch.zeros(1, 1))
    assert y.flatten().tolist() == pytest.approx([1.6931, 3.7329, 5.9459], abs=1e-4)
    assert backend_in_use() == ("numba" if find_spec("numba") else "portable")


@pytest.mark.parametrize("strong", [False, True])
@pytest.mark.parametrize(("directions", "height", "width"), [shape[:3] for shape in MODEL_SHAPES])
def test_matches_the_recurrence_at_the_models_lengths(directions, height, width, strong):
    x, grad = random_operands(directions, 1, height * width, 3, torch.float32, CPU)
    x = strongly_decaying(x) if strong else x
    assert_matches_recurrence(with_gradients(selective_scan, x, height, grad), x, height, grad, 1e-5)
    assert_matches_recurrence(run_backend(portable, x, height, grad), x, height, grad, 1e-5)


@given(*(st.integers(1, most) for most in (4, 3, 7, 7, 5)))
def test_matches_the_recurrence_at_any_shape(directions, batch, height, width, channels):
    x, grad = random_operands(directions, batch, height * width, channels, torch.float64, CPU)
    assert_matches_recurrence(with_gradients(selective_scan, x, height, grad), x, height, grad, 1e-9)


def test_a_batch_may_be_cut_unevenly(monkeypatch):
    x, grad = random_operands(4, 5, 35, 3, torch.float32, CPU)
    monkeypatch.setattr(portable, "CPU_STATE_SIZE", 2 * x.A[0].numel())
    assert_matches_recurrence(run_backend(portable, x, 5, grad), x, 5, grad, 1e-5)


def test_the_state_stays_float32_under_autocast():
    x, grad = random_operands(4, 2, 196, 4, torch.bfloat16, CPU)
    plain = with_gradients(selective_scan, x, 14, grad)
    with torch.autocast("cpu", torch.bfloat16):
        assert all(map(torch.equal, with_gradients(selective_scan, x, 14, grad), plain))
    assert_matches_recurrence(plain, x, 14, grad, 2**-8)  # one rounding of the result


def test_is_a_well_formed_operator_that_compiles_whole():
    x, grad = random_operands(4, 2, 20, 3, torch.float32, CPU)
    leaves = [operand.detach().requires_grad_() for operand in x]
    torch.library.opcheck(torch.ops.foldsweep.selective_scan, (*leaves, 4))
    compiled = torch.compile(selective_scan, fullgraph=True, backend="aot_eager")
    assert all(
        map(torch.equal, with_gradients(compiled, x, 4, grad), with_gradients(selective_scan, x, 4, grad))
    )


@pytest.mark.parametrize("name", ["delta", "B", "C", "D", "bias"])
def test_names_an_operand_of_the_wrong_shape(name):
    x, _ = random_operands(4, 2, 20, 3, torch.float32, CPU)
    with pytest.raises(ValueError, match=f"scan's {name} has shape"):
        selective_scan(*x._replace(**{name: getattr(x, name)[..., :2]}), 4)


def test_refuses_a_height_that_does_not_divide_the_length():
    with pytest.raises(ValueError, match="20 tokens as 3 rows"):
        selective_scan(*random_operands(4, 2, 20, 3, torch.float32, CPU)[0], 3)
