/* The vector loops of the split search.
 *
 * Each is written once, in plain C, and compiled once per instruction set. All versions do the
 * same IEEE operations in the same order, so they give the same bits and the same trees. */
#ifndef ZAPTREE_KERNELS_H
#define ZAPTREE_KERNELS_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __GNUC__
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static __forceinline
#endif
#define EACH(i, n) for (int i = 0; i < (n); i++)

enum {
    LANES = 16,      /* columns that are sorted side by side */
    HISTOGRAMS = 4,  /* columns that are counted in one pass over the rows */
    N_BINS = 256,
    STRIP = 64,      /* neighbouring columns that share a cut */
    GROUP = 512,     /* cuts that are scored together: eight strips, one bit each per byte */
    PLANE = 256      /* bytes of a row's cuts that are added together: four groups */
};

/* Sums over a set of rows. The residual is weight * (response - the node's mean). */
typedef struct { double count, weight, residual, response; } Sums;
/* The same in single precision, with weight and residual as shares of the node's. */
typedef struct { float count, weight, residual, unused; } Shares;
/* One bit for each of 8 * PLANE cuts. */
typedef struct { uint64_t word[PLANE / 8]; } Plane;
/* What `bound_gain` needs to know of the node. The slacks cover all rounding in its inputs. */
typedef struct { float min_count, max_count, skew, weight_slack, residual_slack; } Screen;

/* An upper bound on a split's gain, or -1 if a child would be too small (docs/architecture.md). */
INLINE float bound_gain(Screen screen, float count, float weight, float residual) {
    float left = weight - screen.weight_slack, right = (1 - screen.weight_slack) - weight;
    float size = fabsf(residual) + screen.residual_slack, product = left * right;
    float inverse = 1 / (product > 1e-18f ? product : 1e-18f);
    float low_inverse = inverse * (residual < 0 ? 1 - weight : weight);
    float bound = size * size * (inverse + screen.skew * size * low_inverse * low_inverse);
    return (count >= screen.min_count) & (count <= screen.max_count) ? bound : -1;
}

/* Bounds are -1 or positive, so they order as their bits do, and integer loops vectorise. */
INLINE int32_t as_bits(float value) { int32_t bits; memcpy(&bits, &value, 4); return bits; }

INLINE float largest(const float *bounds, int n) {
    int32_t top = as_bits(-1);
    EACH(i, n) top = as_bits(bounds[i]) > top ? as_bits(bounds[i]) : top;
    float value;
    memcpy(&value, &top, 4);
    return value;
}

/* The first index from `start` whose bound reaches `floor` >= 0, or n. */
INLINE int find_bound(const float *bounds, int start, int n, float floor) {
    for (; start + 32 <= n; start += 32) {
        uint32_t reached = 0;
        EACH(i, 32) reached |= bounds[start + i] >= floor ? 1u << i : 0;
        if (reached) {
            while (!(reached & 255)) reached >>= 8, start += 8;
            break;
        }
    }
    while (start < n && bounds[start] < floor) start++;
    return start;
}

INLINE void order_pair(uint16_t *__restrict low, uint16_t *__restrict high) {
    uint16_t a[LANES], b[LANES];
    EACH(lane, LANES) a[lane] = low[lane] < high[lane] ? low[lane] : high[lane];
    EACH(lane, LANES) b[lane] = low[lane] < high[lane] ? high[lane] : low[lane];
    memcpy(low, a, sizeof a), memcpy(high, b, sizeof b);
}

