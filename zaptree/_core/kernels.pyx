# distutils: define_macros=ZAPTREE_DEFINE_KERNELS=1
"""Chooses the instruction set of the vector kernels, and provides their aligned memory."""

import os

import numpy as np

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer

AVAILABLE = ("portable", "avx2", "avx512")[:HIGHEST_LEVEL + 1]

cdef Kernels chosen


def use_kernels(name):
    """Make later fits use one of the `AVAILABLE` instruction sets."""
    global chosen
    if name not in AVAILABLE:
        raise ValueError(f"ZAPTREE_KERNELS must be one of {AVAILABLE} on this CPU, not {name!r}.")
    cdef int level = AVAILABLE.index(name)
    chosen = KERNELS_OF_LEVEL(level)


use_kernels(os.environ.get("ZAPTREE_KERNELS") or max(AVAILABLE, key=AVAILABLE.index))


cdef Kernels chosen_kernels() noexcept:
    return chosen


cdef void* start_of(array) except? NULL:
    """Return the memory of a C-contiguous array, which the caller keeps alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start


cdef const void* address(array, dtype) except? NULL:
    assert array.dtype == dtype
    return start_of(array)


def aligned_zeros(size_t n_bytes):
    """Return zero bytes that start on a cache line, so that no vector load straddles two."""
    memory = np.zeros(n_bytes + 64, np.uint8)
    cdef size_t start = -<size_t>start_of(memory) % 64
    return memory[start:start + n_bytes]


cdef void* allocate(list owner, size_t n_items, size_t item_size) except NULL:
    """Return zeroed memory that lives as long as `owner`. Failure is a MemoryError."""
    memory = aligned_zeros(max(n_items, <size_t>1) * item_size)
    owner.append(memory)
    return start_of(memory)
