# SplitMix64: a generator whose whole state is one integer, the same on every platform.

from libc.stdint cimport int32_t, uint64_t


cdef inline uint64_t scramble(uint64_t value) noexcept nogil:
    value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9ULL
    value = (value ^ (value >> 27)) * 0x94D049BB133111EBULL
    return value ^ (value >> 31)


cdef inline uint64_t draw_bits(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    return scramble(state[0])


cdef inline double draw_uniform(uint64_t* state) noexcept nogil:
    return <long long>(draw_bits(state) >> 11) * (1.0 / 9007199254740992.0)


cdef inline int32_t draw_below(uint64_t* state, int32_t n) noexcept nogil:
    return <int32_t>(draw_uniform(state) * n)
