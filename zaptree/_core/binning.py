"""Bins the training matrix once, for all trees of all forests."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from zaptree._core.kernels import aligned_zeros
from zaptree._core.levels import (
    MISSING_BIN,
    PLANE_BYTES,
    STRIP_WIDTH,
    bin_few_levels,
    bin_quantiles,
    pack_cuts,
)
from zaptree._core.threads import map_threads
from zaptree._typing import Bools

MAX_MARKER_LEVELS = 8  # room for hexaploid dosages and an imputed mean
MIN_MARKERS = 16  # fewer do not repay a plane's memory, or the cut scanner's set-up
MIN_MARKERS_PER_STRIP = 8  # fewer are not worth a whole strip of cuts
STRIPS_PER_PLANE = 8 * PLANE_BYTES // STRIP_WIDTH
TILE_CELLS = 2**20
SMALLEST_TILE_CELLS = 2**15


class BinnedTable(NamedTuple):
    """A table's values as bins. Marker columns, those with few levels, are also held as cuts."""

    bins: np.ndarray  # uint8 (n_rows, n_columns)
    first_bin: np.ndarray  # (n_columns + 1,): where each column starts in `lower` and `upper`
    lower: np.ndarray  # the least value in each bin
    upper: np.ndarray  # the greatest
    has_missing: np.ndarray  # (n_columns,)
    is_marker: np.ndarray  # (n_columns,)
    strips: np.ndarray  # (n_strips, 3), as `pack_cuts` describes
    first_strip: np.ndarray  # where each run of STRIP_WIDTH columns starts in `strips`
    planes: np.ndarray  # uint8 (n_planes, n_rows, PLANE_BYTES)


class BinnedBlock(NamedTuple):
    """A table, and the table row of every record."""

    table: BinnedTable
    rows: np.ndarray
    repeats_rows: bool


def bin_blocks(
    blocks: Sequence[tuple[Any, np.ndarray]], active: Bools, max_bins: int, n_threads: int
) -> list[BinnedBlock]:
    """Bin the (table, rows) blocks of a matrix. Records that are not active shape no bin."""
    binned: dict[int, tuple[BinnedTable, np.ndarray]] = {}
    result = []
    for table, rows in blocks:
        if id(table) not in binned:
            used = np.zeros(table.shape[0] + 1, bool)  # the last stands for row -1, of zeros
            for other, other_rows in blocks:
                if other is table:
                    used[other_rows[active]] = True
            new_row = np.maximum(np.cumsum(used, dtype=np.int32) - 1, 0)
            binned[id(table)] = _bin_table(table, used, max_bins, n_threads), new_row
        binned_table, new_row = binned[id(table)]
        repeats_rows = bool(np.bincount(new_row[rows[active]]).max() > 1)
        result.append(BinnedBlock(binned_table, new_row[rows], repeats_rows))
    return result


def _bin_table(table: Any, used: Bools, max_bins: int, n_threads: int) -> BinnedTable:
    n_rows, n_columns = int(used.sum()), table.shape[1]
    rows = slice(None) if used[:-1].all() else np.flatnonzero(used[:-1])
    table = table.tocsc() if sparse.issparse(table) else table
    bins = np.empty((n_rows, n_columns), np.uint8)
    # Wide enough to read whole cache lines, yet at most an eighth of any table that is not small.
    width = min(
        max(TILE_CELLS // n_rows, 64), max(1 + n_columns // 8, SMALLEST_TILE_CELLS // n_rows)
    )

    def bin_columns(start: int) -> tuple[np.ndarray, ...]:
        values = table[:, start : start + width][rows]
        tile = np.zeros((n_rows, values.shape[1]), np.float32)
        tile[: values.shape[0]] = values.toarray() if sparse.issparse(values) else values
        tile_bins, lower, upper = _bin_tile(tile, max_bins)
        bins[:, start : start + width] = tile_bins
        filled = upper < np.inf
        has_missing = tile_bins.max(axis=0) == MISSING_BIN
        return filled.sum(axis=1), lower[filled], upper[filled], has_missing

    tiles = map_threads(bin_columns, range(0, n_columns, width), n_threads)
    n_bins, lower, upper, has_missing = map(np.concatenate, zip(*tiles, strict=True))
    first_bin = np.concatenate([[0], np.cumsum(n_bins)]).astype(np.intp)
    is_marker, strips = _choose_strips(n_bins, has_missing)
    first_strip = np.searchsorted(strips[:, 0], np.arange(0, n_columns + STRIP_WIDTH, STRIP_WIDTH))
    n_planes = -(-len(strips) // STRIPS_PER_PLANE)
    planes = aligned_zeros(n_planes * n_rows * PLANE_BYTES).reshape(n_planes, n_rows, PLANE_BYTES)
    map_threads(
        lambda i: pack_cuts(bins, strips[i * STRIPS_PER_PLANE :][:STRIPS_PER_PLANE], planes[i]),
        range(n_planes),
        n_threads,
    )
    return BinnedTable(
        bins, first_bin, lower, upper, has_missing, is_marker, strips, first_strip, planes
    )


def _bin_tile(tile: np.ndarray, max_bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the bins, and their least and greatest values by column, padded with infinity."""
    bins = np.empty(tile.shape, np.uint8)
    max_levels = min(MAX_MARKER_LEVELS, max_bins)
    # A few rows usually show that no column is a marker, which saves the passes over all rows.
    for n_rows in (4 * max_levels, len(tile)):
        levels = bin_few_levels(tile[:n_rows], max_levels, bins).T
        needs_sort = levels[:, -1] < np.inf
        if needs_sort.all():
            break
    if not needs_sort.any():
        return bins, levels, levels
    columns = np.ascontiguousarray(tile.T[needs_sort])
    column_bins = np.empty(columns.shape, np.uint8)
    edges = np.full((2, len(levels), MISSING_BIN + 1), np.inf, np.float32)
    edges[:, :, : levels.shape[1]] = levels
    edges[:, needs_sort] = bin_quantiles(columns, np.sort(columns), max_bins, column_bins)
    bins[:, needs_sort] = column_bins.T
    return bins, edges[0], edges[1]


def _choose_strips(n_bins: np.ndarray, has_missing: Bools) -> tuple[Bools, np.ndarray]:
    """Return which columns are markers, and strips that hold every possible cut of them."""
    is_marker = n_bins <= MAX_MARKER_LEVELS
    is_marker &= is_marker.sum() >= MIN_MARKERS
    strips = []
    for start in range(0, len(n_bins), STRIP_WIDTH):
        columns = slice(start, start + STRIP_WIDTH)
        markers = is_marker[columns]
        if markers.sum() < MIN_MARKERS_PER_STRIP:
            is_marker[columns] = False
            continue
        n_levels = n_bins[columns][markers].max()
        strips += [(start, last, False) for last in range(n_levels - 1)]
        if has_missing[columns][markers].any():
            strips += [(start, last, True) for last in range(n_levels - 1)]
            strips.append((start, MISSING_BIN - 1, False))
    return is_marker, np.array(strips, np.int32).reshape(-1, 3)
