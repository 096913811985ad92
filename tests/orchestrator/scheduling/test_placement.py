from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.simulation import GB, machine
from orchestrator.scheduling.placement import LOOK_AHEAD
from orchestrator.scheduling.scheduler import MOST_GPUS_ASKED
from tests.orchestrator.scheduling.worlds import (
    attempts_at,
    cells,
    company,
    endings,
    fates,
    known,
    most_at_once,
    world,
)


@pytest.mark.parametrize("gain", [1, 2, 4])
def test_a_gpu_gets_as_many_cells_as_raise_its_throughput(gain):
    done = world(cells(40, gain=gain), machine("a", [24])).run()
    assert done.now == pytest.approx(40 * 600 / gain, rel=0.03)
    assert len(company(done, done.attempts[-1])) == gain


def test_the_first_cell_of_a_workload_is_measured_alone_and_the_next_run_need_not_wait():
    first = world(cells(20, gain=4), machine("a", [24]))
    assert len(first.run(until=1).attempts) == 1
    again = world(cells(20, gain=4), machine("a", [24]), measured=first.run().scheduler.measured)
    assert len(again.scheduler.place(0)) == 4


@pytest.mark.parametrize(
    ("limit", "cell", "expected"),
    [
        ({}, {"gpu": 6}, 3),
        ({}, {"given_gpu_memory": 10 * GB}, 2),
        ({"memory": 12}, {"host": 5}, 2),
        ({"memory": 12}, {"given_host_memory": 4 * GB}, 3),
        ({"cores": 3}, {}, 3),
        ({"cores": 8}, {"cores": 3}, 2),
    ],
)
def test_memory_and_cores_limit_the_crowd(limit, cell, expected):
    done = world(cells(12, gain=16, **cell), machine("a", [24], **limit)).run()
    assert (most_at_once(done), endings(done)) == (expected, {"done"})


def test_other_peoples_memory_is_left_to_them():
    (gpu,) = machine("a", [24])
    gpu.foreign_memory = 12 * GB
    done = world(cells(8, gain=16, gpu=4), [gpu]).run()
    assert (most_at_once(done), endings(done)) == (2, {"done"})


@pytest.mark.parametrize("stated", [True, False])
def test_a_large_cell_waits_for_other_people_without_idling_the_gpu(stated):
    large, small = cells(1, "large", seconds=5000, gpu=20, given_gpu_memory=stated * 20 * GB), cells(3)
    (gpu,) = machine("a", [24])
    gpu.foreign_memory = 10 * GB
    simulation = world(large | small, [gpu], measured=known(large | small)).run(until=1e6)
    assert fates(simulation) == [None, "done", "done", "done"]
    gpu.foreign_memory = 0
    assert endings(simulation.run()) == {"done"}


def test_on_mixed_gpus_large_cells_skip_the_small_one_and_small_cells_use_it():
    large, small = cells(LOOK_AHEAD + 20, "large", gpu=30), cells(5, "small", seconds=60)
    done = world(large | small, machine("a", [8, 80]), measured=known(large | small, "80 GB")).run()
    assert endings(done) == {"done"}
    first = next(attempt.running for attempt in done.attempts if attempt.running.work in small)
    assert (first.started, first.device.memory) == (0, 8 * GB)


def test_an_unmeasured_cell_goes_to_the_gpu_with_most_room():
    assert world(cells(1), machine("a", [8, 80, 24])).scheduler.place(0)[0].device.memory == 80 * GB


def test_cells_spread_over_gpus_before_they_share_one():
    truths = cells(4, gain=2)
    started = world(truths, machine("a", [24] * 4), measured=known(truths)).scheduler.place(0)
    assert len({running.device for running in started}) == 4


def test_every_gpu_gets_a_cell_however_few_the_cores():
    assert len(world(cells(9), machine("a", [24] * 4, cores=2)).scheduler.place(0)) == 4


@pytest.mark.parametrize(
    ("cell", "expected"), [({}, 8), ({"cores": 3}, 2), ({"cores": 99}, 1), ({"given_host_memory": 5 * GB}, 3)]
)
def test_a_machine_without_a_gpu_is_filled_by_cores_and_memory(cell, expected):
    done = world(cells(16, on_gpu=False, **cell), machine("a", cores=8, memory=16)).run()
    assert (most_at_once(done), endings(done)) == (expected, {"done"})


def test_the_longest_start_first_and_earlier_failures_last():
    truths = (
        cells(1, "failed", seconds=900, failed_before=True) | cells(1, "short", seconds=60) | cells(1, "long")
    )
    done = world(truths, machine("a", [24])).run()
    assert [attempt.running.work.cell.model for attempt in done.attempts] == ["long", "short", "failed"]


def test_a_model_that_is_slower_than_its_guess_is_found_out_early():
    slow = {work: replace(truth, seconds=3000) for work, truth in cells(2, "slow", seconds=10).items()}
    done = world(cells(20, seconds=300) | slow, machine("a", [24] * 4)).run()
    assert done.now <= 3300


