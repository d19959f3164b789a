"""The same models from one core, from several, and from a real Dask cluster."""

import os
import signal

import pytest
from distributed import Client, LocalCluster

from damwatch.records import UserError
from damwatch.training import fleet
from tests.rig import FOOT, MIDDLE, QUICK, TOP, history
from tests.servers import HOST, free_port

TRAINING = QUICK.model_copy(update={"members": ("rf",)})


@pytest.fixture(scope="module")
def jobs():
    records = [history(name) for name in (TOP, MIDDLE, FOOT)]
    return [fleet.Job(record.only(slice(at, None, 14)), 0.5) for record in records for at in (0, 7)]


@pytest.fixture(scope="module")
def versions(jobs):
    return [outcome.model.version for outcome in fleet.train(jobs, TRAINING)]


def test_local_cores_give_the_same_models(jobs, versions):
    outcomes = fleet.train(jobs, TRAINING.model_copy(update={"jobs": 2}))
    assert [outcome.model.version for outcome in outcomes] == versions


def test_a_cluster_gives_the_same_models_though_a_worker_is_killed(jobs, versions):
    options = {"host": HOST, "dashboard_address": None, "worker_dashboard_address": f"{HOST}:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        with Client(cluster, set_as_default=False) as client:
            victim, _ = client.run(os.getpid).values()
        found = []
        for outcome in fleet.train(
            jobs, TRAINING.model_copy(update={"dask": cluster.scheduler_address})
        ):
            if not found:
                os.kill(victim, signal.SIGKILL)
            found.append(outcome.model.version)
        assert cluster.scheduler.n_tasks >= len(jobs)
    assert found == versions


def test_a_scheduler_that_is_away_is_named(jobs):
    import dask

    away = TRAINING.model_copy(update={"dask": f"tcp://{HOST}:{free_port()}"})
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}),
        pytest.raises(UserError, match="does not answer"),
    ):
        list(fleet.train(jobs, away))
