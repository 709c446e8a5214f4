"""Turn a column of phenotypes from text into numbers, however they were written."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from itertools import compress

import numpy as np
import pandas as pd

from zaptree.genomics.readers._cells import MissingCodes

TIMESTAMP = re.compile(r",\d{4}-\d\d-\d\d[ T]\d\d:.*")  # Breedbase stores "value,time"
GROUP_MARKS = frozenset(", '")
# For each decimal mark, the numbers that are written with it.
STYLES = {
    mark: re.compile(
        rf"[+-]?(([0-9]+|[1-9][0-9]{{0,2}}([{group} '][0-9]{{3}})+)([{mark}][0-9]*)?"
        rf"|[{mark}][0-9]+)([eE][+-]?[0-9]+)?"
    )
    for mark, group in (".,", ",.")
}


class TextColumn:
    """The different cells of one column, and which decimal marks could explain each."""

    def __init__(self, name: str, cells: np.ndarray, missing: MissingCodes) -> None:
        self.name, self.missing = name, missing
        self.codes, distinct = pd.factorize(cells)
        self.cells: list[str] = distinct.tolist()
        self.counts = np.bincount(self.codes)
        self.is_missing = np.array([cell in missing for cell in self.cells])
        self.cleaned = [_clean(cell) for cell in self.cells]
        self.fits = {
            mark: np.array([bool(style.fullmatch(c)) for c in self.cleaned]) & ~self.is_missing
            for mark, style in STYLES.items()
        }
        self.is_number = self.fits["."] | self.fits[","]
        self.is_word = ~self.is_number & ~self.is_missing
        self.is_numeric = self.counts[self.is_number].sum() >= self.counts[self.is_word].sum()

    def marks(self) -> set[str]:
        """Return the decimal marks that some cell allows and the other mark does not."""
        alone = {".": self.fits["."] & ~self.fits[","], ",": self.fits[","] & ~self.fits["."]}
        return {mark for mark, cells in alone.items() if cells.any() and self.is_numeric}

    def missing_codes(self) -> Counter[str]:
        """Count the cells that are words for a missing value."""
        return Counter(
            {self.cells[i]: int(self.counts[i]) for i in np.flatnonzero(self.is_missing)}
        )

    def as_text(self) -> pd.Series:
        """Return the cells, with NaN for the missing ones."""
        cells = pd.Series(self.cells, dtype="str").mask(self.is_missing)
        return cells.iloc[self.codes].reset_index(drop=True)

    def as_numbers(self, mark: str | None, error: Callable[[int, str], ValueError]) -> np.ndarray:
        """Return the values. `mark` settles cells such as 1,234, which both marks explain."""
        values = np.full(len(self.cells), np.nan)
        is_plain = (
            self.fits["."] & ~self.fits[","] & [GROUP_MARKS.isdisjoint(c) for c in self.cleaned]
        )
        values[is_plain] = list(map(float, compress(self.cleaned, is_plain)))
        for i in np.flatnonzero(~self.is_missing & ~np.isfinite(values)):
            cell = self.cleaned[i]
            readings = {m: _value(cell, m) for m in STYLES if self.fits[m][i]}
            if len(set(readings.values())) == 1:
                values[i] = next(iter(readings.values()))
            elif mark in readings or (readings and "," not in cell):
                values[i] = readings[mark or "."]
            if not np.isfinite(values[i]):
                shown = self.cells[i][:40]
                problem = (
                    "could have a decimal comma or a thousands comma. Give decimal=',' or '.'."
                    if len(readings) > 1 and "," in cell
                    else f"is not a number, unlike the rest. Give missing={shown!r} if it marks a "
                    f"missing value, or text={self.name!r} if the column holds labels."
                )
                row = int((self.codes == i).argmax())
                raise error(row, f"{shown!r} in column {self.name!r} {problem}")
        return values[self.codes]


def blank_codes(values: np.ndarray, missing: MissingCodes, counts: Counter[str]) -> np.ndarray:
    """Return the values with NaN for codes such as -999, and count those."""
    is_code = np.isin(values, list(missing.numbers))
    if not is_code.any():
        return values
    # -9 is a measurement in a column that goes on to -8 or -10, such as a temperature.
    least = np.fmin.reduce(values[~is_code].astype(float), initial=0)
    is_code &= (values < 2 * least) | np.isin(values, [*missing.added_numbers, -999, -9999])
    counts.update(f"{code:g}" for code in values[is_code].tolist())
    return np.where(is_code, np.nan, values) if is_code.any() else values


def _clean(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'")
    return TIMESTAMP.sub("", cell) if "," in cell else cell


def _value(cell: str, mark: str) -> float:
    group = "," if mark == "." else "."
    return float(cell.replace(group, "").replace(" ", "").replace("'", "").replace(mark, "."))
