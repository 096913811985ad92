import pytest


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    from tests.workloads.training.cells import Bench, write_squares  # here, because it loads torch

    made = Bench(tmp_path_factory.mktemp("bench"))
    made.add("squares", write_squares(made.root / "squares", 16))
    made.add("few", write_squares(made.root / "few", 5, seed=1))
    made.add("two", write_squares(made.root / "two", 16, seed=2, classes=("a", "b")), class_from="folder")
    made.add(
        "stacked",
        write_squares(made.root / "stacked", 16, seed=3, classes=("a", "b"), overlapping=True),
        class_from="folder",
        overlapping=True,
    )
    return made
