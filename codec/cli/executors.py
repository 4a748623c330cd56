"""Where a batch's codec runs: on this machine's cores, or on a Ray cluster."""

import itertools
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

from isthmus.cli.jobs import Executor, Given, Made, Work
from isthmus.cli.local_executor import LocalExecutor
from isthmus.system.machine import memory_budget, thread_count


def executor_for(
    work: Work[Given, Made], jobs: Iterable[object], *, ray: str | None, threads: int | None, quiet: bool
) -> AbstractContextManager[Executor[Given, Made]]:
    if ray:
        from isthmus.cli import ray_executor

        return ray_executor.connect(ray, work, threads, quiet=quiet)
    cores = thread_count(threads)
    files = sum(1 for _ in itertools.islice(jobs, cores))
    return nullcontext(LocalExecutor(work, cores=cores, memory=memory_budget(), files=files))
