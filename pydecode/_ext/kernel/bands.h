/* The kernel in vectors. It makes BAND output rows together: down the columns first; then turned,
 * so that a vector holds a pair of columns of all those rows, and going across needs no gather.
 *
 * A vector is BAND / 4 lanes of 128 bits. Whoever includes this defines BAND, FOR_THIS_CPU, what
 * pixel.h needs, `integers`, and:
 *
 *   start_sums, add_rows, round_sums   `sum_down`, for 4 * BAND columns
 *   weigh_pairs                        each pair of shorts by a pair of weights
 *   transpose                          4 by 4 integers, in each lane of four vectors
 *   load_lanes, store_lanes            with so many bytes between the lanes
 *   load_integers, to_halves
 *   store_samples, store_pixels        of one channel, and of three interleaved; exactly BAND
 */

#include <stdint.h>
#include <string.h>

#include "pixel.h"

#define BLOCK (4 * BAND)

/* A last step that would pass the end goes back over some of the one before. */
PIXEL_FUNCTION ptrdiff_t after(ptrdiff_t at, ptrdiff_t count, int step)
{
    return at + 2 * step <= count || at + step == count ? at + step : count - step;
}

#define FOR_EACH_STEP(at, count, step) \
    for (ptrdiff_t at = 0; at < (count); at = after(at, count, step))

PIXEL_FUNCTION void sum_rows(
    const kernel_job *job, const int *pairs, int taps, const uint8_t *line, ptrdiff_t pitch,
    ptrdiff_t count, short *totals, int is_deep)
{
    const int middle = job->middle, shift = job->down_shift;
    FOR_EACH_STEP(at, count, BLOCK) {
        const uint8_t *samples = line + (at << is_deep);
        integers sums[4];
        start_sums(sums, (1 << shift >> 1) - (is_deep ? 0 : middle * WEIGHT_UNIT));
#pragma GCC unroll 4
        for (int j = 0; j < taps / 2; j++, samples += 2 * pitch)
            add_rows(sums, samples, samples + pitch, pairs[j], is_deep ? middle : 0);
        if (taps & 1)
            add_rows(sums, samples, samples, pairs[taps / 2], is_deep ? middle : 0);
        round_sums(totals + at, sums, shift, is_deep);
    }
}

PIXEL_FUNCTION void resample_down(const kernel_job *job, int plane, int row, short *totals)
{
    const kernel_plane source = job->planes[plane];
    const kernel_filter across = job->across[plane > 0];
    const int columns = across.stop - across.start, step = source.step >> job->deep_source;
    /* Other components may lie between this one's samples. */
    const ptrdiff_t count = (ptrdiff_t)(columns - 1) * step + 1;
    if (count < BLOCK) {
        for (int i = 0; i < columns; i++)
            totals[i] = sum_down(job, plane, across.start + i, row);
        return;
    }
    const int *entry = entry_of(&job->down[plane > 0], row);
    const uint8_t *line = (const uint8_t *)source.address + (ptrdiff_t)entry[0] * source.pitch +
                          (ptrdiff_t)across.start * source.step;
    int taps = job->down[plane > 0].taps;
    while (!((const short *)(entry + 1))[taps - 1])
        taps--;
#define SUM_ROWS(taps, is_deep) \
    sum_rows(job, entry + 1, taps, line, source.pitch, count, totals, is_deep)
    /* With a constant, the weights stay in registers. */
    switch (job->deep_source ? 0 : taps) {
    case 0: SUM_ROWS(taps, 1); break;
    case 1: SUM_ROWS(1, 0); break;
    case 2: SUM_ROWS(2, 0); break;
    case 3: SUM_ROWS(3, 0); break;
    case 4: SUM_ROWS(4, 0); break;
    default: SUM_ROWS(taps, 0);
    }
    for (ptrdiff_t i = 1; step > 1 && i < columns; i++)
        totals[i] = totals[i * step];
}

PIXEL_FUNCTION void pair_columns(const short *totals, ptrdiff_t room, int columns, integers *pairs)
{
    for (ptrdiff_t i = 0; i < columns; i += 8, pairs += 4) {
        integers four[4];
        UNROLLED for (int y = 0; y < 4; y++)
            four[y] = load_lanes(totals + y * room + i, 4 * room * sizeof *totals);
        transpose(four);
        UNROLLED for (int y = 0; y < 4; y++)
            pairs[y] = four[y];
    }
}

/* `sums` gets the band's pixels in the frame's own order. */
PIXEL_FUNCTION void sum_pairs(
    const kernel_filter across, int count, const integers *pairs, int is_turned, int *sums)
{
    FOR_EACH_STEP(x, across.length, 4) {
        const int *entry = (const int *)across.table + x * (1 + count);
        const char *columns[4];
        integers four[4] = {{0}};
        UNROLLED for (int i = 0; i < 4; i++)
            columns[i] = (const char *)pairs +
                         (ptrdiff_t)(entry[i * (1 + count)] - across.start) * (sizeof *pairs / 2);
#pragma GCC unroll 4
        for (ptrdiff_t j = 0; j < count; j++)
            UNROLLED for (int i = 0; i < 4; i++)
                four[i] +=
                    weigh_pairs(((const integers *)columns[i])[j], entry[i * (1 + count) + 1 + j]);
        if (is_turned) {
            UNROLLED for (int i = 0; i < 4; i++)
                store_lanes(sums + (x + i) * BAND, 4 * sizeof *sums, four[i]);
            continue;
        }
        transpose(four);
        UNROLLED for (int y = 0; y < 4; y++)
            store_lanes(
                sums + (ptrdiff_t)y * across.length + x, 4 * sizeof *sums * across.length, four[y]);
    }
}

