/* The GPU kernel's job, done on the CPU for pictures that are tone-mapped. It makes a row at a time,
 * down the columns first, which suits vectors. */
#ifndef PYDECODE_HOST_KERNEL_H
#define PYDECODE_HOST_KERNEL_H

#include <stddef.h>
#include <stdlib.h>

#include "bytes.h"
#include "cuda/kernel_job.h"

#define PIXEL_FUNCTION static inline __attribute__((always_inline))
/* Not every CPU has a fused one. */
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#define BITS_OF(value) (((union { float number; uint32_t bits; }){value}).bits)
#define UNROLLED _Pragma("GCC unroll 3")
#define ALL(number) ((number) - (reals){0})
#define REALS 4

/* Fully aligned: GCC 14 for Arm crashes on a vector argument that is not. */
typedef float reals __attribute__((vector_size(4 * REALS), may_alias));
typedef int32_t integers __attribute__((vector_size(4 * REALS)));

#if __SSE__
#include <xmmintrin.h>
#define larger _mm_max_ps
#define smaller _mm_min_ps
#else
PIXEL_FUNCTION reals choose(integers mask, reals one, reals other)
{
    return (reals)((mask & (integers)one) | (~mask & (integers)other));
}
PIXEL_FUNCTION reals larger(reals one, reals other) { return choose(one > other, one, other); }
PIXEL_FUNCTION reals smaller(reals one, reals other) { return choose(one < other, one, other); }
#endif

PIXEL_FUNCTION reals follow_line(const float *curve, reals inside, reals value)
{
    typedef double pair __attribute__((aligned(4), may_alias));
    typedef double pairs __attribute__((vector_size(4 * REALS)));
    const integers piece = CURVE_PIECE_OF((integers)inside);
    const pair *pieces = (const pair *)curve;
    const reals a = (reals)(pairs){pieces[(uint32_t)piece[0]], pieces[(uint32_t)piece[1]]};
    const reals b = (reals)(pairs){pieces[(uint32_t)piece[2]], pieces[(uint32_t)piece[3]]};
    return (reals){a[1], a[3], b[1], b[3]} * value + (reals){a[0], a[2], b[0], b[2]};
}

#include "cuda/kernel_pixel.h"

/* At -O2, GCC makes no vectors of loops whose length it does not know. */
#if __clang__
#define VECTORISED
#else
#define VECTORISED __attribute__((optimize("tree-vectorize", "vect-cost-model=dynamic")))
#endif

/* Output rows that are resampled together, so that a vector holds one column of them. */
#define BAND REALS

/* The columns that a filter reads. */
typedef struct {
    int first, count;
} column_span;

static inline column_span span_of(kernel_filter across)
{
    const int *firsts = (const int *)across.table;
    const int one = firsts[0], other = firsts[across.length - 1];
    return (column_span){one < other ? one : other, abs(one - other) + across.taps};
}

/* Samples from a span's first to its last, with those of other components that lie between. */
static inline ptrdiff_t samples_in_span(const kernel_job *job, int plane)
{
    const ptrdiff_t step = job->planes[plane].step >> job->deep_source;
    return (span_of(job->across[plane > 0]).count - 1) * step + 1;
}

PIXEL_FUNCTION void sum_down(const kernel_job *job, int plane, int row, int32_t *restrict totals)
{
    const kernel_plane source = job->planes[plane];
    const kernel_filter down = job->down[plane > 0];
    const ptrdiff_t count = samples_in_span(job, plane);
    const int *rows = (const int *)down.table + row;
    const uint8_t *line = (const uint8_t *)source.address + (ptrdiff_t)rows[0] * source.pitch +
                          (ptrdiff_t)span_of(job->across[plane > 0]).first * source.step;
    memset(totals, 0, count * sizeof *totals);
    /* Two rows at a time, or the last one twice with no weight the second time. */
    for (ptrdiff_t j = 1; j <= down.taps; j += 2, line += 2 * (ptrdiff_t)source.pitch) {
        const int is_pair = j < down.taps;
        const int32_t one = rows[j * down.length], other = is_pair ? rows[(j + 1) * down.length] : 0;
        const uint8_t *next = line + (is_pair ? source.pitch : 0);
        if (job->deep_source)
            for (ptrdiff_t i = 0; i < count; i++)
                totals[i] += one * ((const uint16_t *)line)[i] + other * ((const uint16_t *)next)[i];
        else
            for (ptrdiff_t i = 0; i < count; i++)
                totals[i] += one * line[i] + other * next[i];
    }
}

