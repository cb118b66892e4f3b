"""The connection to a Dask scheduler. Every task is submitted through `submit_task`."""

import atexit
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib import import_module
from typing import Any
from uuid import uuid4

import cloudpickle
import dask
from dask.utils import funcname
from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError

import invsim
from invsim.diagnostics import logger
from invsim.errors import InputError

_CONNECT_TIMEOUT_SECONDS = 10
_clients_by_address: dict[str, Client] = {}
"""Clients stay open, because a result runs further simulations on demand."""


def connect_client(scheduler: object) -> Client:
    """Return a client for `scheduler` (an address, client or cluster) whose workers have this version of invsim."""
    client = scheduler if isinstance(scheduler, Client) else _get_or_create_client(scheduler)
    # A lambda is pickled by value, so a worker without invsim can run it and report the ImportError.
    with _translate_errors(client):
        versions = client.run(lambda: import_module("invsim").__version__, on_error="return")
    if not versions:
        logger.warning("The Dask scheduler has no workers yet. Waiting for one.")
    for worker, version in versions.items():
        if version != invsim.__version__:
            found = "no invsim" if isinstance(version, Exception) else f"invsim {version}"
            raise InputError(f"scheduler: worker {worker} has {found}; install invsim {invsim.__version__} on each.")
    return client


def count_cores(client: Client) -> int:
    with _translate_errors(client):
        return sum(client.nthreads().values()) or 1


def submit_task(client: Client, task: Callable[..., Any], *inputs: Future | list[Future], name: str = "") -> Future:
    """Run `task` on the results of `inputs`. `name` replaces the function's name on Dask's dashboard.

    The scheduler stores `task`, so it can recompute the results of a lost worker. Scattered data would be lost.
    """
    try:
        payload = cloudpickle.dumps(task)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"scheduler: a setting, such as a custom rule, cannot be sent to workers ({error}).") from None
    with _translate_errors(client), dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        return client.submit(_run_pickled, payload, *inputs, key=f"{name or funcname(task).strip('_')}-{uuid4().hex}")


def send_value(client: Client, value: Any) -> Future:
    return submit_task(client, lambda: value, name="send_value")


def fetch_result(future: Future) -> Any:
    with _translate_errors(future.client):
        return future.result()


@contextmanager
def _translate_errors(client: Client) -> Iterator[None]:
    """Convert Dask's errors, which name tasks and sockets, to an `InputError` that gives the repair."""
    if client.status != "running":
        raise InputError("scheduler: the Dask client is closed; keep it open for as long as you use the result.")
    try:
        yield
    except KilledWorker:
        raise InputError("scheduler: one task killed several workers; give each worker more memory.") from None
    except CancelledError, CommClosedError:
        raise InputError("scheduler: the cluster has stopped or was restarted; run the job again.") from None
    except ModuleNotFoundError as error:
        raise InputError(f'scheduler: a worker lacks the module "{error.name}"; install it on each.') from None


def _get_or_create_client(scheduler: object) -> Client:
    if not isinstance(address := getattr(scheduler, "scheduler_address", scheduler), str):
        raise InputError(f"invalid scheduler {address!r}; expected a Dask client or an address: tcp://10.0.0.5:8786.")
    if (client := _clients_by_address.get(address)) is None or client.status != "running":
        try:
            client = _clients_by_address[address] = Client(
                address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f'scheduler: no Dask scheduler answers at "{address}" ({error}).') from None
        atexit.register(client.close)
    return client


def _run_pickled(payload: bytes, *arguments: Any) -> Any:
    return pickle.loads(payload)(*arguments)
