"""The scanner for markers, which adds up 2,048 cuts at a time with bitwise adders."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint8_t, uint64_t

from zaptree._core.kernels cimport GROUP, PLANE, STRIP, Screen, Sums, allocate
from zaptree._core.node cimport Block, NodeSearch
from zaptree._core.random cimport draw_bits

cdef enum:
    COUNT, WEIGHT, RESPONSE
cdef enum:
    GROUPS_PER_PLANE = 8 * PLANE // GROUP

cdef double MAX_TOTAL = 2.0 ** 30
cdef double STEPS_PER_ITEM = 512  # more steps cost more adders, and fewer cost more recounts
# In a small node, thousands of cuts part the items alike, and are recognised by their totals.
cdef int MAX_ITEMS_WITH_TIES = 32
cdef double STEPS_WITH_TIES = 2.0 ** 24 - MAX_ITEMS_WITH_TIES


@cython.final
cdef class CutScanner(Scanner):
    """Bounds every cut of every marker, and asks the sampler only about those that could win.

    Quantities that are not whole numbers are rounded for the bound, and recounted to settle.
    """

    def __init__(self, NodeSearch node, FeatureSampler sampler, size_t max_items):
        cdef int i
        self.node, self.sampler = node, sampler
        memory = node.memory
        self.bounds = <float*>allocate(memory, GROUP, sizeof(float))
        self.totals = <int32_t*>allocate(memory, 3 * GROUP, sizeof(int32_t))
        self.values = <double*>allocate(memory, max_items, sizeof(double))
        self.integers = <int32_t*>allocate(memory, max_items, sizeof(int32_t))
        self.carries = <Plane*>allocate(memory, max_items + 3, sizeof(Plane))
        for i in range(3):
            self.quantities[i].sums = <Plane*>allocate(memory, MAX_DIGITS, sizeof(Plane))
            self.quantities[i].rows = <int32_t*>allocate(
                memory, MAX_DIGITS * max_items, sizeof(int32_t)
            )

    cdef void scan(self) noexcept nogil:
        cdef const Block* block = self.node.block
        cdef const Sums* items = self.node.items
        cdef Digits* quantities = self.quantities
        cdef Sums scale = self.node.scale
        cdef double lowest = self.node.lowest
        cdef int32_t i, n = self.node.n_items
        for i in range(n):
            self.values[i] = items[i].count
        self.write_digits(&quantities[COUNT])
        for i in range(n):
            self.values[i] = items[i].weight
        self.write_digits(&quantities[WEIGHT])
        for i in range(n):
            self.values[i] = max(items[i].response - lowest * items[i].weight, 0)
        self.write_digits(&quantities[RESPONSE])

        cdef double mean = (self.node.mean - lowest) * self.node.total.weight * scale.residual
        cdef double weight_slack = quantities[WEIGHT].error * scale.weight
        cdef Screen screen = self.node.screen_with(
            weight_slack, quantities[RESPONSE].error * scale.residual + mean * (weight_slack + 5e-7)
        )
        # A tie between groups goes to the first, so their order is random.
        cdef uint64_t order = draw_bits(&self.sampler.state)
        cdef int32_t plane, group, j, k, n_groups = (block.n_strips + 7) // 8
        cdef int32_t n_planes = (n_groups + GROUPS_PER_PLANE - 1) // GROUPS_PER_PLANE
        for j in range(n_planes):
            plane = in_turn(j, n_planes, order)
            for i in range(3):
                self.node.kernels.sum_digits(
                    block.planes + plane * block.n_rows, quantities[i].rows, quantities[i].ends,
                    quantities[i].n_digits, self.carries, quantities[i].sums,
                )
            for k in range(GROUPS_PER_PLANE):
                group = in_turn(k, GROUPS_PER_PLANE, order >> 32)
                self.group = plane * GROUPS_PER_PLANE + group
                if self.group >= n_groups:
                    continue
                for i in range(3):
                    self.node.kernels.read_digits(
                        quantities[i].sums, quantities[i].n_digits, group, self.totals + i * GROUP
                    )
                top = self.node.kernels.bound_cuts(
                    self.totals, quantities[WEIGHT].unit * scale.weight,
                    quantities[RESPONSE].unit * scale.residual, mean, screen, self.bounds,
                )
                self.group_has_best = False
                self.settle_batch(GROUP, top)

    cdef void write_digits(self, Digits* digits) noexcept nogil:
        """Express `values` as integers whose total fits 31 bits, and list the rows by digit."""
        cdef const double* values = self.values
        cdef const int32_t* item_rows = self.node.item_rows
        cdef int32_t* integers = self.integers
        cdef int32_t* rows = digits.rows
        cdef int32_t i, digit, n = self.node.n_items, n_listed = 0, total = 0, used = 0
        cdef double error, exact_total = 0, net_error = 0, gross_error = 0, steps = 1
        cdef bint whole = True
        for i in range(n):
            exact_total += values[i]
            whole &= values[i] == <int32_t>min(values[i], MAX_TOTAL)
        if not whole or exact_total > MAX_TOTAL:
            steps = n * STEPS_PER_ITEM if n > MAX_ITEMS_WITH_TIES else STEPS_WITH_TIES
            steps = min(min(steps, MAX_TOTAL) / exact_total, 1e300)
        for i in range(n):
            integers[i] = <int32_t>(values[i] * steps + 0.5)
            total += integers[i]
            used |= integers[i]
            error = integers[i] - values[i] * steps
            net_error += error
            gross_error += fabs(error)
        digits.unit, digits.total = 1 / steps, total
        digits.error = (gross_error + fabs(net_error)) / 2 / steps
        digit = 0
        while digit == 0 or total >> digit:
            if used >> digit & 1:
                for i in range(n):
                    rows[n_listed] = item_rows[i]
                    n_listed += integers[i] >> digit & 1
            digits.ends[digit] = n_listed
            digit += 1
        digits.n_digits = digit

    cdef void settle(self, int candidate) noexcept nogil:
        cdef const Block* block = self.node.block
        cdef const int32_t* strip = block.strips + 3 * (8 * self.group + candidate // STRIP)
        cdef const uint8_t* cuts
        cdef int32_t i, column = strip[0] + candidate % STRIP, bit = candidate // STRIP
        cdef Sums left = Sums(0, 0, 0, 0)
        cdef double goes_left
        cdef int32_t weight = self.totals[WEIGHT * GROUP + candidate]
        cdef int32_t response = self.totals[RESPONSE * GROUP + candidate]
        if not self.sampler.includes(block.first_feature + column):
            return
        if self.quantities[WEIGHT].error == 0 and self.quantities[RESPONSE].error == 0:
            left.weight = weight * self.quantities[WEIGHT].unit
            left.response = (
                self.node.lowest * left.weight + response * self.quantities[RESPONSE].unit
            )
        else:
            cuts = <const uint8_t*>(block.planes + self.group // GROUPS_PER_PLANE * block.n_rows)
            cuts += self.group % GROUPS_PER_PLANE * STRIP + candidate % STRIP
            for i in range(self.node.n_items):
                goes_left = cuts[<Py_ssize_t>self.node.item_rows[i] * PLANE] >> bit & 1
                left.weight += goes_left * self.node.items[i].weight
                left.response += goes_left * self.node.items[i].response
        left.count = self.totals[COUNT * GROUP + candidate]
        gain = self.node.gain(left)
        if gain > self.node.best.gain or (gain == self.node.best.gain and self.group_has_best):
            self.group_has_best |= self.node.offer(gain, column, strip[1], strip[2])
        elif gain == gain and self.node.n_items <= MAX_ITEMS_WITH_TIES:
            self.node.kernels.drop_equal_cuts(
                self.totals, weight, response, self.quantities[WEIGHT].total - weight,
                self.quantities[RESPONSE].total - response, self.bounds,
            )


cdef inline int32_t in_turn(int32_t step, int32_t n, uint64_t order) noexcept nogil:
    """Go round 0 … n − 1, from a start and in a direction that the bits of `order` give."""
    cdef int32_t place = (step + (order >> 1 & 0xFFFFFF)) % n
    return n - 1 - place if order & 1 else place
