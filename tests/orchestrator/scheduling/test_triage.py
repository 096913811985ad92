import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.simulation import GB, machine
from orchestrator.execution.job import Ended, Usage
from orchestrator.scheduling.needs import Need
from orchestrator.scheduling.retries import MOST_INTERRUPTIONS
from orchestrator.scheduling.triage import ALIKE, ALIKE_VARIANTS
from tests.orchestrator.scheduling.worlds import attempts_at, cells, fates, known, notices, world


def always(work, device):
    return f"ValueError: item {work.cell.id} at {hex(id(work))}"


def climb(scheduler, work, ending):
    """Run `work` out of memory beside whatever else is running, and place it again."""
    device = scheduler.running[work.cell.id].device
    (verdict,) = scheduler.settle(Ended(work.cell.id, ending, "no room", shared=len(device.running) > 1), 1)
    assert verdict.what == "again"
    scheduler.place(1)


def finish_others(scheduler):
    for key in list(scheduler.running):
        scheduler.settle(Ended(key, "done"), 1)
    scheduler.place(1)


def test_out_of_gpu_memory_gets_twice_the_room_a_whole_gpu_a_larger_one_and_then_fails():
    truths = cells(1, "greedy", seconds=900, gain=4, gpu=4) | cells(1, gain=4)
    (small,) = machine("a", [24])
    simulation = world(truths, [small], measured=known(truths), retries=0)
    scheduler, work = simulation.scheduler, next(iter(truths))
    scheduler.place(0)
    climb(scheduler, work, "gpu_memory")
    assert len(small.running) == 2
    assert Need.of(work, scheduler.measured).on_gpu(small) == pytest.approx(2 * 1.1 * 4 * GB)
    climb(scheduler, work, "gpu_memory")
    assert work.cell.id not in scheduler.running
    finish_others(scheduler)
    assert small.works == [work]
    climb(scheduler, work, "gpu_memory")
    assert scheduler.oversized(True) == [work]
    simulation.add(machine("b", [24, 80]))
    assert scheduler.place(1)[0].device.memory == 80 * GB
    climb(scheduler, work, "gpu_memory")
    (verdict,) = scheduler.refuse(*scheduler.oversized(True))
    assert (verdict.what, verdict.message) == (
        "failed",
        "failed: out of memory with the whole 80 GB GPU. Add a larger GPU and run again",
    )


def test_out_of_host_memory_gets_twice_the_room_a_whole_machine_a_larger_one_and_then_fails():
    truths = cells(1, "greedy", seconds=900, host=2, on_gpu=False) | cells(1, on_gpu=False)
    (small,) = machine("a", memory=16)
    simulation = world(truths, [small], measured=known(truths, "cpu"), retries=0)
    scheduler, work = simulation.scheduler, next(iter(truths))
    scheduler.place(0)
    climb(scheduler, work, "host_memory")
    assert len(small.running) == 2
    assert Need.of(work, scheduler.measured).on_host(small.host) == pytest.approx(2 * 1.1 * 2 * GB)
    climb(scheduler, work, "host_memory")
    assert work.cell.id not in scheduler.running
    finish_others(scheduler)
    climb(scheduler, work, "host_memory")
    assert scheduler.oversized(False) == [work]
    simulation.add(machine("b", memory=64))
    assert scheduler.place(1)[0].device.host.name == "b"
    climb(scheduler, work, "host_memory")
    (verdict,) = scheduler.refuse(*scheduler.oversized(False))
    assert "failed: out of memory with a whole machine's 64 GB" in verdict.message


def test_a_neighbour_that_is_starting_up_does_not_make_a_cell_too_large():
    truths = cells(2, gain=4, gpu=8)
    (gpu,) = machine("a", [24])
    scheduler = world(truths, [gpu], measured=known(truths)).scheduler
    work = scheduler.place(0)[0].work
    gpu.foreign_memory = 20 * GB  # the neighbour has taken it, and has yet to say so
    climb(scheduler, work, "gpu_memory")
    assert scheduler.oversized(True) == []


