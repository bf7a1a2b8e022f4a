/* What bands.h needs on x86, at any width. X86(name) is that width's intrinsic. */

#include <stdint.h>
#include <string.h>

#ifndef BLEND_SHORTS
#define BLEND_SHORTS X86(blend_epi16)
#endif
#define larger X86(max_ps)
#define smaller X86(min_ps)

PIXEL_FUNCTION vector load(const void *at)
{
    vector found;
    memcpy(&found, at, sizeof found);
    return found;
}

PIXEL_FUNCTION integers load_integers(const void *at) { return (integers)load(at); }

PIXEL_FUNCTION integers weigh_pairs(integers pairs, int weights)
{
    return (integers)X86(madd_epi16)((vector)pairs, X86(set1_epi32)(weights));
}

PIXEL_FUNCTION void start_sums(integers *sums, int start)
{
    sums[0] = sums[1] = sums[2] = sums[3] = (integers)X86(set1_epi32)(start);
}

/* `middle` is 0 for bytes. Their even and odd columns are summed apart, which saves shuffles. */
PIXEL_FUNCTION void add_rows(
    integers *sums, const uint8_t *one, const uint8_t *other, int weights, int middle)
{
    if (middle) {
#pragma GCC unroll 2
        for (int i = 0; i < 2; i++, one += sizeof(vector), other += sizeof(vector)) {
            const vector a = X86(sub_epi16)(load(one), X86(set1_epi16)(middle));
            const vector b = X86(sub_epi16)(load(other), X86(set1_epi16)(middle));
            sums[2 * i] += weigh_pairs((integers)X86(unpacklo_epi16)(a, b), weights);
            sums[2 * i + 1] += weigh_pairs((integers)X86(unpackhi_epi16)(a, b), weights);
        }
        return;
    }
    const vector low = X86(unpacklo_epi16)(load(one), load(other));
    const vector high = X86(unpackhi_epi16)(load(one), load(other));
    sums[0] += weigh_pairs((integers)low & 0xFF00FF, weights);
    sums[1] += weigh_pairs((integers)X86(srli_epi16)(low, 8), weights);
    sums[2] += weigh_pairs((integers)high & 0xFF00FF, weights);
    sums[3] += weigh_pairs((integers)X86(srli_epi16)(high, 8), weights);
}

/* No sum of bytes can pass 16 bits, so none needs to be clipped. */
PIXEL_FUNCTION void round_sums(short *totals, const integers *sums, int shift, int is_deep)
{
#pragma GCC unroll 2
    for (int i = 0; i < 2; i++, sums += 2)
        if (is_deep)
            store_lanes(
                totals + 2 * BAND * i, 16,
                (integers)X86(packs_epi32)((vector)(sums[0] >> shift), (vector)(sums[1] >> shift)));
        else
            store_lanes(
                totals + 8 * i, 32,
                (integers)BLEND_SHORTS(
                    (vector)(sums[0] >> shift), (vector)(sums[1] << (16 - shift)), 0xAA));
}

PIXEL_FUNCTION void transpose(integers *four)
{
    const vector a = X86(unpacklo_epi32)((vector)four[0], (vector)four[1]);
    const vector b = X86(unpackhi_epi32)((vector)four[0], (vector)four[1]);
    const vector c = X86(unpacklo_epi32)((vector)four[2], (vector)four[3]);
    const vector d = X86(unpackhi_epi32)((vector)four[2], (vector)four[3]);
    four[0] = (integers)X86(unpacklo_epi64)(a, c), four[1] = (integers)X86(unpackhi_epi64)(a, c);
    four[2] = (integers)X86(unpacklo_epi64)(b, d), four[3] = (integers)X86(unpackhi_epi64)(b, d);
}

/* Loads are quicker than a gather instruction, which microcode has slowed down on many CPUs. */
PIXEL_FUNCTION reals follow_line(const float *curve, reals inside, reals value)
{
    typedef double piece __attribute__((aligned(4), may_alias));
    typedef double pieces __attribute__((vector_size(sizeof(reals))));
    const integers at = CURVE_PIECE_OF((integers)inside);
#define PIECE(i) ((const piece *)curve)[(uint32_t)at[i]]
#if BAND == 16
    const pieces a = {PIECE(0), PIECE(1), PIECE(4),  PIECE(5),
                      PIECE(8), PIECE(9), PIECE(12), PIECE(13)};
    const pieces b = {PIECE(2),  PIECE(3),  PIECE(6),  PIECE(7),
                      PIECE(10), PIECE(11), PIECE(14), PIECE(15)};
#elif BAND == 8
    const pieces a = {PIECE(0), PIECE(1), PIECE(4), PIECE(5)};
    const pieces b = {PIECE(2), PIECE(3), PIECE(6), PIECE(7)};
#else
    const pieces a = {PIECE(0), PIECE(1)}, b = {PIECE(2), PIECE(3)};
#endif
    return X86(shuffle_ps)((reals)a, (reals)b, 0xDD) * value +
           X86(shuffle_ps)((reals)a, (reals)b, 0x88);
}

/* Writes the first `size` bytes of each lane, with `distance` between their starts. */
PIXEL_FUNCTION void store_parts(uint8_t *target, vector lanes, int size, int distance)
{
#pragma GCC unroll 4
    for (int i = 0; i < BAND / 4; i++, target += distance) {
        const __m128i lane = lane_of(lanes, i);
        const int32_t word = size == 12 ? _mm_extract_epi32(lane, 2) : _mm_cvtsi128_si32(lane);
        /* The next lane covers what is too much. */
        if (size == 16 || (size == 12 && i + 1 < BAND / 4))
            _mm_storeu_si128((__m128i *)target, lane);
        else if (size >= 8)
            _mm_storel_epi64((__m128i *)target, lane);
        if (size == 4 || (size == 12 && i + 1 == BAND / 4))
            memcpy(target + size - 4, &word, 4);
    }
}

PIXEL_FUNCTION vector narrow(integers samples, int size)
{
    const vector all = (vector)samples, words = X86(packus_epi32)(all, all);
    return size == 4 ? all : size == 2 ? words : X86(packus_epi16)(words, words);
}

PIXEL_FUNCTION void store_samples(uint8_t *target, integers samples, int size)
{
    if (size == 4)
        memcpy(target, &samples, sizeof samples);
    else
        store_parts(target, narrow(samples, size), 4 * size, 4 * size);
}

PIXEL_FUNCTION void store_pixels(uint8_t *target, const integers *samples, int size)
{
    if (size == 1) {
        const vector order =
            EACH_LANE(_mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0));
        const integers pixels = samples[0] | samples[1] << 8 | samples[2] << 16;
        return store_parts(target, X86(shuffle_epi8)((vector)pixels, order), 12, 12);
    }
    /* Each sample moves to the place that it has in one of the three results. */
    const vector a = X86(shuffle_epi32)((vector)samples[0], _MM_SHUFFLE(1, 2, 3, 0));
    const vector b = X86(shuffle_epi32)((vector)samples[1], _MM_SHUFFLE(2, 3, 0, 1));
    const vector c = X86(shuffle_epi32)((vector)samples[2], _MM_SHUFFLE(3, 0, 1, 2));
#define MIX(a, b, c) (integers) BLEND_SHORTS(BLEND_SHORTS(a, b, 0x0C), c, 0x30)
    store_parts(target, narrow(MIX(a, b, c), size), 4 * size, 12 * size);
    store_parts(target + 4 * size, narrow(MIX(b, c, a), size), 4 * size, 12 * size);
    store_parts(target + 8 * size, narrow(MIX(c, a, b), size), 4 * size, 12 * size);
}
