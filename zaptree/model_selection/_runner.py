"""Running the folds on joblib, with a progress bar and a cache."""

from dataclasses import dataclass
from typing import Any

from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from zaptree._names import name_some
from zaptree.model_selection._cache import FoldCache, digest
from zaptree.model_selection._fold import Tables, run_fold


@dataclass(frozen=True)
class Task:
    model: str
    traits: tuple[str, ...]
    fold: int


def run_tasks(
    arguments: dict[Task, tuple], folder: Any, n_jobs: int | None, progress: bool
) -> dict[Task, Tables]:
    """Return `run_fold` of each task's arguments, in the order of the tasks."""
    results: dict[Task, Tables] = {}
    cache = None if folder is None else FoldCache(folder)
    if cache:
        keys = _cache_keys(arguments)
        results = {task: tables for task in arguments if (tables := cache.load(keys[task]))}
    pending = [task for task in arguments if task not in results]
    # Threads start at once and share the genotypes, and the forests and BLAS release the GIL.
    run = Parallel(n_jobs, prefer="threads", return_as="generator_unordered", batch_size=1)
    bar = tqdm(total=len(arguments), initial=len(results), unit="fit", disable=not progress)
    with bar, threadpool_limits(1, user_api="blas"):
        for task, tables in run(delayed(_run_task)(task, *arguments[task]) for task in pending):
            results[task] = tables
            if cache:
                cache.store(keys[task], tables)
            bar.update()
    return {task: results[task] for task in arguments}


def _cache_keys(arguments: dict[Task, tuple]) -> dict[Task, str]:
    shared = {task.model: values[:2] for task, values in arguments.items()}
    digests = {name: digest(model, vars(study)) for name, (model, study) in shared.items()}
    return {task: digest(digests[task.model], values[2:]) for task, values in arguments.items()}


def _run_task(task: Task, *arguments: Any) -> tuple[Task, Tables]:
    try:
        return task, run_fold(*arguments)
    except Exception as error:
        error.add_note(f"Model {task.model!r}, {name_some(task.traits)}, fold {task.fold + 1}.")
        raise
