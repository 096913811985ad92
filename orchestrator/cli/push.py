from orchestrator.cli.common import SweepFile


def push(sweep: SweepFile) -> None:
    """Put a sweep's local datasets, weights and code in its S3 store, where a cluster's head finds them."""
    from orchestrator.cloud.push import push_files
    from orchestrator.planning.reading import read_sweep
    from orchestrator.scheduling.display import Display

    push_files(read_sweep(sweep), Display())
