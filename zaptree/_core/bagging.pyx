"""Draws each tree's bootstrap sample."""

import numpy as np

from libc.stdint cimport int32_t, uint64_t

from zaptree._core.random cimport draw_below, draw_uniform


class Bagger:
    """Draws rows in proportion to their weight or, given groups, whole groups with equal chances.

    Rows without weight are never drawn, and do not change what else is.
    """

    def __init__(self, weights, groups):
        self.weights, self.groups = weights, groups
        active = np.flatnonzero(weights)
        if groups is None:
            self.units, chances = active, weights[active]
        else:
            self.units = np.unique(groups[active])
            chances = np.ones(len(self.units))
        self.cumulative = self.guide = None
        if chances.min() < chances.max():
            self.cumulative = np.cumsum(chances / chances.max())
            self.cumulative /= self.cumulative[len(chances) - 1]
            self.guide = np.searchsorted(self.cumulative, np.arange(len(chances)) / len(chances))

    def draw(self, Py_ssize_t n_draws, uint64_t seed):
        """Return each row's weight in the tree, and whether it or its group was drawn."""
        cdef const Py_ssize_t[::1] units = self.units, guide = self.guide
        cdef const double[::1] cumulative = self.cumulative
        cdef double[::1] counts = np.zeros(len(self.weights))
        cdef int32_t unit, n_units = units.shape[0]
        cdef bint uniform = self.cumulative is None
        cdef double point
        with nogil:
            for _ in range(n_draws):
                if uniform:
                    unit = draw_below(&seed, n_units)
                else:
                    point = draw_uniform(&seed)
                    unit = guide[<int32_t>(point * n_units)]
                    while cumulative[unit] <= point:
                        unit += 1
                counts[units[unit]] += 1
        drawn = np.asarray(counts)
        if self.groups is None:
            return drawn, drawn > 0
        drawn = drawn[self.groups]
        return drawn * self.weights, drawn > 0