def test_search_trials_start_in_the_order_of_their_draws():
    truths = {}
    for number, seconds in enumerate([10, 500, 90]):
        truths |= cells(1, f"m{number}", seconds=seconds, fields={"kind": "search"})
    assert [attempt.running.work for attempt in world(truths, machine("a", [24])).run().attempts] == list(
        truths
    )


@pytest.mark.parametrize(
    "large",
    [{"exclusive": True}, {"gpu": 20}, {"host": 28}, {"cores": 8}, {"host": 28, "on_gpu": False}],
    ids=str,
)
def test_small_cells_do_not_starve_a_large_one(large):
    small = {}
    for seconds in range(100, 200):
        small |= cells(1, seconds=seconds, gain=4, gpu=3, host=3)
    (upstream,) = before = cells(1, "before", seconds=250, gain=4, gpu=3, host=3)
    (work,) = big = cells(1, "big", seconds=5000, fields={"upstream": upstream.cell.id}, **large)
    gpus = machine("a", [24, 24], cores=8, memory=32)
    cpu = replace(machine("a")[0], host=gpus[0].host)
    truths = before | big | small
    done = world(truths, [*gpus, cpu], measured=known(truths)).run()
    assert attempts_at(done, work)[0].running.started <= attempts_at(done, upstream)[0].ended + 200


sorts = st.fixed_dictionaries(
    {
        "number": st.integers(1, 5),
        "seconds": st.integers(1, 900),
        "gain": st.sampled_from([1, 2, 8]),
        "gpu": st.sampled_from([1, 5, 11, 30, 99]),
        "host": st.sampled_from([1, 6, 20, 99]),
        "cores": st.sampled_from([1, 1, 3, 9]),
        "exclusive": st.booleans(),
        "on_gpu": st.booleans(),
    }
)
machines = st.tuples(
    st.lists(st.sampled_from([8, 24, 80]), min_size=1, max_size=3),
    st.sampled_from([2, 8]),
    st.sampled_from([16, 64]),
)


@given(st.lists(sorts, min_size=1, max_size=5), st.lists(machines, min_size=1, max_size=3), st.integers(0, 3))
def test_on_any_cluster_what_can_fit_is_done_once_and_the_rest_fails(sorts, machines, foreign):
    truths, devices = {}, []
    for number, sort in enumerate(sorts):
        truths |= cells(model=f"m{number}", **sort)
    for number, shape in enumerate(machines):
        gpus = machine(f"h{number}", *shape)
        gpus[0].foreign_memory = foreign * GB
        devices += [*gpus, replace(machine(f"h{number}")[0], host=gpus[0].host)]
    done = world(truths, devices).run()
    for (work, truth), fate in zip(truths.items(), fates(done), strict=True):
        can_fit = any(
            device.is_gpu == work.on_gpu
            and truth.host_memory <= device.host.memory
            and (not work.on_gpu or truth.gpu_memory <= device.memory - device.foreign_memory)
            for device in devices
        )
        assert fate == ("done" if can_fit else "failed")
        assert [attempt.ending for attempt in attempts_at(done, work)].count("done") == can_fit
    for attempt in done.attempts:
        device = attempt.running.device
        sharing = [other.running.work for other in company(done, attempt) if other.running.device is device]
        if len(sharing) > 1:
            assert sum(work.cores for work in sharing) <= device.host.cores
            assert not any(
                work.exclusive and not work.more_gpu_memory + work.least_gpu_memory for work in sharing
            )


def test_gpus_are_asked_for_only_as_they_would_be_filled():
    truths = cells(20, gain=4)
    assert world(truths, []).scheduler.gpus_wanted(0) == 20
    assert world(cells(20), [], measured=known(truths)).scheduler.gpus_wanted(0) == 5
    assert world(cells(999), []).scheduler.gpus_wanted(0) == MOST_GPUS_ASKED
    assert world(cells(3, on_gpu=False), []).scheduler.gpus_wanted(2) == 0
    simulation = world(truths, machine("a", [24]), measured=known(truths))
    simulation.run(until=1)
    assert [simulation.scheduler.gpus_wanted(present) for present in (1, 8, 99)] == [5, 8, 17]
    assert simulation.run().scheduler.gpus_wanted(8) == 0


def test_one_more_gpu_is_asked_for_when_a_cell_fits_on_none():
    scheduler = world(cells(1, given_gpu_memory=40 * GB), machine("a", [24, 24])).scheduler
    assert (scheduler.place(0), scheduler.gpus_wanted(2)) == ([], 3)


def test_the_time_to_go_is_unknown_until_measured_and_then_close():
    simulation = world(cells(40, gain=2), machine("a", [24, 24]))
    assert simulation.scheduler.seconds_to_go() is None
    expected = simulation.run(until=100).now + simulation.scheduler.seconds_to_go()
    assert simulation.run().now == pytest.approx(expected, rel=0.1)