def test_the_failure_names_what_other_programs_hold():
    (gpu,) = machine("a", [24])
    gpu.foreign_memory = 15 * GB
    done = world(cells(1, gpu=12), [gpu]).run()
    assert "24 GB GPU, of which other programs hold 15 GB" in done.verdicts[-1].message


def test_a_gpu_of_unknown_size_has_no_larger_one_to_wait_for():
    truths = cells(2, gain=4)
    scheduler = world(truths, machine("a", [0]), measured=known(truths, "0 GB")).scheduler
    work = scheduler.place(0)[0].work
    climb(scheduler, work, "gpu_memory")
    finish_others(scheduler)
    assert scheduler.settle(Ended(work.cell.id, "gpu_memory"), 2)[0].what == "failed"


def test_a_stated_need_that_no_device_meets_is_refused_without_a_try():
    done = world(
        cells(1, given_gpu_memory=40 * GB) | cells(1, given_host_memory=999 * GB), machine("a", [24])
    ).run()
    assert (fates(done), done.attempts) == (["held", "held"], [])


@pytest.mark.parametrize("ending", ["lost", "stopped", "store"])
def test_interruptions_are_free_up_to_a_bound_that_a_checkpoint_renews(ending):
    scheduler = world(cells(1), machine("a", [24]), retries=0).scheduler

    def interrupt(checkpoints=0):
        (running,) = scheduler.place(0)
        return scheduler.settle(Ended(running.work.cell.id, ending, usage=Usage(checkpoints=checkpoints)), 1)[
            0
        ].what

    assert {interrupt() for _ in range(MOST_INTERRUPTIONS)} == {"again"}
    assert {interrupt(checkpoints=1) for _ in range(3 * MOST_INTERRUPTIONS)} == {"again"}
    assert [interrupt() for _ in range(MOST_INTERRUPTIONS)][-2:] == ["again", "failed"]


def test_a_cell_that_is_killed_again_and_again_in_one_place_tries_another():
    scheduler, places = world(cells(1), machine("a", [24, 24])).scheduler, []
    for _ in range(4):
        (running,) = scheduler.place(0)
        places.append(running.device)
        scheduler.settle(Ended(running.work.cell.id, "lost"), 1)
    assert places[0] is places[2] is not places[3]


@given(st.integers(0, 99))
def test_spot_losses_cost_no_retry(seed):
    done = world(
        cells(6, gain=2), machine("a", [24, 24]), retries=0, hours_between_losses=0.1, seed=seed
    ).run()
    assert set(fates(done)) == {"done"}


@pytest.mark.parametrize("retries", [0, 1, 3])
def test_an_error_costs_a_retry_and_blocks_only_what_needs_the_cell(retries):
    (bad,) = truths = cells(1, "bad")
    truths |= cells(1, fields={"upstream": bad.cell.id}) | cells(1)
    done = world(truths, machine("a", [24]), retries=retries, error=lambda work, _: "E" * (work is bad)).run()
    assert (fates(done), len(attempts_at(done, bad))) == (["failed", "blocked", "done"], retries + 1)


def test_bad_input_is_not_tried_again():
    scheduler = world(cells(1), machine("a", [24]), retries=5).scheduler
    (verdict,) = scheduler.settle(
        Ended(scheduler.place(0)[0].work.cell.id, "bad_input", "BadInput: no mask"), 1
    )
    assert (verdict.what, verdict.message) == ("failed", "failed: no mask")


def test_cells_that_fail_alike_hold_back_their_kind_and_it_is_said_once():
    truths = cells(50, "bad") | cells(3, "good", seconds=60)
    done = world(truths, machine("a", [24]), error=lambda w, d: w.cell.model == "bad" and always(w, d)).run()
    assert fates(done) == ["failed"] * ALIKE + ["held"] * (50 - ALIKE) + ["done"] * 3
    assert len(notices(done)) == 1


