from libc.stdint cimport int32_t, uint8_t


cdef struct Node:  # all that a step down the tree reads
    double threshold    # values up to this go left
    int32_t feature     # -1 at a leaf
    int32_t left        # the right child follows it


cdef packed struct NodeDetails:
    double value        # the mean response
    double impurity
    double weight
    int32_t n_records
    uint8_t missing_left


cdef class Tree:
    cdef readonly object nodes
    cdef readonly object details
    cdef readonly object bag        # a bit for each training row that may not score this tree
    cdef readonly Py_ssize_t n_features
    cdef const Node* node_data
    cdef const NodeDetails* detail_data
    cdef const uint8_t* bag_data
    cdef Py_ssize_t n_bag_bits


cdef inline bint is_out_of_bag(const uint8_t* bag, Py_ssize_t n_bits, int32_t row) noexcept nogil:
    return row < n_bits and not bag[row >> 3] >> (row & 7) & 1
