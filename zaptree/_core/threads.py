"""Runs work that releases the GIL on several threads."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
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
    Each thread fetches its own tasks: a tree takes milliseconds, and a dispatcher that woke for
    every result, or polled as joblib's does, would cost a tenth of the gain.
    """
    if n_threads == 1 or len(tasks) <= 1:
        return [function(task) for task in tasks]
    results: dict[int, Result] = {}
    waiting = deque(enumerate(tasks))

    def work() -> None:
        while True:
            try:
                index, task = waiting.popleft()
            except IndexError:
                return
            results[index] = function(task)

    with ThreadPoolExecutor(n_threads) as pool:
        try:
            for done in as_completed([pool.submit(work) for _ in tasks[:n_threads]]):
                done.result()
        except BaseException:
            waiting.clear()
            cancel()
            raise
    return [results[index] for index in range(len(tasks))]
