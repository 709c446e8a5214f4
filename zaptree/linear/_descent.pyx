"""Coordinate descent on the quadratic model of one Newton step.

The gradient comes in exact, and only the model's curvature is held in single precision. That
halves the memory traffic, and the next Newton step corrects the little that it costs.
"""

from libc.math cimport INFINITY, copysign, fabs, fmax, sqrt
from cython cimport floating
from scipy.linalg.cython_blas cimport daxpy, saxpy, sdot

import numpy as np

cdef int ONE = 1
# BLAS keeps so short a run on one thread. SciPy's threads would fight NumPy's for the cores.
cdef int RUN = 8192


cdef inline void add_multiple(int n, floating step, floating *source, floating *out) noexcept nogil:
    cdef int length
    while n:
        length = min(n, RUN)
        if floating is float:
            saxpy(&length, &step, source, &ONE, out, &ONE)
        else:
            daxpy(&length, &step, source, &ONE, out, &ONE)
        n, source, out = n - length, source + length, out + length


cdef class Columns:
    """Chosen columns of the block `table[rows]`, with their part of the quadratic model.

    `rows` is None where the table has a row for each record.
    `gradient`, `origin` and `coefs` have an entry per chosen column. `descend` updates `coefs`.
    """

    cdef const double[::1] values  # the table by column: every cell, or a CSC matrix's data
    cdef const Py_ssize_t[::1] cell_rows  # the table row of each value, if sparse
    cdef const Py_ssize_t[::1] sources  # where each chosen column starts in `values`
    cdef const Py_ssize_t[::1] starts  # where it starts in `units`; one more entry ends the last
    cdef const Py_ssize_t[::1] rows
    cdef const double[::1] curvature  # of each record
    cdef const double[::1] gradient
    cdef const double[::1] origin  # the coefficients where the gradient was taken
    cdef double[::1] coefs
    cdef double[::1] last_coefs  # after the previous sweep
    cdef double[::1] norms  # each column's curvature
    cdef double[::1] inverse_roots  # 1 / root of each table row's curvature, or 0
    cdef double[::1] totals  # scratch, by table row
    cdef float[::1] units  # the columns, times the rows' roots
    cdef float[::1] before  # the weighted change in log mean by table row, as a sweep begins
    cdef float[::1] current
    cdef Py_ssize_t[::1] order
    cdef unsigned long long state  # of the generator that shuffles `order`
    cdef int n_rows
    cdef bint is_sparse, is_plain
    cdef double l1, l2

    def __init__(self, table, rows, chosen, curvature, gradient, origin, coefs, l1, l2):
        self.n_rows, self.is_plain = table.shape[0], rows is None
        self.is_sparse = not isinstance(table, np.ndarray)
        if self.is_sparse:
            self.values, self.cell_rows = table.data, table.indices
            self.sources = table.indptr[chosen]
            self.starts = np.append(0, (table.indptr[chosen + 1] - self.sources).cumsum())
        else:
            self.values = table.ravel(order="F")
            self.sources = chosen * self.n_rows
            self.starts = np.arange(len(chosen) + 1) * self.n_rows
        self.rows, self.curvature, self.gradient, self.coefs = rows, curvature, gradient, coefs
        self.origin, self.last_coefs, self.l1, self.l2 = origin, coefs.copy(), l1, l2
        self.norms, self.order = np.empty(len(chosen)), np.arange(len(chosen))
        self.inverse_roots, self.totals = np.empty((2, self.n_rows))
        self.before, self.current = np.empty((2, self.n_rows), np.float32)
        self.units = np.empty(self.starts[len(chosen)], np.float32)
        with nogil:
            self.weigh()

    cdef void weigh(self) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef int length
        cdef double *roots = &self.totals[0]
        cdef const double *column
        cdef float *unit
        self.fold(NULL)
        for i in range(self.n_rows):
            roots[i] = sqrt(roots[i])
        for i in range(self.n_rows):  # apart from the roots, this loop is vectorised
            self.inverse_roots[i] = 1 / roots[i] if roots[i] > 1e-15 else 0
        for j in range(self.norms.shape[0]):
            length = self.length(j)
            column, unit = &self.values[self.sources[j]], &self.units[self.starts[j]]
            if self.is_sparse:
                for i in range(length):
                    unit[i] = column[i] * roots[self.cell_rows[self.sources[j] + i]]
            else:
                for i in range(length):
                    unit[i] = column[i] * roots[i]
            self.norms[j] = sdot(&length, unit, &ONE, unit, &ONE)

    cdef inline void fold(self, const double *values) noexcept nogil:
        """Set `totals` to each table row's sum of curvature, times the records' values if given."""
        cdef Py_ssize_t i
        cdef double *totals = &self.totals[0]
        if self.is_plain:
            for i in range(self.n_rows):
                totals[i] = self.curvature[i] * (values[i] if values else 1)
            return
        for i in range(self.n_rows):
            totals[i] = 0
        for i in range(self.rows.shape[0]):
            totals[self.rows[i]] += self.curvature[i] * (values[i] if values else 1)

    cdef inline void unfold(self, double *change) noexcept nogil:
        """Add each table row's entry of `totals` to its records."""
        cdef Py_ssize_t i
        for i in range(self.curvature.shape[0]):
            change[i] += self.totals[i if self.is_plain else self.rows[i]]

    cdef double sweep(self, double[::1] change) noexcept nogil:
        """Update each coefficient once, and return the sum of curvature × move²."""
        cdef Py_ssize_t i, j
        cdef double slope, bend, target, step, moves = 0
        cdef double *totals = &self.totals[0]
        self.fold(&change[0])
        for i in range(self.n_rows):
            self.before[i] = self.current[i] = totals[i] * self.inverse_roots[i]

        self.shuffle()
        for i in range(self.order.shape[0]):
            j = self.order[i]
            bend = self.norms[j] + self.l2
            if bend == 0:
                continue
            slope = self.gradient[j] + self.dot(j)
            target = self.norms[j] * self.coefs[j] - slope
            target = copysign(fmax(fabs(target) - self.l1, 0), target) / bend
            step = target - self.coefs[j]
            if step != 0:
                self.coefs[j] = target
                self.add(j, step)
                moves += bend * step * step

        for i in range(self.n_rows):
            totals[i] = (self.current[i] - self.before[i]) * self.inverse_roots[i]
        self.unfold(&change[0])
        return moves

    cdef void shuffle(self) noexcept nogil:
        """Reorder the columns, since correlated ones converge far more slowly in a fixed order."""
        cdef Py_ssize_t i, j
        for i in range(1, self.order.shape[0]):
            self.state = self.state * 6364136223846793005ULL + 1  # Knuth's multiplier
            j = ((self.state >> 32) * (i + 1)) >> 32
            self.order[i], self.order[j] = self.order[j], self.order[i]

    cdef double own_value(self) noexcept nogil:
        """Return these columns' terms of the model: the linear one, and the change in penalty."""
        cdef Py_ssize_t j
        cdef double old, new, value = 0
        for j in range(self.coefs.shape[0]):
            old, new = self.origin[j], self.coefs[j]
            value += (new - old) * (self.gradient[j] + self.l2 * (new + old) / 2)
            value += self.l1 * (fabs(new) - fabs(old))
        return value

    cdef inline Py_ssize_t length(self, Py_ssize_t j) noexcept nogil:
        return self.starts[j + 1] - self.starts[j]

    cdef inline double dot(self, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t k, shift = self.sources[j] - self.starts[j]
        cdef double even = 0, odd = 0  # two sums, so that neither addition waits for the other
        if not self.is_sparse:
            return sdot(&self.n_rows, &self.units[self.starts[j]], &ONE, &self.current[0], &ONE)
        for k in range(self.starts[j], self.starts[j + 1]):
            even, odd = odd, even + self.units[k] * self.current[self.cell_rows[k + shift]]
        return even + odd

    cdef inline void add(self, Py_ssize_t j, float step) noexcept nogil:
        cdef Py_ssize_t k, shift = self.sources[j] - self.starts[j]
        if not self.is_sparse:
            add_multiple(self.n_rows, step, &self.units[self.starts[j]], &self.current[0])
            return
        for k in range(self.starts[j], self.starts[j + 1]):
            self.current[self.cell_rows[k + shift]] += step * self.units[k]

    def add_change(self, double[::1] change):
        """Add the change that these columns make to each log mean, in double precision."""
        cdef double *out = &self.totals[0]
        cdef Py_ssize_t j, k
        cdef double step
        with nogil:
            for k in range(self.n_rows):
                out[k] = 0
            for j in range(self.coefs.shape[0]):
                step = self.coefs[j] - self.origin[j]
                if step == 0:
                    continue
                if self.is_sparse:
                    for k in range(self.sources[j], self.sources[j] + self.length(j)):
                        out[self.cell_rows[k]] += step * self.values[k]
                else:
                    add_multiple(self.n_rows, step, <double *> &self.values[self.sources[j]], out)
            self.unfold(&change[0])


def working_set(
    const double[::1] coefs,
    const double[::1] gradient,
    const double[::1] mean_squares,
    double mean_count,
    Py_ssize_t n_free,
    double l1,
    double l2,
):
    """Return the penalised columns that are in the model or ought to enter, and the error.

    That is the largest gap in any column's optimality condition, squared and over its curvature.
    """
    chosen = np.empty(coefs.shape[0], np.intp)
    cdef Py_ssize_t[::1] columns = chosen
    cdef Py_ssize_t j, n_chosen = 0
    cdef double gap, bend, error = 0
    for j in range(coefs.shape[0]):
        gap, bend = gradient[j], mean_squares[j] * mean_count
        if j >= n_free:
            if coefs[j] == 0 and fabs(gap) <= l1:
                continue
            columns[n_chosen] = j
            n_chosen += 1
            gap += l2 * coefs[j] + copysign(l1, coefs[j] if coefs[j] != 0 else -gap)
            bend += l2
        gap = gap * gap / bend
        if gap > error or gap != gap:  # a NaN must not pass for optimal
            error = gap
    return chosen[:n_chosen], error


def descend(
    list parts, const double[::1] curvature, double[::1] change, double limit, int max_sweeps
):
    """Sweep all parts until one sweep's squared moves sum to no more than `limit`.

    `change` is each record's change in log mean so far. Linked markers make plain sweeps zigzag,
    so each sweep starts from a point that Nesterov's momentum has carried ahead, until that fails.
    """
    cdef Columns part
    cdef double[::1] last_change = np.array(change)
    cdef double moves, value, momentum, last_value = INFINITY
    cdef int sweeps = 0, run = 0
    cdef Py_ssize_t i
    while True:
        moves = value = 0
        for part in parts:
            with nogil:
                moves += part.sweep(change)
                value += part.own_value()
        sweeps += 1
        if moves <= limit or sweeps >= max_sweeps:
            return
        for i in range(change.shape[0]):
            value += curvature[i] * change[i] * change[i] / 2
        run = run + 1 if value < last_value else 1
        last_value, momentum = value, (run - 1.0) / (run + 2.0)
        carry(change, last_change, momentum)
        for part in parts:
            carry(part.coefs, part.last_coefs, momentum)


cdef void carry(double[::1] values, double[::1] last, double momentum) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        values[i], last[i] = values[i] + momentum * (values[i] - last[i]), values[i]