/* Fills every third of `sums`. A band that passes the last row repeats it. */
PIXEL_FUNCTION void resample_band(
    const kernel_job *job, int plane, int top, reals *restrict sums, reals *restrict scratch)
{
    const kernel_filter across = job->across[plane > 0];
    const ptrdiff_t count = samples_in_span(job, plane);
    const ptrdiff_t step = job->planes[plane].step >> job->deep_source;
    const int first = span_of(across).first, last_row = job->down[0].length - 1;
    const int *columns = (const int *)across.table;
    int32_t *totals = (int32_t *)(scratch + count);
    for (int y = 0; y < BAND; y++)
        sum_down(job, plane, top + y < last_row ? top + y : last_row, totals + y * count);
    for (ptrdiff_t i = 0; i < count; i++)
#pragma GCC unroll 4
        for (int y = 0; y < BAND; y++)
            ((float *)scratch)[BAND * i + y] = totals[y * count + i];
    for (ptrdiff_t x = 0; x < across.length; x++) {
        const reals *at = scratch + (columns[x] - first) * step;
        const int *weight = columns + x;
        reals sum = ALL(0.0f);
        for (int i = 0; i < across.taps; i++, at += step)
            sum += (float)*(weight += across.length) * *at;
        sums[3 * x] = sum;
    }
}

PIXEL_FUNCTION void write_band(const kernel_job *job, int top, const reals *values)
{
    const int length = job->across[0].length, left = job->down[0].length - top;
    const long long row = job->width * job->pixel_stride;
    const long long across = job->transpose ? row : job->pixel_stride;
    const long long down = job->transpose ? job->pixel_stride : row;
    for (int y = 0; y < BAND && y < left; y++)
        for (int c = 0; c < job->channels; c++) {
            long long at = (top + y) * down + c * job->channel_stride;
            for (ptrdiff_t x = 0; x < length; x++, at += across)
                write_sample(job, c, at, values[3 * x + c][y]);
        }
}

static inline size_t scratch_bytes(const kernel_job *job)
{
    size_t most = 0;
    for (int plane = 0; plane < 3; plane++) {
        const size_t count = samples_in_span(job, plane);
        most = count > most ? count : most;
    }
    return (3 * (size_t)job->across[0].length + 2 * most + 1) * sizeof(reals);
}

static FOR_EACH_CPU VECTORISED void run_job(const kernel_job *given, void *scratch)
{
    /* A copy, so that the compiler knows that no write to the frame changes it. */
    const kernel_job job = *given;
    reals *const pixels = (reals *)(((uintptr_t)scratch + sizeof(reals) - 1) & -sizeof(reals));
    reals *const end = pixels + 3 * (ptrdiff_t)job.across[0].length;
    for (int top = 0; top < job.down[0].length; top += BAND) {
        for (int plane = 0; plane < 3; plane++)
            resample_band(&job, plane, top, pixels + plane, end);
        /* In one loop, each pixel's look-ups would wait for one another. */
        for (reals *pixel = pixels; pixel < end; pixel += 3)
            apply_matrix(&job, pixel);
        for (reals *pixel = pixels; pixel < end; pixel += 3)
            find_light(&job.tones, pixel);
        for (reals *pixel = pixels; pixel < end; pixel += 3)
            roll_off(&job.tones, pixel);
        for (reals *pixel = pixels; pixel < end; pixel += 3)
            code_as_sdr(&job.tones, pixel);
        write_band(&job, top, pixels);
    }
}

#endif
