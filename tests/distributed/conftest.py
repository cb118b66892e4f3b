import pytest
from distributed import Client, LocalCluster

LOCALHOST = "127.0.0.1"


@pytest.fixture(scope="package")
def client():
    """Yield a client of a local cluster with two worker processes."""
    dashboards = {"dashboard_address": f"{LOCALHOST}:0", "worker_dashboard_address": f"{LOCALHOST}:0"}
    with (
        LocalCluster(host=LOCALHOST, n_workers=2, threads_per_worker=1, **dashboards) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
