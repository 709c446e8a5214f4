"""A fitted tree, as plain arrays that are checked before compiled code follows them."""

import numpy as np

cimport cython

NODE = np.dtype([("threshold", "f8"), ("feature", "i4"), ("left", "i4")])
NODE_DETAILS = np.dtype(
    [("value", "f8"), ("impurity", "f8"), ("weight", "f8"), ("n_records", "i4"),
     ("missing_left", "u1")]
)


cdef frozen_copy(array, dtype):
    array = np.asarray(array)
    if array.ndim != 1 or array.dtype.newbyteorder("=") != dtype:
        raise ValueError(f"The tree is damaged: expected a 1-D array of {dtype}.")
    return np.frombuffer(array.astype(dtype, copy=False).tobytes(), dtype)


@cython.final
cdef class Tree:
    """Node 0 is the root, and children come after their parent."""

    def __cinit__(self, nodes, details, bag, Py_ssize_t n_features):
        self.nodes = frozen_copy(nodes, NODE)
        self.details = frozen_copy(details, NODE_DETAILS)
        self.bag = frozen_copy(bag, np.dtype(np.uint8))
        self.n_features = n_features
        self.node_data = <const Node*><const char*>self.nodes.base
        self.detail_data = <const NodeDetails*><const char*>self.details.base
        self.bag_data = <const uint8_t*><const char*>self.bag.base
        self.n_bag_bits = 8 * len(self.bag)

        cdef Py_ssize_t i, n_nodes = len(self.nodes)
        if not n_nodes or n_nodes != len(self.details):
            raise ValueError("The tree is damaged: its arrays are empty or differ in length.")
        cdef uint8_t[::1] has_parent = np.zeros(n_nodes, np.uint8)
        with nogil:
            for i in range(n_nodes):
                if not is_sound(self, i, n_nodes, &has_parent[0]):
                    raise ValueError(f"The tree is damaged at node {i}.")

    def __reduce__(self):
        return Tree, (self.nodes, self.details, self.bag, self.n_features)


cdef inline bint is_sound(
    Tree tree, Py_ssize_t i, Py_ssize_t n_nodes, uint8_t* has_parent
) noexcept nogil:
    cdef Node node = tree.node_data[i]
    cdef double value = tree.detail_data[i].value
    if has_parent[i] != (i > 0) or value - value != 0:
        return False
    if node.feature == -1:
        return node.left == -1
    if not (0 <= node.feature < tree.n_features and i < node.left < n_nodes - 1):
        return False
    if node.threshold != node.threshold or has_parent[node.left] or has_parent[node.left + 1]:
        return False
    has_parent[node.left] = has_parent[node.left + 1] = True
    return True
