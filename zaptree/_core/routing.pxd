from libc.stdint cimport int32_t

from zaptree._core.matrix cimport Matrix
from zaptree._core.tree cimport Node, NodeDetails, Tree


cdef int check_fit(Tree tree, Matrix matrix) except -1
cdef int check_rows(const int32_t[::1] rows, Matrix matrix) except -1


cdef inline int32_t child(
    const Node* nodes, const NodeDetails* details, int32_t at, float value
) noexcept nogil:
    if value != value:
        return nodes[at].left + (not details[at].missing_left)
    return nodes[at].left + (value > nodes[at].threshold)
