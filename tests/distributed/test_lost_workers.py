"""Killing a worker in the middle of a fit costs time, or gives a clear error."""

import os
import threading
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

from fastsvm import SVC, NuSVR, diagnose

pytest.importorskip("distributed")
import dask
import dask.array as da
import psutil

from fastsvm.distributed import ClusterError, Traffic, fit

RNG = np.random.default_rng(0)
X = RNG.normal(size=(6000, 4))
VALUES = X[:, 0] * X[:, 1] + 0.2 * RNG.normal(size=6000)
SIGNS = np.sign(VALUES)


@pytest.fixture(scope="module")
def cluster(cluster_of):
    """This client is not the default one, and its messages go through the scheduler."""
    with cluster_of(2, set_as_default=False) as client:
        yield client


@pytest.fixture
def client(cluster):
    cluster.wait_for_workers(2)  # a killed worker's nanny starts another
    return cluster


class AtRound(Traffic):
    """Calls `action` when the fit reaches a round."""

    def __init__(self, number, action):
        vars(self).update(number=number, action=action)
        super().__init__()

    def __setattr__(self, name, value):
        super().__setattr__(name, value)
        if name == "rounds" and value == self.number:
            self.action()


def killing(client, number=4):
    victim = psutil.Process(min(client.run(os.getpid).values()))
    return AtRound(number, victim.kill)


def scattered(client, broadcast):
    chunks = client.scatter(np.split(X, 4), broadcast=broadcast, hash=False)
    return da.concatenate([da.from_delayed(chunk, (1500, 4), X.dtype) for chunk in chunks])


def test_chunks_that_dask_can_recompute(client, tmp_path):
    np.save(tmp_path / "X", X)
    read = dask.delayed(lambda k: np.load(tmp_path / "X.npy")[1500 * k : 1500 * (k + 1)])
    rows = da.concatenate([da.from_delayed(read(k), (1500, 4), X.dtype) for k in range(4)])
    traffic = killing(client, 12)
    model = fit(SVC(), rows, SIGNS, client=client, traffic=traffic)
    assert traffic.losses >= 1
    assert diagnose(model, X, SIGNS).optimal
    # It went on from where it was: a second start would repeat the twelve rounds.
    undisturbed = Traffic()
    fit(SVC(), rows, SIGNS, client=client, traffic=undisturbed)
    assert traffic.rounds < undisturbed.rounds + 8


def test_a_worker_that_dies_during_a_call(client, tmp_path):
    def kernel(A, B):
        if os.getpid() != here and len(A) > 1000 and fuse.exists():
            with suppress(FileNotFoundError):  # only one worker can remove it
                fuse.unlink()
                os._exit(1)
        return (1 + A @ B.T / 4) ** 2

    here, fuse, traffic = os.getpid(), tmp_path / "fuse", Traffic()
    fuse.touch()
    model = fit(
        SVC(kernel=kernel), da.from_array(X[:3000]), SIGNS[:3000], client=client, traffic=traffic
    )
    assert traffic.losses >= 1
    assert diagnose(model, X[:3000], SIGNS[:3000]).optimal


def test_a_worker_that_falls_silent(client):
    address, pid = min(client.run(os.getpid).items())
    victim = psutil.Process(pid)

    def vanish():  # the scheduler does this by itself after minutes without a heartbeat
        victim.suspend()
        remove = partial(client.cluster.scheduler.remove_worker, address, stimulus_id="test")
        threading.Timer(0.4, client.sync, [remove]).start()

    traffic = AtRound(4, vanish)
    try:
        model = fit(SVC(), da.from_array(X, (1500, 4)), SIGNS, client=client, traffic=traffic)
    finally:
        victim.kill()
    assert traffic.losses >= 1
    assert diagnose(model, X, SIGNS).optimal


def test_replicated_chunks(client):
    traffic = killing(client)
    model = fit(NuSVR(nu=0.1), scattered(client, True), VALUES, client=client, traffic=traffic)
    assert traffic.losses >= 1
    assert diagnose(model, X, VALUES).optimal


def test_the_only_copy_of_a_chunk(client):
    model = SVC()
    with pytest.raises(ClusterError, match="only copy of a chunk"):
        fit(model, scattered(client, False), SIGNS, client=client, traffic=killing(client))
    assert not hasattr(model, "support_")


def test_chunks_that_come_back_different(client):
    def noisy(chunk):
        return chunk + np.random.default_rng().normal(size=chunk.shape)

    rows = da.from_array(X, (1500, 4)).map_blocks(noisy)
    with pytest.raises(ValueError, match="came out different"):
        fit(SVC(), rows, SIGNS, client=client, traffic=killing(client))


def test_no_workers(cluster_of):
    with (
        cluster_of(0) as client,
        dask.config.set({"distributed.comm.timeouts.connect": "200ms"}),
        pytest.raises(ClusterError, match="no workers"),
    ):
        fit(SVC(), da.from_array(X), da.from_array(SIGNS), client=client)


def test_no_client():
    with pytest.raises(ValueError, match="no Dask client"):
        fit(SVC(), da.from_array(X), SIGNS)
