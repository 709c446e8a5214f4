from libc.stdint cimport int32_t

from zaptree._core.kernels cimport Plane
from zaptree._core.node cimport Scanner
from zaptree._core.sampling cimport FeatureSampler


cdef enum:
    MAX_DIGITS = 32


cdef struct Digits:  # one quantity of each item, as an integer in binary
    double unit                 # the value of 1
    double error                # the most that rounding can move a sum over any set of items
    int32_t total
    int n_digits                # of the total
    int32_t ends[MAX_DIGITS]
    int32_t* rows               # the table rows with digit 0 set, then those with digit 1, …
    Plane* sums                 # the digits of the current plane's sums


cdef class CutScanner(Scanner):
    cdef FeatureSampler sampler
    cdef Digits quantities[3]   # count, weight, and response above the node's lowest
    cdef double* values
    cdef int32_t* integers
    cdef Plane* carries
    cdef int32_t* totals        # (quantity, cut) for the current group
    cdef Py_ssize_t group
    cdef bint group_has_best

    cdef void scan(self) noexcept nogil
    cdef void write_digits(self, Digits* digits) noexcept nogil
