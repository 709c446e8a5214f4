"""Grows a tree depth first, in one call without the GIL."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, uint64_t

from zaptree._core.kernels cimport allocate
from zaptree._core.node cimport Record
from zaptree._core.random cimport draw_bits
from zaptree._core.splitter cimport Splitter
from zaptree._core.tree cimport Node

from zaptree._core.tree import NODE

cdef double CELLS_BETWEEN_CHECKS = 1e8  # about a tenth of a second


cdef struct Task:
    int32_t node
    int32_t start
    int32_t n_records
    int32_t depth


@cython.final
cdef class TreeBuilder:
    """Holds the memory for growing one tree after another on one thread.

    A node's value is origin + unit · its mean response. `checkpoint` is called now and then with
    the GIL, and may raise to stop the tree.
    """

    cdef Splitter splitter
    cdef const double[::1] response
    cdef const double[::1] saturated    # each row's score in a leaf of its own
    cdef int32_t min_split, max_depth
    cdef Py_ssize_t max_records
    cdef double origin, unit
    cdef object checkpoint
    cdef Record* records
    cdef Task* tasks
    cdef Node[::1] nodes
    cdef double* saturated_sums

    def __init__(
        self, blocks, criterion, response, saturated, *, origin, unit, max_records, max_features,
        min_samples_leaf, min_samples_split, max_depth, checkpoint,
    ):
        self.splitter = Splitter(blocks, criterion, max_features, min_samples_leaf, max_records)
        self.response, self.saturated, self.checkpoint = response, saturated, checkpoint
        self.min_split = max(min_samples_split, 2 * min_samples_leaf)
        self.max_depth, self.max_records = max_depth, max_records
        self.origin, self.unit = origin, unit
        max_nodes = 2 * (max_records // min_samples_leaf) + 1
        memory = self.splitter.node.memory
        self.records = <Record*>allocate(memory, max_records + 1, sizeof(Record))
        self.tasks = <Task*>allocate(memory, max_nodes, sizeof(Task))
        self.saturated_sums = <double*>allocate(memory, max_nodes, sizeof(double))
        self.nodes = np.empty(max_nodes, NODE)

    def grow(self, const double[::1] weights, uint64_t seed):
        """Return the nodes of a tree on the rows with weight. They last until the next call."""
        cdef int32_t row, n_records = 0, n_nodes
        assert weights.shape[0] == self.response.shape[0]
        with nogil:
            for row in range(weights.shape[0]):
                self.records[n_records] = Record(weights[row], self.response[row], row)
                n_records += weights[row] > 0
                if n_records > self.max_records:
                    raise ValueError("More rows have weight than the builder has room for.")
            n_nodes = self.grow_nodes(n_records, seed)
            self.set_impurities(n_nodes)
        return self.nodes.base[:n_nodes]

    cdef int32_t grow_nodes(self, int32_t n_records, uint64_t seed) except -1 nogil:
        cdef int32_t i, n_nodes = 1, n_tasks = 1
        cdef double cells = 0, saturated
        cdef Record* records
        cdef Node* node
        cdef Task task
        cdef bint varies
        self.splitter.start_tree(draw_bits(&seed))
        self.tasks[0] = Task(0, 0, n_records, 0)
        while n_tasks:
            n_tasks -= 1
            task = self.tasks[n_tasks]
            records = self.records + task.start
            varies = self.splitter.node.start(records, task.n_records, draw_bits(&seed))
            node = &self.nodes[task.node]
            node[0] = Node(
                threshold=0, value=self.origin + self.unit * self.splitter.node.mean,
                impurity=-self.splitter.node.score, weight=self.splitter.node.total.weight,
                feature=-1, left=-1, n_records=task.n_records, missing_left=False,
            )
            if (
                varies and task.n_records >= self.min_split and task.depth < self.max_depth
                and self.splitter.find_split()
            ):
                partition = self.splitter.partition(records)
                node.feature, node.left = self.splitter.node.best.feature, n_nodes
                node.threshold, node.missing_left = partition.threshold, partition.missing_left
                self.tasks[n_tasks] = Task(
                    n_nodes + 1, task.start + partition.n_left, task.n_records - partition.n_left,
                    task.depth + 1,
                )
                self.tasks[n_tasks + 1] = Task(
                    n_nodes, task.start, partition.n_left, task.depth + 1
                )
                n_nodes += 2
                n_tasks += 2
            else:
                saturated = 0
                for i in range(task.n_records):
                    saturated += records[i].weight * self.saturated[records[i].row]
                self.saturated_sums[task.node] = saturated

            cells += <double>task.n_records * self.splitter.sampler.max_features
            if cells > CELLS_BETWEEN_CHECKS:
                cells = 0
                with gil:
                    self.checkpoint()
        return n_nodes

    cdef void set_impurities(self, int32_t n_nodes) noexcept nogil:
        """Impurity is the score per unit weight that a perfect fit would add to the node's."""
        cdef double* sums = self.saturated_sums
        cdef int32_t i, left
        for i in range(n_nodes - 1, -1, -1):
            left = self.nodes[i].left
            if left > 0:
                sums[i] = sums[left] + sums[left + 1]
            self.nodes[i].impurity = max(self.nodes[i].impurity + sums[i], 0) / self.nodes[i].weight
