"""The policy at the size of real sweeps."""

import sys

import pytest

from benchmarks.replay import replay
from benchmarks.simulation import machine
from tests.orchestrator.scheduling.worlds import cells, fates, world

slow = pytest.mark.slow


@pytest.mark.parametrize("spot", [False, pytest.param(True, marks=slow)])
@pytest.mark.parametrize("gpus", [1, 8, pytest.param(64, marks=slow)])
def test_the_papers_grid_ends_within_five_percent_of_the_lower_bound(gpus, spot):
    hours, bound = replay(gpus, spot=spot)
    assert bound <= hours <= 1.05 * bound


def test_first_in_first_out_does_not():
    hours, bound = replay(8, fifo=True)
    assert hours > 1.05 * bound


def calls_per_cell(number, kinds, error):
    """Counted, since a clock would also measure whatever else the machine is doing."""
    truths = {}
    for kind in range(kinds):
        truths |= cells(number // kinds, f"m{kind}", seconds=4, gain=4)
    simulation, calls = world(truths, machine("a", [24] * 2), error=lambda work, device: error), 0

    def count(*_):
        nonlocal calls
        calls += 1

    before = sys.gettrace()
    sys.settrace(count)
    try:
        simulation.run()
    finally:
        sys.settrace(before)
    assert None not in fates(simulation)
    return calls / number


@pytest.mark.parametrize("sizes", [(500, 2000), pytest.param((1000, 10_000), marks=slow)])
@pytest.mark.parametrize(("cells_per_kind", "error"), [(None, None), (1, None), (10, "broken")])
def test_the_cost_per_cell_is_flat(sizes, cells_per_kind, error):
    small, large = (calls_per_cell(n, n // (cells_per_kind or n), error) for n in sizes)
    print(f"Calls per cell: {small:.0f} and {large:.0f}")
    assert large <= 1.3 * small
