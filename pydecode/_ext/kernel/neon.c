#include "cpu.h"

#if __aarch64__ && __ARM_NEON && !__ARM_BIG_ENDIAN
#include <arm_neon.h>
#include <string.h>

#define BAND 4
#define FOR_THIS_CPU
#define PIXEL_FUNCTION static inline __attribute__((always_inline))

typedef float reals __attribute__((vector_size(16), may_alias));
typedef int integers __attribute__((vector_size(16), may_alias));

#define larger(one, other) (reals) vmaxq_f32((float32x4_t)(one), (float32x4_t)(other))
#define smaller(one, other) (reals) vminq_f32((float32x4_t)(one), (float32x4_t)(other))
#define load_integers(at) (integers) vld1q_u8((const uint8_t *)(at))
#define load_lanes(at, distance) load_integers(at)
#define store_lanes(at, distance, lanes) vst1q_u8((uint8_t *)(at), (uint8x16_t)(lanes))
#define to_halves(values) (integers) vmovl_u16((uint16x4_t)vcvt_f16_f32((float32x4_t)(values)))

PIXEL_FUNCTION integers weigh_pairs(integers pairs, int weights)
{
    const int16x8_t all = (int16x8_t)pairs, both = (int16x8_t)vdupq_n_s32(weights);
    const int32x4_t low = vmull_s16(vget_low_s16(all), vget_low_s16(both));
    return (integers)vpaddq_s32(low, vmull_high_s16(all, both));
}

PIXEL_FUNCTION void start_sums(integers *sums, int start)
{
    sums[0] = sums[1] = sums[2] = sums[3] = (integers)vdupq_n_s32(start);
}

/* `middle` is 0 for bytes. */
PIXEL_FUNCTION void add_row(integers *sums, const uint8_t *samples, int16_t weight, int middle)
{
#pragma GCC unroll 2
    for (int i = 0; i < 2; i++, sums += 2) {
        const uint16x8_t words =
            middle ? (uint16x8_t)vld1q_u8(samples + 16 * i) : vmovl_u8(vld1_u8(samples + 8 * i));
        const int16x8_t row = (int16x8_t)vsubq_u16(words, vdupq_n_u16(middle));
        sums[0] = (integers)vmlal_n_s16((int32x4_t)sums[0], vget_low_s16(row), weight);
        sums[1] = (integers)vmlal_high_n_s16((int32x4_t)sums[1], row, weight);
    }
}

PIXEL_FUNCTION void add_rows(
    integers *sums, const uint8_t *one, const uint8_t *other, int weights, int middle)
{
    add_row(sums, one, weights, middle);
    add_row(sums, other, weights >> 16, middle);
}

PIXEL_FUNCTION void round_sums(short *totals, const integers *sums, int shift, int is_deep)
{
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        vst1_s16(totals + 4 * i, vqmovn_s32((int32x4_t)(sums[i] >> shift)));
}

PIXEL_FUNCTION void transpose(integers *four)
{
    const int32x4x2_t a = vzipq_s32((int32x4_t)four[0], (int32x4_t)four[2]);
    const int32x4x2_t b = vzipq_s32((int32x4_t)four[1], (int32x4_t)four[3]);
    const int32x4x2_t low = vzipq_s32(a.val[0], b.val[0]), high = vzipq_s32(a.val[1], b.val[1]);
    four[0] = (integers)low.val[0], four[1] = (integers)low.val[1];
    four[2] = (integers)high.val[0], four[3] = (integers)high.val[1];
}

PIXEL_FUNCTION reals follow_line(const float *curve, reals inside, reals value)
{
    const integers at = CURVE_PIECE_OF((integers)inside);
    const float32x4_t a = vcombine_f32(vld1_f32(curve + 2 * at[0]), vld1_f32(curve + 2 * at[1]));
    const float32x4_t b = vcombine_f32(vld1_f32(curve + 2 * at[2]), vld1_f32(curve + 2 * at[3]));
    return (reals)vuzp2q_f32(a, b) * value + (reals)vuzp1q_f32(a, b);
}

PIXEL_FUNCTION void store_samples(uint8_t *target, integers samples, int size)
{
    const uint16x4_t words = vmovn_u32((uint32x4_t)samples);
    const uint8x8_t bytes = vmovn_u16(vcombine_u16(words, words));
    memcpy(
        target,
        size == 4   ? (void *)&samples
        : size == 2 ? (void *)&words
                    : (void *)&bytes,
        4 * size);
}

PIXEL_FUNCTION void store_pixels(uint8_t *target, const integers *samples, int size)
{
    const uint32x4_t a = (uint32x4_t)samples[0], b = (uint32x4_t)samples[1],
                     c = (uint32x4_t)samples[2];
    if (size == 4)
        vst3q_u32((uint32_t *)target, ((uint32x4x3_t){{a, b, c}}));
    else if (size == 2)
        vst3_u16((uint16_t *)target, ((uint16x4x3_t){{vmovn_u32(a), vmovn_u32(b), vmovn_u32(c)}}));
    else {
        const uint8x16x3_t all = {{(uint8x16_t)a, (uint8x16_t)b, (uint8x16_t)c}};
        const uint8x16_t pixels =
            vqtbl3q_u8(all, (uint8x16_t){0, 16, 32, 4, 20, 36, 8, 24, 40, 12, 28, 44});
        memcpy(target, &pixels, 12);
    }
}

#include "bands.h"

kernel_version find_neon(void) { return convert_in_bands; }
#else
kernel_version find_neon(void) { return NULL; }
#endif
