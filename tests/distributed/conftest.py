"""Real clusters of processes, on loopback."""

from contextlib import contextmanager

import pytest


@contextmanager
def start_cluster(workers, threads=1, **client_options):
    import dask
    import distributed

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        # By default Dask drops the replicas that a user makes.
        dask.config.set({"distributed.scheduler.active-memory-manager.start": False}),
        distributed.LocalCluster(
            n_workers=workers, threads_per_worker=threads, **options
        ) as cluster,
        distributed.Client(cluster, **client_options) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def cluster_of():
    return start_cluster
