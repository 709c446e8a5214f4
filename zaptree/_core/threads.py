"""Runs work that releases the GIL on several threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


def map_threads(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    n_threads: int,
    cancel: Callable[[], None] = lambda: None,
) -> list[Result]:
    """Return the tasks' results in order.

    On Ctrl-C or an error, waiting tasks are dropped, and `cancel` may stop the running ones.
    joblib polls for results every 10 ms, which is the time of several trees.
    """
    if n_threads == 1 or len(tasks) <= 1:
        return [function(task) for task in tasks]
    with ThreadPoolExecutor(n_threads) as pool:
        try:
            return list(pool.map(function, tasks))
        except BaseException:
            cancel()
            pool.shutdown(cancel_futures=True)
            raise
