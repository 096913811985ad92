import random
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from orchestrator.contract import BadInput, DatasetSpec
from tests.workloads.data.fixtures import Loaded, box, picture, save, write_pairs
from workloads.data.inputs import ImageDataset, arrays_input, split_input
from workloads.data.options import Options
from workloads.data.splits import make_folds, shuffled_groups


def folds_of(rows, folds, validation, seed=0, layout="pairs"):
    """`rows` holds (group, stratum, pixel hash). Gives each part as a set of hashes."""
    dataset = ImageDataset(
        DatasetSpec("d", Path()), "", len(rows), layout=layout, options=Options(), samples=(), skipped=()
    )
    groups, strata, hashes = ([str(value) for value in column] for column in zip(*rows, strict=True))
    made = make_folds(dataset, shuffled_groups(groups, strata, hashes, seed), folds, validation)
    return [{name: {rows[index][2] for index in part} for name, part in fold.items()} for fold in made]


def singles(*counts):
    strata = [stratum for stratum, count in enumerate(counts) for _ in range(count)]
    return [(index, stratum, index) for index, stratum in enumerate(strata)]


ROWS = st.lists(st.tuples(st.integers(0, 14), st.integers(0, 3)), min_size=2, max_size=80).map(
    lambda rows: [(*row, index) for index, row in enumerate(rows)]
)


@settings(max_examples=300)
@given(ROWS, st.integers(1, 6), st.booleans(), st.integers(0, 9))
def test_folds_partition_the_samples_and_never_divide_a_group(rows, folds, validation, seed):
    try:
        made = folds_of(rows, folds, validation, seed)
    except BadInput:
        assert len({row[0] for row in rows}) < max(folds, 4)
        assume(False)
    everything = list(range(len(rows)))
    if folds > 1:
        assert sorted(index for fold in made for index in fold["test"]) == everything
    for fold in made:
        assert sorted(index for part in fold.values() for index in part) == everything
        assert fold["train"] and fold["test"] and bool(fold["val"]) == validation
        assert set(
            Counter(group for part in fold.values() for group in {rows[i][0] for i in part}).values()
        ) == {1}
    renamed = [(f"g{-group}", f"s{-stratum}", index) for group, stratum, index in rows]
    random.Random(seed).shuffle(renamed)
    assert folds_of(renamed, folds, validation, seed) == made


@given(st.lists(st.integers(2, 60), min_size=1, max_size=6), st.integers(2, 7))
def test_single_images_are_dealt_evenly_by_stratum(counts, folds):
    assume(sum(counts) >= folds)
    rows = singles(*counts)
    tests = [fold["test"] for fold in folds_of(rows, folds, False)]
    assert max(map(len, tests)) - min(map(len, tests)) <= 1
    for stratum, count in enumerate(counts):
        assert all(abs(sum(rows[i][1] == stratum for i in test) - count / folds) < 2 for test in tests)


@pytest.mark.parametrize(
    ("layout", "counts", "sizes"),
    [
        ("edd2020", [160, 38, 37, 29, 121, 1], [312, 35, 39]),
        ("labelme", [1014, 256, 228, 143, 486, 526, 366, 83, 211], [2120, 530, 663]),
    ],
)
def test_the_single_split_has_the_papers_sizes(layout, counts, sizes):
    rows = singles(*counts)
    [split] = folds_of(rows, 1, True, layout=layout)
    assert list(map(len, split.values())) == sizes
    tested = Counter(rows[index][1] for index in split["test"])
    assert all(
        abs(tested[stratum] - count * sizes[2] / len(rows)) < 2 for stratum, count in enumerate(counts)
    )


def test_both_studies_meet_the_same_test_folds_and_the_seed_changes_them():
    tests = [
        [fold["test"] for fold in folds_of(singles(20, 9), 5, *how)]
        for how in [(False, 0), (True, 0), (True, 1)]
    ]
    assert tests[0] == tests[1] != tests[2]


def test_copies_stay_together_and_can_leave_too_few_groups(tmp_path):
    write_pairs(tmp_path, 4)
    save(tmp_path / "images" / "copy.bmp", picture(0))
    save(tmp_path / "masks" / "copy.png", box(9))
    loaded = Loaded(tmp_path)
    assert [0, 4] in [fold.test.tolist() for fold in loaded.folds(4)]
    with pytest.raises(BadInput, match="5 images in 4 groups, and 5 folds need"):
        loaded.folds(5)


def test_too_few_groups_are_refused_while_planning_and_keys_ignore_the_size(tmp_path):
    dataset = Loaded(write_pairs(tmp_path, 3)).dataset
    small, large = arrays_input(dataset, 64, "gan"), arrays_input(dataset, 96, "ugi")
    with pytest.raises(BadInput, match="3 groups"):
        split_input(dataset, small, folds=4, validation=False, seed=0)
    assert (
        len({split_input(dataset, arrays, folds=3, validation=True, seed=0).key for arrays in (small, large)})
        == 1
    )


def test_existing_folders_are_kept_on_request(tmp_path):
    write_pairs(tmp_path / "Training", 5)
    write_pairs(tmp_path / "test", 2, first=5)
    [split] = Loaded(tmp_path, split="original").folds(None, validation=True)
    assert (len(split.train), len(split.val), split.test.tolist()) == (4, 1, [0, 1])


@settings(max_examples=150)
@given(st.lists(st.integers(1, 12), min_size=4, max_size=7), st.integers(1, 3), st.integers(0, 9))
def test_asking_for_validation_changes_no_test_part(sizes, folds, seed):
    groups = [group for group, size in enumerate(sizes) for _ in range(size)]
    rows = [(group, 0, index) for index, group in enumerate(groups)]
    plain, validated = (folds_of(rows, folds, validation, seed) for validation in (False, True))
    assert [fold["test"] for fold in plain] == [fold["test"] for fold in validated]
