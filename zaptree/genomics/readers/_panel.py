"""Genotypes as a file gives them, before their ids are checked."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from zaptree.genomics._genotypes import UNKNOWN_MAP, Genotypes
from zaptree.genomics._ids import as_ids
from zaptree.genomics._matrix import gather, stack_rows, totals
from zaptree.genomics._report import DataWarning, Report, name_some
from zaptree.genomics.readers._cells import MISSING_WORDS

MIN_REPLICATE_AGREEMENT = 0.9


@dataclass
class Panel:
    """Like `Genotypes`, but changeable, and ids may repeat or be blank."""

    values: np.ndarray
    lines: pd.Index
    markers: pd.Index
    marker_map: pd.DataFrame
    report: Report
    ploidy: int = 2

    def set_alleles(self, counted: list[list[str]], other: list[list[str]]) -> None:
        """Record each marker's counted and uncounted alleles."""
        self.marker_map["allele"] = [",".join(sorted(alleles)) for alleles in counted]
        self.marker_map["other_allele"] = [",".join(alleles) for alleles in other]
        self.report.note(multiallelic_markers=sum(len(alleles) > 1 for alleles in counted))

    def drop(self, lines: np.ndarray, markers: np.ndarray) -> None:
        """Leave out the lines and markers where the masks are true."""
        if lines.all() or markers.all():
            raise ValueError(f"No genotypes are left in {self.report['source']}.")
        if lines.any() or markers.any():
            rows, columns = np.flatnonzero(~lines), np.flatnonzero(~markers)
            self.values = stack_rows(gather(self.values, rows, columns))
            self.lines, self.markers = self.lines[rows], self.markers[columns]
            self.marker_map = self.marker_map.iloc[columns]

    def finish(self) -> Genotypes:
        """Settle blank and repeated ids, and complete the report."""
        self._name_markers()
        if self.lines.has_duplicates:
            self._merge_replicates()
        n_calls = int(totals(self.values, 0)[1].sum()) if self.values.dtype.kind == "f" else None
        self.report.update(
            lines=len(self.lines),
            markers=len(self.markers),
            ploidy=self.ploidy,
            missing_calls=0 if n_calls is None else self.values.size - n_calls,
        )
        if n_calls == 0:
            raise ValueError(f"Every genotype in {self.report['source']} is missing.")
        return Genotypes(
            self.values,
            self.lines,
            self.markers,
            ploidy=self.ploidy,
            marker_map=self.marker_map,
            report=self.report,
        )

    def _name_markers(self) -> None:
        """Name blank markers by position, and tell repeated ids apart."""
        blank = self.markers.isin(["", ".", "NA"])
        if not blank.any() and self.markers.is_unique:
            return
        table = self.marker_map.reset_index(drop=True)
        place = table["chromosome"] + ":" + as_ids(table["position"])
        names = pd.Series(self.markers).mask(blank, place)
        repeats = names.duplicated(keep=False)
        self.report.note(duplicate_markers=names[repeats].unique().tolist())
        both = table["allele"] + "," + table["other_allele"]
        for i in np.flatnonzero(repeats):
            alleles = sorted(filter(None, both[i].split(",")))
            names[i] = ":".join([names[i], *alleles])
        # What still repeats is numbered by its calls, so that the file's order plays no part.
        order = self.lines.argsort()
        left = np.flatnonzero(names.duplicated(keep=False))
        again = names[sorted(left, key=lambda i: self.values[order, i].tobytes())]
        names[again.index] = again + "#" + (again.groupby(again).cumcount() + 1).astype(str)
        self.markers = as_ids(names)

    def _merge_replicates(self) -> None:
        """Merge samples with one id, which must nearly agree. Calls that differ become missing."""
        first = ~self.lines.duplicated()
        repeated = self.lines[~first].unique()
        merged, conflicting = {}, []
        for line in repeated:
            rows = np.flatnonzero(self.lines == line)
            samples = self.values[rows].astype(np.float32)
            least, greatest = np.fmin.reduce(samples), np.fmax.reduce(samples)
            differs = greatest - least >= 0.5
            compared = (samples == samples).sum(axis=0) > 1
            if differs.sum() > (1 - MIN_REPLICATE_AGREEMENT) * compared.sum():
                conflicting.append(line)
            merged[line] = np.where(differs, np.float32("nan"), (least + greatest) / 2)
        if conflicting:
            raise ValueError(
                f"{self.report['source']} has duplicate line ids with different genotypes: "
                f"{name_some(conflicting)}. Rename them, or leave them out with skip=."
            )
        kept = np.flatnonzero(first)
        rows = (merged.get(self.lines[i], self.values[i])[None] for i in kept)
        self.values, self.lines = stack_rows(rows), self.lines[kept]
        self.report["duplicate_lines"] = repeated.tolist()
        warnings.warn(
            f"{self.report['source']} has duplicate line ids, whose samples agree and were merged: "
            f"{name_some(repeated)}.",
            DataWarning,
            stacklevel=4,
        )


def make_map(n_markers: int, **columns: list[str] | None) -> pd.DataFrame:
    """Return a marker map from the columns of text that a file has."""
    table = pd.DataFrame(UNKNOWN_MAP, index=range(n_markers))
    for name, cells in columns.items():
        if cells is not None:
            unknown = MISSING_WORDS - {"-", "*"} | {"0", "n"} if "allele" in name else MISSING_WORDS
            known = {cell: "" if cell.casefold() in unknown else cell for cell in set(cells)}
            table[name] = [known[cell] for cell in cells]
    if columns.get("position") is not None:
        numbers = table["position"].str.replace(r"^(\d+),(\d+)$", r"\1.\2", regex=True)
        table["position"] = pd.to_numeric(numbers.str.replace(",", ""), errors="coerce") * 1.0
    return table
