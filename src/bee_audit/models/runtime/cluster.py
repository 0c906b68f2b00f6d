"""Read images and run a network on Ray, storing the results in the local cache."""

import json
import logging
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from bee_audit.arrays import iterate_slices
from bee_audit.cache.memoization import store_rows
from bee_audit.data.parallel import map_in_local_threads, use_mapper
from bee_audit.errors import InputError, Parameter, import_extra
from bee_audit.models.runtime.files import locate_model
from bee_audit.models.runtime.hub import suppress_warnings
from bee_audit.models.runtime.network import Network
from bee_audit.progress import track_progress

# Each worker has one core, and Ray decides how many workers a machine gets.
_SINGLE_CORE_ENVIRONMENT = {"LOKY_MAX_CPU_COUNT": "1", "RAYON_NUM_THREADS": "1"}
_CORES_PER_GPU = 8
_FILES_PER_TASK = 64


def connect_to_ray(address: str) -> Any:
    """Ray, joined to the cluster at `address`, or to a private one for 'local'. A running session is used as it is."""
    from unittest.mock import patch  # Slow to import, and every scan imports this module.

    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_UV_RUN_RUNTIME_ENV="0")
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # Ray Data trips a warning of Ray's own core on every run.
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On any system, this keeps Ray to loopback.
        if "RAY_AUTH_MODE" not in os.environ:  # Loopback is open to the machine's other accounts.
            os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex())
    ray = import_extra("ray", "ray")
    if ray.is_initialized():
        return ray
    # With the dashboard and usage reporting both off, Ray still starts a process that asks the cloud providers'
    # metadata addresses where it is. No option stops that, and nothing here needs the process.
    with (
        patch.object(ray._private.services, "start_api_server", return_value=("", None)),
        patch.object(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", address != "local"),
    ):
        try:
            ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"Cannot join the Ray cluster '{address}': {error}") from error
    return ray


def use_cluster_mapper(address: str | None) -> AbstractContextManager[None]:
    """A context in which a cluster's workers validate and measure the images."""
    return nullcontext() if address is None else use_mapper(partial(_map_on_cluster, address))


def _map_on_cluster(address: str, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    if len(items) <= _FILES_PER_TASK:  # finishes locally before a cluster could start
        yield from map_in_local_threads(function, items)
        return
    ray = connect_to_ray(address)
    remote_map = ray.remote(_map_on_worker)  # Ray repeats a task whose worker dies.
    for task in [remote_map.remote(function, items[part]) for part in iterate_slices(len(items), _FILES_PER_TASK)]:
        try:
            yield from ray.get(task)
        except ray.exceptions.RayTaskError as error:
            raise InputError(f"A Ray worker cannot read the data: {error.cause}") from error


def _map_on_worker(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return list(map_in_local_threads(function, items))


class Cluster:
    """Each worker builds its own copy of `network`, for its own hardware."""

    def __init__(self, address: str, network: Network) -> None:
        self._ray = connect_to_ray(address)
        files = network.files
        self._spec = type(network), files.pinned_name, files.trust_remote_code, network.precision, files.revision
        total = self._ray.cluster_resources()
        if gpus := total.get("GPU"):
            cpus = max(1, min(total["CPU"] // gpus, _CORES_PER_GPU))
            self._resources: dict[str, Any] = {"num_gpus": 1, "num_cpus": cpus}
        else:
            self._resources = {"num_cpus": 1, "runtime_env": {"env_vars": _SINGLE_CORE_ENVIRONMENT}}
        describe = self._ray.remote(**self._resources)(_describe_network)
        try:
            self.namespace, self._chunk_size = self._ray.get(describe.remote(*self._spec))
        except self._ray.exceptions.RayTaskError as error:
            raise InputError(f"A Ray worker cannot load the encoder: {error.cause}") from error

    def compute_and_cache(self, keys: Sequence[str], items: Sequence[Any], description: str) -> None:
        """Cache the result of each item under its key. Ray may reorder and repeat work, so each part has a number."""
        ray = self._ray
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.print_on_execution_start = False
        parts = list(iterate_slices(len(items), self._chunk_size))
        stored = [ray.put(items[part]) for part in parts]
        results = ray.data.range(len(parts), override_num_blocks=len(parts)).map(
            _Worker,
            fn_constructor_args=(stored, *self._spec),
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=len(parts), max_tasks_in_flight_per_actor=2),
            **self._resources,
        )
        with suppress_warnings("ray.data"), track_progress(description, len(keys)) as advance:
            for result in results.iter_rows():
                if error := json.loads(result["error"]):
                    raise InputError(*(part if isinstance(part, str) else Parameter(**part) for part in error))
                if result["namespace"] != self.namespace:
                    raise InputError(
                        "The cluster's machines differ in their arithmetic. Pass ",
                        Parameter("precision", option="--precision fp32", value='"fp32"'),
                        ".",
                    )
                block_keys = keys[parts[result["id"]]]
                store_rows(
                    self.namespace, block_keys, np.frombuffer(result["rows"], "<f4").reshape(len(block_keys), -1)
                )
                advance(len(block_keys))


def _create_network(kind: type[Network], model: str, trust_remote_code: bool, precision: Any, revision: str) -> Network:
    files = locate_model(model, trust_remote_code=trust_remote_code)
    if files.revision != revision:
        raise InputError(f"A Ray worker has revision {files.revision} of '{model}', but this machine has {revision}.")
    return kind(files, precision)


def _describe_network(*spec: Any) -> tuple[str, int]:
    network = _create_network(*spec)
    return network.namespace, network.chunk_size


class _Worker:
    def __init__(self, stored: list[Any], *spec: Any) -> None:
        self._stored, self._network = stored, _create_network(*spec)

    def __call__(self, part: dict[str, Any]) -> dict[str, Any]:
        import ray

        try:
            rows, error_json = self._network(ray.get(self._stored[part["id"]])).astype("<f4").tobytes(), "[]"
        except InputError as error:  # Raised here, it would reach the user wrapped in Ray's tracebacks.
            rows, error_json = b"", json.dumps(error.parts, default=vars)
        return {"id": part["id"], "rows": rows, "namespace": self._network.namespace, "error": error_json}
