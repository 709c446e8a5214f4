"""Read genotypes, phenotypes and kinship from DataFrames and arrays."""

from typing import Any

import pandas as pd

from zaptree.genomics._genotypes import Genotypes
from zaptree.genomics._ids import as_ids, numbered_markers
from zaptree.genomics._report import Report


def read_genotypes(source: Any, *, ploidy: int = 2) -> Genotypes:
    """Return the dosages in a lines × markers DataFrame or array."""
    if isinstance(source, Genotypes):
        return source
    table = pd.DataFrame(source, copy=False)
    markers = table.columns if isinstance(source, pd.DataFrame) else numbered_markers(table.shape[1])
    return Genotypes(table.to_numpy(copy=True), table.index, markers, ploidy=ploidy)


def read_kinship(source: Any) -> pd.DataFrame:
    """Return a square DataFrame with text ids."""
    table = pd.DataFrame(source, dtype=float)
    table = table.set_axis(as_ids(table.index)).set_axis(as_ids(table.columns), axis=1)
    table.attrs["report"] = Report()
    return table.loc[:, table.index]


def read_phenotypes(source: Any, *, line: str = "line", env: str = "env") -> pd.DataFrame:
    """Return the records with the text columns `line` and `env`."""
    table = pd.DataFrame(source).rename(columns={line: "line", env: "env"})
    return table.assign(
        line=as_ids(table["line"]), env=as_ids(table["env"]) if "env" in table else "all"
    )
