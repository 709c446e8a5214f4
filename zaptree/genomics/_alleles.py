"""Whether two files count the same allele of a marker."""

from functools import lru_cache

import numpy as np
import pandas as pd

from zaptree._typing import Bools

OTHER_STRAND = {"A": "T", "C": "G", "G": "C", "T": "A"}
Sides = tuple[set[str], set[str]]  # the counted alleles and the others; empty where unknown


def compare_alleles(new: pd.DataFrame, reference: pd.DataFrame) -> tuple[Bools, Bools]:
    """Tell, for two marker maps in one order, where the alleles are swapped and where they clash."""
    columns = (
        table[name].tolist() for table in (new, reference) for name in ("allele", "other_allele")
    )
    same, swapped = np.array(list(map(_readings, *columns)), bool).reshape(-1, 2).T
    # Where the alleles leave both readings open, the two files are taken to count the same one.
    flipped_since = new["flipped"].to_numpy() != reference["flipped"].to_numpy()
    return np.where(same & swapped, flipped_since, swapped), ~same & ~swapped


@lru_cache(maxsize=4096)
def _readings(*alleles: str) -> tuple[bool, bool]:
    counted, other, *known = (set(listed.upper().split(",")) - {""} for listed in alleles)
    reference = known[0], known[1]
    for _ in ("this strand", "the other strand"):
        same, swapped = _agree((counted, other), reference), _agree((other, counted), reference)
        if same or swapped:
            break
        counted, other = ({OTHER_STRAND.get(a, a) for a in side} for side in (counted, other))
    return same, swapped


def _agree(first: Sides, second: Sides) -> bool:
    nested = all(a <= b or b <= a for a, b in zip(first, second, strict=True))
    return nested and not (first[0] & second[1] or first[1] & second[0])
