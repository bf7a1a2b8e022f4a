/* From a pixel's three weighted sums to its samples in the frame. The kernel does this for every
 * picture, and the CPU, several pixels at a time, for those that it tone-maps. Each defines first:
 *
 *   reals                   a float, or a vector of them
 *   larger, smaller         of two `reals`
 *   follow_line             see `follow_curve`
 *   ALL(number)             as `reals`
 *   MULTIPLY_ADD(a, b, c)
 *   BITS_OF(number)         of one float
 *   PIXEL_FUNCTION          how a function is declared
 *   UNROLLED                goes before a loop over the channels
 */
#ifndef PYDECODE_KERNEL_PIXEL_H
#define PYDECODE_KERNEL_PIXEL_H

#include "kernel_job.h"

/* Rounds to nearest, ties to even. CUDA's own conversion would need its headers. */
PIXEL_FUNCTION unsigned short to_half(float value)
{
    const unsigned bits = BITS_OF(value);
    const unsigned sign = bits >> 16 & 0x8000, size = bits & 0x7FFFFFFF;
    if (size >= 0x47800000)
        return sign | 0x7C00;
    /* Below 2^-14, adding 0.5 leaves exactly the half's bits at the end of the mantissa. */
    if (size < 0x38800000)
        return sign | (BITS_OF(MULTIPLY_ADD(value, sign ? -1.0f : 1.0f, 0.5f)) & 0x7FF);
    return sign | (size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13;
}

PIXEL_FUNCTION reals clamp(reals value, float least, float most)
{
    return smaller(larger(value, ALL(least)), ALL(most));
}

PIXEL_FUNCTION reals weigh(const float *weights, const reals *values, float start)
{
    reals sum = ALL(start);
    UNROLLED for (int c = 0; c < 3; c++)
        sum = MULTIPLY_ADD(ALL(weights[c]), values[c], sum);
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
        values[c] = MULTIPLY_ADD(values[c] - least, slope, low);
}

PIXEL_FUNCTION void code_as_sdr(const kernel_tones *tones, reals *values)
{
    reals signal[3];
    UNROLLED for (int c = 0; c < 3; c++)
        signal[c] = follow_curve(tones, CURVE_SIGNAL, values[c]);
    UNROLLED for (int c = 0; c < 3; c++)
        values[c] = clamp(weigh(tones->mix[c], signal, 0.0f), 0.0f, 1.0f);
}

PIXEL_FUNCTION void write_sample(const kernel_job *job, int channel, long long at, float value)
{
    value = MULTIPLY_ADD(value, job->gain[channel], job->bias[channel]);
    if (job->sample_type == SAMPLE_UINT8)
        ((unsigned char *)job->target)[at] = (unsigned char)(int)value;
    else if (job->sample_type == SAMPLE_UINT16)
        ((unsigned short *)job->target)[at] = (unsigned short)(int)value;
    else if (job->sample_type == SAMPLE_FLOAT16)
        ((unsigned short *)job->target)[at] = to_half(value);
    else
        ((float *)job->target)[at] = value;
}

#endif
