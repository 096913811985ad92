import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.execution.state import dump, resume, snapshot

leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
nested = st.recursive(
    leaves | st.sets(st.integers()),
    lambda inner: (
        st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=10,
)


def round_trip(state):
    return resume(dump(snapshot(state)), "cpu")


@given(nested)
def test_plain_data_comes_back_equal(value):
    assert round_trip({"value": value, "empty": b""}) == {"value": value, "empty": b""}


@pytest.mark.parametrize(
    "value",
    [np.arange(6, dtype=np.uint16).reshape(2, 3).T, np.float32(1.5), np.float64(2), np.array(["a", "bc"])],
)
def test_numpy_values_keep_their_types(value):
    back = round_trip({"value": value})["value"]
    assert (type(back), back.dtype) == (type(value), value.dtype)
    assert np.array_equal(back, value)


def test_the_state_is_copied_at_once():
    weights, history = torch.zeros(2), [1]
    taken = snapshot({"weights": weights, "history": history})
    weights += 1
    history.append(2)
    back = resume(dump(taken), "cpu")
    assert (back["weights"].tolist(), back["history"]) == ([0, 0], [1])


def test_torchs_own_state_dicts_and_numpys_generators_load_again():
    def parts():
        model = torch.nn.BatchNorm1d(2)
        optimiser = torch.optim.Adam(model.parameters())
        return model, optimiser, torch.optim.lr_scheduler.MultiStepLR(optimiser, [1, 1])

    generator = np.random.default_rng(3)
    back = round_trip(
        {"parts": [part.state_dict() for part in parts()], "numpy": generator.bit_generator.state}
    )
    _, optimiser, schedule = fresh = parts()
    for part, state in zip(fresh, back["parts"], strict=True):
        part.load_state_dict(state)
    optimiser.step()
    schedule.step()
    assert schedule.get_last_lr() == [pytest.approx(1e-5)]
    assert back["numpy"] == generator.bit_generator.state
