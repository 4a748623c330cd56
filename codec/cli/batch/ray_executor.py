"""Runs a batch on a Ray cluster.

Bytes travel to the workers and back, and only the driver touches files. So the nodes need no shared
file system, and a task that dies leaves nothing behind and can simply be run again.
"""

import functools
import io
import logging
import os
import pickle
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, redirect_stdout, suppress
from typing import Any
from urllib.parse import urlsplit

import click

import isthmus
from isthmus.cli.batch.executors import Work
from isthmus.errors import IsthmusError, OptionError
from isthmus.system.extras import needing_extra
from isthmus.system.notices import collect_notices, notify
from isthmus.system.terminal import say, unwind_on_sigterm

MAX_FILES_IN_FLIGHT = 1024
_RETRIES = 3  # after a lost worker or node; a bad file is not tried again
_CONNECT_SECONDS = 10
_SURVEY_SECONDS = 5
_MEMORY_UNIT = 2**28  # Ray queues each distinct resource request apart, so requests are few and coarse
_CLIENT = "ray://"
_NODES_ONLY = (
    "--ray HOST:PORT works only on a machine that is itself a node of the cluster. "
    "From any other, use --ray ray://HOST:10001"
)


@contextmanager
def connect(address: str, work: Work, cores: int | None, *, quiet: bool) -> Iterator["RayExecutor"]:
    """Join the cluster at `address`, or start one on this machine for "local"."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Under `uv run`, Ray would otherwise upload the working folder, with every picture in it.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    options: dict[str, Any] = {}
    if address == "local":
        # Ray's switch for a one-machine cluster: it takes 127.0.0.1 as its address and looks for no other.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        options = {"num_cpus": cores, "include_dashboard": False}
    with needing_extra("ray", "--ray"):
        import ray

        if address.startswith(_CLIENT):
            import grpc  # noqa: F401

    if address not in ("local", "auto"):
        _check_reachable(address)
    _allow_open_files()
    with redirect_stdout(_RayMessages(quiet)), ExitStack() as cleanup:
        cleanup.callback(ray.shutdown)
        _join(address, options, quiet)
        unwind_on_sigterm()  # Ray has just installed a handler of its own
        executor = cleanup.enter_context(closing(RayExecutor(work, cores)))
        executor.check_workers()
        yield executor


def _allow_open_files() -> None:
    """Each file in flight may hold two, and the usual limit is 1,024."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 4 * MAX_FILES_IN_FLIGHT
        if 0 <= allowed < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if most < 0 else min(wanted, most), most))


def _join(address: str, options: dict[str, Any], quiet: bool) -> None:
    import ray

    needs_node = address not in ("local", "auto") and not address.startswith(_CLIENT)
    # Ray looks for a node on this machine for a minute before it gives up.
    reminder = threading.Timer(_CONNECT_SECONDS, say, [f"isthmus: still joining the cluster. {_NODES_ONLY}"])
    if needs_node and not quiet:
        reminder.start()
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except Exception as error:  # of many types: no cluster, another version, a missing token
        cause = " ".join(str(error).split())
        if needs_node:
            cause = f"{cause.rstrip('.')}. {_NODES_ONLY}"
        raise IsthmusError(f"cannot use Ray at {address}: {cause}") from None
    finally:
        reminder.cancel()


class _RayMessages(io.StringIO):
    """Ray prints the cluster's events, such as a lost node, on standard output, which belongs to --json."""

    def __init__(self, quiet: bool) -> None:
        super().__init__()
        self._quiet = quiet

    def write(self, text: str) -> int:
        first_sentence = " ".join(click.unstyle(text).split()).partition(". ")[0]  # the rest is logs
        if first_sentence and not self._quiet:
            say(f"isthmus: Ray: {first_sentence}")
        return len(text)


def _check_reachable(address: str) -> None:
    """Ray itself would retry for many minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise OptionError(f"--ray takes 'local', 'auto', HOST:PORT or ray://HOST:PORT, not '{address}'")
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise IsthmusError(f"cannot reach Ray at {address}: {error.strerror or error}") from None


class RayExecutor:
    """One single-core task a file."""

    def __init__(self, work: Work, cores: int | None) -> None:
        import ray

        self._cores = cores
        self._task = ray.remote(num_cpus=1, max_retries=_RETRIES)(_compute)
        self._work = work
        self._packed_work = ray.put(pickle.dumps(work))  # it holds the model, if one was named
        self._submitting = threading.Lock()
        self._closed = False
        self._survey()

    def check_workers(self) -> None:
        """Fail once, and not once a file, where the workers lack this version of Isthmus."""
        if not self._cluster_cores:
            say("isthmus: waiting for the Ray cluster to offer a CPU")
        self._run(None, {})

    def capacity(self) -> int:
        if time.monotonic() - self._surveyed > _SURVEY_SECONDS:
            self._survey()
        # Twice the cores hides the transfers, and shows an autoscaler that there is demand for more.
        return min(self._cores or max(2 * self._cluster_cores, 4), MAX_FILES_IN_FLIGHT)

    def compute(self, data: Any) -> Any:
        # A request that no node can meet would wait for ever.
        memory = min(self._work.memory_needed(data), self._largest_memory) // _MEMORY_UNIT * _MEMORY_UNIT
        result, notices = self._run(data, {"memory": memory} if memory else {})
        for notice in notices:
            notify(notice)
        return result

    def close(self) -> None:
        """A task submitted after ray.shutdown() would start a new cluster."""
        with self._submitting:
            self._closed = True

    def _run(self, data: Any, resources: dict[str, int]) -> Any:
        from ray.exceptions import RayError, RayTaskError

        with self._submitting:
            if self._closed:
                raise IsthmusError("the run has ended")
            task = self._task.options(**resources) if resources else self._task
            future = task.remote(_version(), self._packed_work, data).future()
        try:
            return future.result()
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            if isinstance(cause, IsthmusError | MemoryError):
                raise cause from None
            lines = str(cause).strip().splitlines() or [type(cause).__name__]
            # A worker's failure arrives as a traceback, whose cause is last. Ray's own begin with theirs.
            text = lines[-1] if isinstance(error, RayTaskError) else lines[0]
            raise IsthmusError(f"failed on the Ray cluster: {text}") from None

    def _survey(self) -> None:
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        self._cluster_cores = int(sum(node["CPU"] for node in nodes))
        self._largest_memory = int(max((node.get("memory", 0) for node in nodes), default=0))
        self._surveyed = time.monotonic()


@functools.cache
def _version() -> str:
    return isthmus.__version__


def _compute(version: str, packed_work: bytes, data: object) -> object:
    """The task. Without `data` it only checks that this worker could do the work."""
    if version != _version():
        raise IsthmusError(f"a Ray worker has Isthmus {_version()}, and this machine has {version}")
    work = _unpack(packed_work)
    if data is None:
        return None
    with collect_notices() as notices:
        return work.run(data, 1), notices


@functools.lru_cache(maxsize=1)
def _unpack(packed_work: bytes) -> Work:
    """Once a worker. Left to Ray, the model would be checked and prepared again for each file."""
    return pickle.loads(packed_work)
