"""Work over joblib, with results that do not depend on how it is shared out."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cache
from itertools import takewhile

from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from mixest._optimize.progress import Checkpoint


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def single_threaded_blas() -> AbstractContextManager[object]:
    """Keep BLAS to one thread: our products are cache-sized, and `n_jobs` owns the cores.

    It also makes sums round the same way in every worker.
    """
    return _thread_pools().limit(limits=1, user_api="blas")


def _run[Result](task: Callable[[], Result]) -> Result:
    with single_threaded_blas():
        return task()


def run_tasks[Result](
    tasks: Iterable[Callable[[], Result]], n_jobs: int | None, prefer: str = "threads"
) -> Iterator[Result]:
    """Yield the tasks' results in order, holding few at a time. Tasks carry their own seeds."""
    # The outer limit keeps threads from restoring each other's settings out of order.
    with single_threaded_blas():
        parallel = Parallel(n_jobs, prefer=prefer, return_as="generator")
        yield from parallel(delayed(_run)(task) for task in tasks)


def run_until_stopped[Result](
    tasks: Iterable[Callable[[], Result]],
    n_jobs: int | None,
    stop: Checkpoint,
    prefer: str = "threads",
) -> list[Result]:
    """Report each finished task to `stop`; once it says so, start no more."""
    results: list[Result] = []
    stopped = False
    pending = takewhile(lambda _: not stopped, tasks)
    for result in run_tasks(pending, n_jobs, prefer):
        if not stopped:
            results.append(result)
            stopped = stop()
    return results
