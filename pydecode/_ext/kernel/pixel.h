/* The kernel's arithmetic, which gives the same bits on every processor.
 *
 * Each plane is resampled in integers: down the columns, rounded to 16 bits, and then across.
 * A pixel's three sums become its samples in floats, with each operation rounded by itself, so the
 * compiler must not fuse any. Its includer defines PIXEL_FUNCTION, and either ONE_PIXEL or:
 *
 *   reals             a vector of floats
 *   larger, smaller   of two `reals`
 *   follow_line       see `follow_curve`
 */
#ifndef PYDECODE_KERNEL_PIXEL_H
#define PYDECODE_KERNEL_PIXEL_H

#include "job.h"

#ifdef __CUDACC_RTC__
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED _Pragma("GCC unroll 8")
#endif

PIXEL_FUNCTION const int *entry_of(const kernel_filter *filter, int position)
{
    return (const int *)filter->table + (long long)position * (1 + filter->taps / 2);
}

/* `column` is the source's, and `row` the output's. */
PIXEL_FUNCTION int sum_down(const kernel_job *job, int plane, int column, int row)
{
    const kernel_plane source = job->planes[plane];
    const int *entry = entry_of(&job->down[plane > 0], row);
    const short *weights = (const short *)(entry + 1);
    unsigned long long at = source.address + (long long)entry[0] * source.pitch +
                            (long long)column * source.step;
    int sum = 1 << job->down_shift >> 1;
    for (int j = 0; j < job->down[plane > 0].taps; j++, at += source.pitch)
        if (weights[j]) {
            const int sample = job->deep_source ? *(unsigned short *)at : *(unsigned char *)at;
            sum += weights[j] * (short)(sample - job->middle);
        }
    sum >>= job->down_shift;
    return sum < -32768 ? -32768 : sum > 32767 ? 32767 : sum;
}

PIXEL_FUNCTION unsigned bits_of(float value)
{
    const union { float number; unsigned bits; } both = {value};
    return both.bits;
}

/* Rounds to nearest, ties to even. CUDA's own conversion would need its headers. */
PIXEL_FUNCTION unsigned short to_half(float value)
{
    const unsigned bits = bits_of(value);
    const unsigned sign = bits >> 16 & 0x8000, size = bits & 0x7FFFFFFF;
    if (size >= 0x47800000)
        return sign | 0x7C00;
    /* Below 2^-14, adding 0.5 leaves exactly the half's bits at the end of the mantissa. */
    if (size < 0x38800000)
        return sign | (bits_of((sign ? -value : value) + 0.5f) & 0x7FF);
    return sign | (size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13;
}

#ifdef ONE_PIXEL
typedef float reals;
#define ALL(number) (number)

PIXEL_FUNCTION float larger(float one, float other) { return one > other ? one : other; }
PIXEL_FUNCTION float smaller(float one, float other) { return one < other ? one : other; }

PIXEL_FUNCTION float follow_line(const float *curve, float inside, float value)
{
    const float *piece = curve + 2 * CURVE_PIECE_OF(bits_of(inside));
    return piece[1] * value + piece[0];
}
#else
#define ALL(number) ((number) - (reals){0})
#endif

PIXEL_FUNCTION reals clamp(reals value, float least, float most)
{
    return smaller(larger(value, ALL(least)), ALL(most));
}

PIXEL_FUNCTION reals weigh(const float *weights, const reals *values, float start)
{
    reals sum = ALL(start);
    UNROLLED for (int c = 0; c < 3; c++)
        sum = weights[c] * values[c] + sum;
    return sum;
}

/* `follow_line` gives a piece's height at `value`. It takes the piece that holds `inside`. */
PIXEL_FUNCTION reals follow_curve(const kernel_tones *tones, int curve, reals value)
{
    const reals inside = clamp(value, CURVE_START, CURVE_END);
    return follow_line((const float *)tones->curves + 2 * CURVE_PIECES * curve, inside, value);
}

/* Each step works in place, on a pixel's three values. The first takes the sums. */
PIXEL_FUNCTION void apply_matrix(const kernel_job *job, reals *values)
{
    const reals sums[3] = {values[0], values[1], values[2]};
    UNROLLED for (int c = 0; c < 3; c++)
        values[c] = clamp(weigh(job->matrix[c], sums, job->matrix[c][3]), 0.0f, 1.0f);
}

/* The three steps of tone mapping. First, from an HDR signal to a display's light in BT.709. */
PIXEL_FUNCTION void find_light(const kernel_tones *tones, reals *values)
{
    reals light[3], gain = ALL(1.0f);
    UNROLLED for (int c = 0; c < 3; c++)
        light[c] = follow_curve(tones, CURVE_LIGHT, values[c]);
    if (tones->is_scene_light)
        gain = follow_curve(tones, CURVE_DISPLAY_GAIN, weigh(tones->luminance, light, 0.0f));
    UNROLLED for (int c = 0; c < 3; c++)
        values[c] = larger(gain * weigh(tones->gamut[c], light, 0.0f), ALL(0.0f));
}

/* The middle channel keeps its place between the others, and so the colour its hue. */
PIXEL_FUNCTION void roll_off(const kernel_tones *tones, reals *values)
{
    const reals least = smaller(smaller(values[0], values[1]), values[2]);
    const reals most = larger(larger(values[0], values[1]), values[2]);
    const reals low = follow_curve(tones, CURVE_ROLL_OFF, least);
    const reals high = follow_curve(tones, CURVE_ROLL_OFF, most);
    const reals slope = (high - low) / larger(most - least, ALL(CURVE_START));
    UNROLLED for (int c = 0; c < 3; c++)
        values[c] = (values[c] - least) * slope + low;
}

PIXEL_FUNCTION void code_as_sdr(const kernel_tones *tones, reals *values)
{
    reals signal[3];
    UNROLLED for (int c = 0; c < 3; c++)
        signal[c] = follow_curve(tones, CURVE_SIGNAL, values[c]);
    UNROLLED for (int c = 0; c < 3; c++)
        values[c] = clamp(weigh(tones->mix[c], signal, 0.0f), 0.0f, 1.0f);
}

/* An integer sample is this, rounded down. */
PIXEL_FUNCTION reals scale_sample(const kernel_job *job, int channel, reals value)
{
    return value * job->gain[channel] + job->bias[channel];
}

#ifdef ONE_PIXEL
/* `column` and `row` run along the source's axes. */
PIXEL_FUNCTION void write_pixel(const kernel_job *job, int column, int row, const int *sums)
{
    const int x = job->transpose ? row : column, y = job->transpose ? column : row;
    float values[3] = {(float)sums[0], (float)sums[1], (float)sums[2]};
    apply_matrix(job, values);
    if (job->tones.curves) {
        find_light(&job->tones, values);
        roll_off(&job->tones, values);
        code_as_sdr(&job->tones, values);
    }
    long long at = y * job->row_stride + x * job->pixel_stride;
    UNROLLED for (int c = 0; c < 3; c++, at += job->channel_stride) {
        const float value = scale_sample(job, c, values[c]);
        if (c == job->channels)
            break;
        if (job->sample_type == SAMPLE_UINT8)
            ((unsigned char *)job->target)[at] = (unsigned char)(int)value;
        else if (job->sample_type == SAMPLE_UINT16)
            ((unsigned short *)job->target)[at] = (unsigned short)(int)value;
        else if (job->sample_type == SAMPLE_FLOAT16)
            ((unsigned short *)job->target)[at] = to_half(value);
        else
            ((float *)job->target)[at] = value;
    }
}
#endif

#endif