/* Sort each lane of n >= 2 keys (bin << 8 | item), and bound the split after every position. */
INLINE float bound_sorted(uint16_t *__restrict keys, int n, int n_lanes, const Shares *items,
                          Shares *__restrict left, Screen screen, float *__restrict bounds) {
    int half = 1;
    while (2 * half < n) half *= 2;
    for (int p = half; p; p /= 2)  /* Batcher's merge exchange */
        for (int q = 2 * half, r = 0, d = p; q > p; q /= 2, r = p, d = q - p)
            for (int i = r; i + d < n; i = (((i | p) + 1) & ~p) | r)
                order_pair(keys + i * LANES, keys + (i + d) * LANES);
    n = (n - 1) * LANES;
    for (int first = 0; first < n_lanes; first += 4) {
        float sum[4][4] = {{0}};
        for (int at = first; at < n; at += LANES) EACH(lane, 4) {
            const float *item = &items[keys[at + lane] & 255].count;
            EACH(field, 4) sum[lane][field] += item[field];
            memcpy(&left[at + lane], sum[lane], sizeof(Shares));
        }
    }
    EACH(i, n) {
        float bound = bound_gain(screen, left[i].count, left[i].weight, left[i].residual);
        bounds[i] = (keys[i] ^ keys[i + LANES]) > 255 ? bound : -1;
    }
    return largest(bounds, n);
}

INLINE void add_sums(Sums *total, Sums more) {
    Sums sum = {total->count + more.count, total->weight + more.weight,
                total->residual + more.residual, total->response + more.response};
    *total = sum;
}

INLINE void fill_histograms(const uint8_t *bins, ptrdiff_t stride, const int32_t *__restrict columns,
                            const int32_t *rows, const Sums *items, int n, Sums *__restrict cells) {
    EACH(i, n) {
        const uint8_t *row = bins + rows[i] * stride;
        Sums item = items[i];
        EACH(h, HISTOGRAMS) add_sums(&cells[h * N_BINS + row[columns[h]]], item);
    }
}

/* Add up the first n cells, from `sum` on, and bound the split after each. */
INLINE float bound_histogram(const Sums *cells, int n, Sums sum, Sums scale, Sums *__restrict left,
                             Screen screen, float *__restrict bounds) {
    EACH(i, n) add_sums(&sum, cells[i]), left[i] = sum;
    EACH(i, n)
        bounds[i] = bound_gain(screen, (float)left[i].count, (float)(left[i].weight * scale.weight),
                               (float)(left[i].residual * scale.residual));
    return largest(bounds, n);
}

INLINE void add_two(Plane *sum, const Plane *a, const Plane *b, Plane *carry) {
    Plane next;
    EACH(w, PLANE / 8) {
        uint64_t x = a->word[w], y = b->word[w], z = sum->word[w];
        sum->word[w] = x ^ y ^ z;
        next.word[w] = (x & y) | (z & (x ^ y));
    }
    EACH(w, PLANE / 8) carry->word[w] = next.word[w];
}

/* For every cut, total an integer over the rows on its left, one binary digit at a time.
 * rows[ends[d - 1]:ends[d]] are the rows whose integer has digit d set. */
INLINE void sum_digits(const Plane *planes, const int32_t *rows, const int32_t *ends, int n_digits,
                       Plane *carries, Plane *digits) {
    static const Plane none = {{0}};
    int at = 0, n_carries = 0;
    EACH(d, n_digits) {
        int taken = 0, made = 0, end = ends[d];
        const Plane *first = n_carries & 1 ? &carries[taken++] : &none;
        Plane sum;
        EACH(w, PLANE / 8) sum.word[w] = first->word[w];
        for (; taken < n_carries; taken += 2)
            add_two(&sum, &carries[taken], &carries[taken + 1], &carries[made++]);
        for (; at < end; at += 2)
            add_two(&sum, &planes[rows[at]], at + 1 < end ? &planes[rows[at + 1]] : &none,
                    &carries[made++]);
        EACH(w, PLANE / 8) digits[d].word[w] = sum.word[w];
        at = end, n_carries = made;
    }
    for (int d = n_digits; d & 7; d++) digits[d] = none;
}

INLINE void swap_bits(uint64_t *x, int step, uint64_t mask) {
    EACH(i, 8) if (!(i & step)) {
        uint64_t moved = ((x[i] >> step) ^ x[i + step]) & mask;
        x[i] ^= moved << step, x[i + step] ^= moved;
    }
}