PIXEL_FUNCTION void resample_across(
    const kernel_filter across, const integers *pairs, int is_turned, int *sums)
{
    switch (across.taps / 2) {
    case 1: return sum_pairs(across, 1, pairs, is_turned, sums);
    case 2: return sum_pairs(across, 2, pairs, is_turned, sums);
    case 3: return sum_pairs(across, 3, pairs, is_turned, sums);
    case 4: return sum_pairs(across, 4, pairs, is_turned, sums);
    default: return sum_pairs(across, across.taps / 2, pairs, is_turned, sums);
    }
}

/* Of BAND pixels, whose sums for each component lie `plane` apart. */
PIXEL_FUNCTION void find_values(
    const kernel_job *job, const int *sums, ptrdiff_t plane, reals *values)
{
    UNROLLED for (int c = 0; c < 3; c++)
        values[c] = __builtin_convertvector(load_integers(sums + c * plane), reals);
    apply_matrix(job, values);
}

PIXEL_FUNCTION void write_values(
    const kernel_job *job, int type, int pixel_stride, const reals *values, ptrdiff_t pixel)
{
    const int size = type == SAMPLE_UINT8 ? 1 : type == SAMPLE_FLOAT32 ? 4 : 2;
    uint8_t *target = (uint8_t *)job->target + pixel * pixel_stride * size;
    integers samples[3];
    UNROLLED for (int c = 0; c < 3; c++) {
        const reals value = scale_sample(job, c, values[c]);
        samples[c] = type == SAMPLE_FLOAT32   ? (integers)value
                     : type == SAMPLE_FLOAT16 ? to_halves(value)
                                              : __builtin_convertvector(value, integers);
    }
    if (pixel_stride == 3)
        store_pixels(target, samples, size);
    else
        UNROLLED for (int c = 0; c < 3; c++)
            if (c < job->channels)
                store_samples(target + c * job->channel_stride * size, samples[c], size);
}

/* Writes `count` pixels from `first` on, with `stride` from the start of each BAND to the next. */
PIXEL_FUNCTION void write_line(
    const kernel_job *job, const int *sums, ptrdiff_t plane, ptrdiff_t count, ptrdiff_t first,
    size_t stride, reals *values)
{
    reals *end = values, *three;
    if (job->sample_type == SAMPLE_FLOAT32 && job->pixel_stride == 1 && !job->tones.curves) {
        FOR_EACH_STEP(x, count, BAND) {
            reals own[3];
            find_values(job, sums + x, plane, own);
            write_values(job, SAMPLE_FLOAT32, 1, own, first + x * stride / BAND);
        }
        return;
    }
    /* In one loop, so many steps would wait for one another. */
    FOR_EACH_STEP(x, count, BAND) {
        find_values(job, sums + x, plane, end);
        end += 3;
    }
    if (job->tones.curves) {
        for (three = values; three < end; three += 3)
            find_light(&job->tones, three);
        for (three = values; three < end; three += 3)
            roll_off(&job->tones, three);
        for (three = values; three < end; three += 3)
            code_as_sdr(&job->tones, three);
    }
#define WRITE_LINE(type, pixel_stride) \
    FOR_EACH_STEP(x, count, BAND) { \
        write_values(job, type, pixel_stride, values, first + x * stride / BAND); \
        values += 3; \
    }
    if (job->sample_type == SAMPLE_UINT8 && job->pixel_stride == 3)
        WRITE_LINE(SAMPLE_UINT8, 3)
    else
        WRITE_LINE(job->sample_type, job->pixel_stride)
}

static FOR_THIS_CPU void convert_in_bands(const kernel_job *given, void *scratch)
{
    /* A copy, so that the compiler knows that no write to the frame changes it. */
    const kernel_job job = *given;
    const ptrdiff_t length = job.across[0].length, room = row_room(&job), plane = BAND * length;
    short *const totals = (short *)(((uintptr_t)scratch + 63) & -64);
    integers *const pairs = (integers *)(totals + BAND * room);
    int *const sums = (int *)(totals + 2 * BAND * room);
    reals *const values = (reals *)(sums + 3 * plane);
    memset(sums + job.components * plane, 0, (3 - job.components) * plane * sizeof *sums);
    FOR_EACH_STEP(top, job.down[0].length, BAND) {
        for (int c = 0; c < job.components; c++) {
            const kernel_filter across = job.across[c > 0];
            for (int y = 0; y < BAND; y++)
                resample_down(given, c, top + y, totals + y * room);
            pair_columns(totals, room, across.stop - across.start, pairs);
            resample_across(across, pairs, job.transpose, sums + c * plane);
        }
        if (job.transpose)
            write_line(&job, sums, plane, plane, top, job.width, values);
        else
            for (int y = 0; y < BAND; y++)
                write_line(
                    &job, sums + y * length, plane, length, (top + y) * length, BAND, values);
    }
}
