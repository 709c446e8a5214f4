"""Sends rows down the trees."""

import numpy as np

from libc.stdint cimport uint8_t

from zaptree._core.matrix cimport Tables, read
from zaptree._core.tree cimport is_out_of_bag


cdef struct Walker:
    int32_t node
    int32_t place  # in the batch of rows


cdef int check_fit(Tree tree, Matrix matrix) except -1:
    if tree is None or tree.n_features != matrix.n_features:
        raise ValueError(f"A tree was not fitted on these {matrix.n_features} features.")
    return 0


cdef int check_rows(const int32_t[::1] rows, Matrix matrix) except -1:
    cdef Py_ssize_t i
    for i in range(rows.shape[0]):
        if not 0 <= rows[i] < matrix.n_rows:
            raise IndexError(f"The matrix has no row {rows[i]}.")
    return 0


cdef void walk(
    const Node* nodes, const NodeDetails* details, Tables view, const int32_t* rows,
    Walker* walkers, Py_ssize_t n, int32_t* leaves,
) noexcept nogil:
    """Move all walkers a level at a time: no step waits for another, and none has to branch."""
    cdef Py_ssize_t i, n_walking
    cdef Walker walker
    if nodes[0].feature < 0:
        for i in range(n):
            leaves[walkers[i].place] = 0
        return
    while n:
        n_walking = 0
        for i in range(n):
            walker = walkers[i]
            walker.node = child(
                nodes, details, walker.node,
                read(view, rows[walker.place], nodes[walker.node].feature),
            )
            leaves[walker.place] = walker.node
            walkers[n_walking] = walker
            n_walking += nodes[walker.node].feature >= 0
        n = n_walking


def add_predictions(
    list trees, Matrix matrix not None, const int32_t[::1] rows, double[::1] sums,
    int32_t[::1] counts, bint out_of_bag,
):
    """Add each tree's prediction to the rows' sums and counts, in the order of the trees."""
    cdef Py_ssize_t i, n_walkers, n = rows.shape[0], n_trees = len(trees)
    cdef Walker[::1] walkers = np.empty(n, [("node", "i4"), ("place", "i4")])
    cdef int32_t[::1] leaves = np.empty(n, np.int32)
    cdef size_t[::1] handles = np.empty(n_trees, np.uintp)
    cdef void* tree
    cdef const uint8_t* bag
    cdef const NodeDetails* details
    cdef Py_ssize_t number, n_bits
    assert sums.shape[0] == counts.shape[0] == n
    check_rows(rows, matrix)
    trees = trees.copy()  # keeps them alive while the GIL is released
    for number in range(n_trees):
        check_fit(trees[number], matrix)
        handles[number] = <size_t><void*>trees[number]
    with nogil:
        for number in range(n_trees):
            tree = <void*>handles[number]
            details, bag = (<Tree>tree).detail_data, (<Tree>tree).bag_data
            n_bits, n_walkers = (<Tree>tree).n_bag_bits, 0
            for i in range(n):
                walkers[n_walkers] = Walker(0, i)
                leaves[i] = -1
                n_walkers += not out_of_bag or is_out_of_bag(bag, n_bits, rows[i])
            walk(
                (<Tree>tree).node_data, details, matrix.view, &rows[0], &walkers[0], n_walkers,
                &leaves[0],
            )
            for i in range(n):
                sums[i] += details[max(leaves[i], 0)].value * (leaves[i] >= 0)
                counts[i] += leaves[i] >= 0


def find_leaves(Tree tree, Matrix matrix not None):
    """Return the leaf that each row reaches."""
    cdef int32_t[::1] rows = np.arange(matrix.n_rows, dtype=np.int32)
    cdef int32_t[::1] leaves = np.empty(matrix.n_rows, np.int32)
    cdef Walker[::1] walkers = np.empty(matrix.n_rows, [("node", "i4"), ("place", "i4")])
    cdef Py_ssize_t i
    check_fit(tree, matrix)
    with nogil:
        for i in range(matrix.n_rows):
            walkers[i] = Walker(0, i)
        walk(
            tree.node_data, tree.detail_data, matrix.view, &rows[0], &walkers[0], matrix.n_rows,
            &leaves[0],
        )
    return np.asarray(leaves)
