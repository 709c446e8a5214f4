"""A race: one job, done by zaptree and by its peers in the same process."""

import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count

from benchmarks.common import timed

THREADS = cpu_count()
REPEAT_SECONDS = 1.0  # a job that is quicker than this runs again, and its best time counts
MAX_REPEATS = 5

Job = Callable[[], Any]


class SelfTimed(NamedTuple):
    """What a job returns if it keeps its own time, as R does to leave out its start."""

    seconds: float
    result: Any


@dataclass
class Race:
    """`error` scores what a job returns, so that the speeds are seen beside their accuracy."""

    ours: Job
    peers: dict[str, Job]
    error: Callable[[Any], float] | None = None


RACES: dict[str, Callable[[], Race]] = {}


def race(feature: str, inputs: Iterable[str]) -> Callable:
    """Register a function that sets up the feature's race for each named input."""

    def register(set_up: Callable[[str], Race]) -> Callable[[str], Race]:
        RACES.update({f"{feature}: {name}": partial(set_up, name) for name in inputs})
        return set_up

    return register


def measure(job: Job) -> SelfTimed:
    """Return the job's best time, and its result."""
    times: list[float] = []
    while sum(times) < REPEAT_SECONDS and len(times) < MAX_REPEATS:
        seconds, result = timed(job)
        if isinstance(result, SelfTimed):
            seconds, result = result
        times.append(seconds)
    return SelfTimed(min(times), result)


def after(prepare: Job, job: Callable[[Any], Any]) -> Job:
    """Return a job that first prepares its argument, once and off the clock."""
    prepared = cache(prepare)
    return lambda: SelfTimed(*timed(partial(job, prepared())))


def fit_race(ours: Any, peers: dict[str, Any], X: Any, y: Any, error: Any) -> Race:
    """Race the estimators' `fit`."""
    fits = {name: partial(peer.fit, X, y) for name, peer in peers.items()}
    return Race(partial(ours.fit, X, y), fits, error)


def squared_error(X: Any, y: Any) -> Callable[[Any], float]:
    """Return a function that gives the held-out MSE of a model, or of R's predictions."""

    def error(model: Any) -> float:
        predicted = model if isinstance(model, np.ndarray) else model.predict(X)
        return float(np.mean((predicted - np.asarray(y)) ** 2))

    return error


_SCRATCH = tempfile.TemporaryDirectory()


def scratch(name: str) -> Path:
    """Return a path that is removed when the process ends."""
    return Path(_SCRATCH.name, name)