def test_it_is_said_once_for_cells_that_become_ready_one_by_one():
    trainings, transfers = cells(12), {}
    for work in trainings:
        transfers |= cells(1, seconds=900, fields={"kind": "transfer", "upstream": work.cell.id})
    done = world(
        trainings | transfers, machine("a", [24] * 2), error=lambda w, d: w in transfers and always(w, d)
    )
    assert fates(done.run())[:12] == ["done"] * 12
    assert "held" in fates(done)
    assert len(notices(done)) == 1


def test_one_bad_dataset_holds_back_no_other():
    truths = cells(9, fields={"eval_dataset": "bad"}) | cells(9, seconds=60, fields={"eval_dataset": "good"})
    done = world(
        truths, machine("a", [24]), error=lambda w, d: w.cell.eval_dataset == "bad" and always(w, d)
    ).run()
    assert fates(done) == ["failed"] * ALIKE + ["held"] * 4 + ["done"] * 9


def test_a_model_that_fails_in_every_variant_is_held_back():
    truths = {}
    for number in range(30):
        truths |= cells(1, fields={"variant": f"lr={number}"})
    assert fates(world(truths, machine("a", [24]), error=always).run()).count("failed") == ALIKE_VARIANTS


def test_nothing_is_held_back_for_unlike_errors_or_after_a_success():
    truths = cells(12)
    unlike = dict(zip(truths, "ghijklmnopqr", strict=True))
    assert set(fates(world(truths, machine("a", [24]), error=lambda work, _: unlike[work]).run())) == {
        "failed"
    }
    first, *_ = truths = cells(12)
    done = world(truths, machine("a", [24]), error=lambda w, d: w is not first and always(w, d)).run()
    assert fates(done) == ["done"] + ["failed"] * 11


def test_cells_that_were_held_back_go_on_when_one_like_them_finishes():
    works = list(truths := cells(12, on_gpu=False))
    done = world(truths, machine("a", cores=2), error=lambda w, d: w in works[1:6] and always(w, d)).run()
    assert "Holding back 6 more" in notices(done)[0]
    assert fates(done) == ["done"] + ["failed"] * 5 + ["done"] * 6


@given(st.integers(0, 2), st.integers(2, 4), st.booleans(), st.data())
def test_a_gpu_that_fails_everything_is_taken_out_of_use_and_costs_no_cell(retries, count, measured, data):
    trainings, gpus = cells(40, gain=4), machine("a", [24] * count)
    broken = data.draw(st.sampled_from(gpus))
    truths = trainings | cells(1, "after", seconds=9, fields={"upstream": next(iter(trainings)).cell.id})
    done = world(
        truths,
        gpus,
        retries=retries,
        measured=known(truths) if measured else None,
        error=lambda work, device: "CUDA error: uncorrectable ECC" * (device is broken),
    ).run()
    assert set(fates(done)) == {"done"}
    assert [gpu.retired for gpu in gpus] == [gpu is broken for gpu in gpus]
    assert len(notices(done)) == 1
    assert sum(attempt.ending == "error" for attempt in done.attempts) <= 12


@given(st.integers(0, 2), st.integers(1, 4), st.booleans())
def test_code_that_fails_everywhere_retires_no_gpu(retries, count, measured):
    truths, gpus = cells(100, "bad", gain=4) | cells(9, "good", seconds=60), machine("a", [24] * count)
    done = world(
        truths,
        gpus,
        retries=retries,
        measured=known(truths) if measured else None,
        error=lambda work, device: work.cell.model == "bad" and always(work, device),
    ).run()
    assert not any(gpu.retired for gpu in gpus)
    assert fates(done)[100:] == ["done"] * 9
    assert fates(done).count("held") >= 70


def test_a_passing_trouble_that_hits_a_whole_crowd_retires_no_gpu():
    truths, gpus = cells(8, gain=4), machine("a", [24, 24])
    done = world(
        truths, gpus, measured=known(truths), error=lambda work, _: "OSError" * (not work.errors)
    ).run()
    assert (set(fates(done)), notices(done)) == ({"done"}, [])


def test_cells_that_fit_only_a_suspect_gpu_are_not_left_waiting():
    done = world(cells(8, given_gpu_memory=40 * GB), machine("a", [8, 80]), error=always).run()
    assert set(fates(done)) == {"failed", "held"}
