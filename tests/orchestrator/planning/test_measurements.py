import pytest

from orchestrator.contract import Cell
from orchestrator.planning.measurements import MOST_AT_ONCE, Kind, Measurements
from orchestrator.store.ledger import open_store

KIND = Kind.of(Cell(workload="w", architecture="a", eval_dataset="d"), "")


@pytest.mark.parametrize(
    ("throughputs", "crowd"),
    [
        ({}, 1),
        ({1: 10}, 2),
        ({1: 10, 2: 18}, 4),
        ({1: 10, 2: 18, 4: 18.5}, 2),
        ({1: 10, 2: 7}, 1),
        ({4: 10}, 2),
        ({2: 10, 4: 20}, 8),
        ({8: 10, MOST_AT_ONCE: 20}, MOST_AT_ONCE),
    ],
)
def test_the_crowd_doubles_while_that_pays_and_is_otherwise_the_smallest_that_is_as_good(throughputs, crowd):
    measured = Measurements()
    for level, throughput in throughputs.items():
        measured.record_speed(KIND, "gpu", level, throughput, level)
    assert (measured.best_crowd(KIND, "gpu"), measured.best_crowd(KIND, "another")) == (crowd, 1)


def test_a_rate_makes_no_new_kind_but_a_batch_size_does():
    kinds = [Kind.of(Cell(params={"lr": lr, "batch": n}), "") for lr, n in ((0.1, 8), (0.2, 8), (0.1, 16))]
    assert kinds[0] == kinds[1] != kinds[2]


def test_memory_is_guessed_with_more_to_spare_from_less_alike_cells():
    measured = Measurements()
    for peak in (1000, 400):
        measured.record_memory(KIND, True, peak, 2 * peak)
    others = [Cell(workload="w", architecture=name) for name in "ab"] + [Cell(workload="other")]
    guesses = [
        measured.expected_memory(kind, True) for kind in (KIND, *(Kind.of(cell, "") for cell in others))
    ]
    assert guesses == [(1100, 2200), (1300, 2600), (1500, 3000), None]
    assert measured.expected_memory(KIND, False) is None


def test_old_speeds_fade_and_measurements_survive_the_store(tmp_path):
    measured, blobs = Measurements(), open_store(str(tmp_path), create=True)
    for speed in [1] * 100 + [5] * 100:
        measured.record_speed(KIND, "gpu", 1, 60 * speed, 60)
        measured.speed_at(KIND, "gpu", 1)
    measured.save(blobs)
    assert Measurements.load(blobs).speed_at(KIND, "gpu", 1) == measured.speed_at(KIND, "gpu", 1)
    assert measured.speed_at(KIND, "gpu", 1) == pytest.approx(5, rel=0.01)