/* Turn one group's binary digits into integers, by transposing eight digits at a time. */
INLINE void read_digits(const Plane *digits, int n_digits, int group, int32_t *__restrict totals) {
    for (int d = 0; d < n_digits; d += 8) {
        union { uint64_t word[8][8]; uint8_t byte[GROUP]; } out;
        EACH(w, 8) {
            uint64_t x[8];
            EACH(i, 8) x[i] = digits[d + i].word[8 * group + w];
            swap_bits(x, 4, 0x0f0f0f0f0f0f0f0f);
            swap_bits(x, 2, 0x3333333333333333);
            swap_bits(x, 1, 0x5555555555555555);
            EACH(i, 8) out.word[i][w] = x[i];
        }
        if (d) EACH(i, GROUP) totals[i] |= out.byte[i] << d;
        else EACH(i, GROUP) totals[i] = out.byte[i];
    }
}

/* Bound a group of cuts from their totals of count, weight and response, GROUP of each. */
INLINE float bound_cuts(const int32_t *totals, float weight_scale, float response_scale, float mean,
                        Screen screen, float *__restrict bounds) {
    EACH(i, GROUP) {
        float weight = totals[GROUP + i] * weight_scale;
        float residual = totals[2 * GROUP + i] * response_scale - mean * weight;
        bounds[i] = bound_gain(screen, (float)totals[i], weight, residual);
    }
    return largest(bounds, GROUP);
}

/* X(result, how it is returned, name, parameters, arguments) for each kernel. */
#define KERNEL_LIST(X) \
    X(int, return, find_bound, (const float *a, int b, int c, float d), (a, b, c, d)) \
    X(float, return, bound_sorted, (uint16_t *a, int b, int c, const Shares *d, Shares *e, \
      Screen f, float *g), (a, b, c, d, e, f, g)) \
    X(void, , fill_histograms, (const uint8_t *a, ptrdiff_t b, const int32_t *c, const int32_t *d, \
      const Sums *e, int f, Sums *g), (a, b, c, d, e, f, g)) \
    X(float, return, bound_histogram, (const Sums *a, int b, Sums c, Sums d, Sums *e, Screen f, \
      float *g), (a, b, c, d, e, f, g)) \
    X(void, , sum_digits, (const Plane *a, const int32_t *b, const int32_t *c, int d, Plane *e, \
      Plane *f), (a, b, c, d, e, f)) \
    X(void, , read_digits, (const Plane *a, int b, int c, int32_t *d), (a, b, c, d)) \
    X(float, return, bound_cuts, (const int32_t *a, float b, float c, float d, Screen e, float *f), \
      (a, b, c, d, e, f))

#define AS_FIELD(result, give, name, parameters, arguments) result (*name) parameters;
typedef struct { KERNEL_LIST(AS_FIELD) } Kernels;

#define AS_PORTABLE(result, give, name, parameters, arguments) \
    static inline result name##_portable parameters { give name arguments; }
KERNEL_LIST(AS_PORTABLE)

#if defined(__GNUC__) && defined(__x86_64__)
#define AS_X86(result, give, name, parameters, arguments) \
    __attribute__((target("avx2"))) \
    static inline result name##_avx2 parameters { give name arguments; } \
    __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl"))) \
    static inline result name##_avx512 parameters { give name arguments; }
KERNEL_LIST(AS_X86)
#define HAS(feature) (__builtin_cpu_supports(feature) != 0)
#define PICK(name) (level == 2 ? name##_avx512 : level == 1 ? name##_avx2 : name##_portable)
#else
#define HAS(feature) 0
#define PICK(name) name##_portable
#endif

/* 0 is portable, 1 is AVX2 and 2 is AVX-512. */
static inline int highest_level(void) {
    return HAS("avx2") + (HAS("avx512bw") & HAS("avx512dq") & HAS("avx512vl"));
}

#define AS_ENTRY(result, give, name, parameters, arguments) PICK(name),
static inline Kernels kernels_of_level(int level) {
    Kernels kernels = {KERNEL_LIST(AS_ENTRY)};
    return kernels;
}

#endif
