"""Turn whatever the user gives into rows of text or a DataFrame."""

import io
import os
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, load_workbook
from scipy import sparse

from zaptree.genomics._report import Report, name_some
from zaptree.genomics.readers import _limits
from zaptree.genomics.readers._limits import Limits, check_size
from zaptree.genomics.readers._text import Text, cells_as_text, naming_damage, open_bytes, open_text

WORKBOOKS = {".xlsx", ".xlsm", ".xls"}
R_FILES = {".rdata", ".rda", ".rds"}
CHUNK = 1 << 22
Suits = Callable[[pd.DataFrame], bool]


class Frame(NamedTuple):
    """A table in memory."""

    name: str
    table: pd.DataFrame
    report: Report


def is_path(source: Any) -> bool:
    """Tell whether the source names a file."""
    return isinstance(source, str | os.PathLike)


@contextmanager
def open_source(
    source: Any,
    limits: Limits,
    suits: Suits,
    *,
    name: str | None,
    separator: str | None,
    encoding: str | None,
) -> Iterator[Text | Frame]:
    """Open a file or wrap a table. `suits` picks among an R file's objects, if `name` does not."""
    if not is_path(source):
        label = f"the {type(source).__name__}"
        yield _frame(label, _as_table(source), limits, "memory")
        return
    path = Path(source).expanduser()
    if path.suffix.lower() in WORKBOOKS:
        yield _read_sheet(path, name, limits)
    elif path.suffix.lower() in R_FILES:
        tables = _read_r_objects(path)
        name = _choose(path, "object", list(tables), name, lambda key: suits(tables[key]))
        yield _frame(f"{path} ({name})", tables[name], limits, "R data")
    else:
        with open_text(path, limits, separator, encoding) as text:
            text.report["format"] = "text table"
            yield text


def has_row_names(table: pd.DataFrame) -> bool:
    """Tell whether the index holds names, and not just the rows' places."""
    return not isinstance(table.index, pd.RangeIndex) or table.index.name is not None


def _frame(name: str, table: pd.DataFrame, limits: Limits, kind: str) -> Frame:
    if table.empty:
        raise ValueError(f"{name} is empty: its shape is {table.shape}.")
    check_size(table.size, limits.cells, "cells", name)
    return Frame(name, table, Report(source=name, format=kind))


def _as_table(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if hasattr(source, "columns"):  # polars
        return pd.DataFrame({str(name): source[name].to_numpy() for name in source.columns})
    if hasattr(source, "to_pandas"):  # xarray, which R matrices with names become
        return pd.DataFrame(source.to_pandas())
    if isinstance(source, dict):
        return pd.DataFrame(source)
    if sparse.issparse(source):
        source = source.toarray()
    if not isinstance(source, list) and np.ndim(source) != 2:
        raise TypeError(
            f"Expected a path, a DataFrame or a 2-D array, not this {type(source).__name__}."
        )
    return pd.DataFrame(source, copy=False)


def _choose(
    path: Path, kind: str, names: list[str], name: str | None, suits: Callable[[str], bool]
) -> str:
    if name is not None:
        if name not in names:
            raise ValueError(f"{path} has no {kind} {name!r}, only {name_some(names, 20)}.")
        return name
    suited = names if len(names) == 1 else [name for name in names if suits(name)]
    if len(suited) != 1:
        raise ValueError(
            f"Cannot tell which {kind} of {path} to read. Give name= one of: "
            f"{name_some(suited or names, 20) or 'none, as it holds no table'}."
        )
    return suited[0]


def _read_sheet(path: Path, name: str | None, limits: Limits) -> Text:
    try:
        with path.open("rb") as file, naming_damage(str(path)):
            if zipfile.is_zipfile(file):
                _check_workbook_size(path)
        with load_workbook(path) as book:
            sheet = partial(book.get_sheet_by_name, load_merged_cells=False)
            name = _choose(path, "sheet", book.sheet_names, name, lambda key: _is_table(sheet(key)))
            cells = sheet(name).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"{path} is damaged, or is not a workbook: {error}") from error
    text = cells_as_text(f"{path} ({name})", cells, limits, first=1)
    text.report["format"] = "workbook"
    return text


def _is_table(sheet: CalamineSheet) -> bool:
    return min(sheet.height, sheet.width) > 1


def _check_workbook_size(path: Path) -> None:
    """Measure each sheet first, as it is loaded whole, out to its farthest cell."""
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        check_size(sum(part.file_size for part in parts), _limits.LOADED_BYTES, "bytes", str(path))
        for part in (part for part in parts if "worksheets/" in part.filename):
            n_rows = n_columns = 0
            with archive.open(part) as file:
                while chunk := file.read(CHUNK):
                    n_rows = max([n_rows, *map(int, re.findall(rb'<row r="(\d+)"', chunk))])
                    for letters in set(re.findall(rb'<c r="([A-Z]+)\d+"[^>/]*>', chunk)):
                        column = sum((c - 64) * 26**i for i, c in enumerate(letters[::-1]))
                        n_columns = max(n_columns, column)
                    check_size(n_rows * n_columns, _limits.WORKBOOK_CELLS, "cells", str(path))


def _read_r_objects(path: Path) -> dict[str, pd.DataFrame]:
    import rdata  # slow to import, as it loads xarray

    content = io.BytesIO()
    with open_bytes(path) as file, naming_damage(str(path)):
        while chunk := file.read(CHUNK):
            content.write(chunk)
            check_size(content.tell(), _limits.LOADED_BYTES, "bytes", str(path))
        with warnings.catch_warnings(action="ignore"):  # about R classes that play no part here
            parsed = rdata.parser.parse_data(content.getvalue(), extension=path.suffix.lower())
            convert = rdata.conversion.SimpleConverter(default_encoding="utf_8").convert
            node, objects = parsed.object, {}
            if node.info.type.name != "LIST":
                return dict(_tables_in({path.stem: convert(node)}))
            while node.tag is not None:
                with suppress(Exception):  # a workspace's functions and models may not convert
                    objects[str(convert(node.tag))] = convert(node.value[0])
                node = node.value[1]
    return dict(_tables_in(objects))


def _tables_in(objects: dict, prefix: str = "") -> Iterator[tuple[str, pd.DataFrame]]:
    for name, item in objects.items():
        if isinstance(item, dict):
            yield from _tables_in(item, f"{prefix}{name}$")
        elif getattr(item, "ndim", 0) == 2:
            yield f"{prefix}{name}", _as_table(item)
