"""Finished folds on disk, each under a digest of everything that went into it."""

import inspect
import os
import tempfile
import zipfile
from functools import cache, partial
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from zaptree.genomics import Genotypes
from zaptree.model_selection._fold import Tables

HARMLESS_PARAMETERS = ("n_jobs", "verbose", "pre_dispatch")


def digest(*values: Any) -> str:
    """Return a digest of data, estimators and functions that is the same in every process."""
    return joblib.hash(_describe(values), hash_name="sha1")


def _describe(value: Any, inside: tuple = ()) -> Any:
    """Return plain data. Pickles alone name classes and functions without their code."""
    if any(value is outer for outer in inside):
        return "cycle"
    describe = partial(_describe, inside=(*inside, value))
    if isinstance(value, list | tuple):
        return [type(value).__name__, *map(describe, value)]
    if isinstance(value, dict):
        return [(repr(key), describe(item)) for key, item in value.items()]
    if isinstance(value, Genotypes):
        return describe([value.values, value.lines, value.markers, value.ploidy])
    if isinstance(value, pd.DataFrame):
        labels = [value.index, value.columns, [str(dtype) for dtype in value.dtypes]]
        return describe([*labels, value.to_numpy()])
    if isinstance(value, pd.Index) or (isinstance(value, np.ndarray) and value.dtype == object):
        return repr(value.tolist())
    if isinstance(value, type):
        return [_code(base) for base in value.__mro__]
    if inspect.iscode(value):
        return describe([value.co_code, value.co_consts, value.co_names])
    if inspect.isfunction(value):
        if _versions(value.__module__):
            return [_code(value), describe(inspect.getclosurevars(value).nonlocals)]
        used = inspect.getclosurevars(value)
        defaults = [value.__defaults__, value.__kwdefaults__]
        return describe([value.__code__, defaults, used.nonlocals, used.globals])
    if inspect.ismodule(value):
        return value.__name__
    if isinstance(value, partial):
        return describe([value.func, value.args, value.keywords])
    if hasattr(value, "get_params"):
        params = value.get_params(deep=False)
        settings = {name: params[name] for name in params if name not in HARMLESS_PARAMETERS}
        return describe([type(value), settings])
    if callable(value) and getattr(value, "__dict__", None):  # a scorer, which holds a function
        return describe([type(value), vars(value)])
    return value


def _code(definition: Any) -> Any:
    """Identify a class or function by its package's version, or else by its methods' code."""
    name = f"{definition.__module__}.{definition.__qualname__}"
    members = () if _versions(definition.__module__) else vars(definition).values()
    methods = [member.__code__ for member in members if inspect.isfunction(member)]
    return [name, _versions(definition.__module__), _describe(methods)]


@cache
def _versions(module: str | None) -> list[str]:
    return [version(name) for name in _distributions().get(str(module).partition(".")[0], [])]


_distributions = cache(packages_distributions)


class FoldCache:
    """A folder of NumPy archives. Reading one runs no code."""

    def __init__(self, folder: str | os.PathLike) -> None:
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)

    def load(self, key: str) -> Tables | None:
        """Return a fold's tables, or None if they are absent or damaged."""
        try:
            with open(self.folder / f"{key}.npz", "rb") as file, np.load(file) as archive:
                return {name: pd.DataFrame(archive[name]) for name in archive.files}
        except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
            return None

    def store(self, key: str, tables: Tables) -> None:
        """Write a fold whole or not at all."""
        arrays: dict[str, Any] = {name: _as_array(table) for name, table in tables.items()}
        with tempfile.NamedTemporaryFile(dir=self.folder, suffix=".part", delete=False) as file:
            np.savez(file, **arrays)
        os.replace(file.name, self.folder / f"{key}.npz")


def _as_array(table: pd.DataFrame) -> np.ndarray:
    if table.empty:
        return np.empty((0, 0))
    columns = {name: np.array(cells.tolist()) for name, cells in table.items()}  # text as Unicode
    return np.rec.fromarrays(columns.values(), [(k, cells.dtype) for k, cells in columns.items()])
