from tests.workloads.training.cells import bench  # noqa: F401
