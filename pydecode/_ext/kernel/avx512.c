#include "cpu.h"

#if __x86_64__
#include <immintrin.h>

#define BAND 16
#define X86(name) _mm512_##name
#define EACH_LANE _mm512_broadcast_i32x4
#define BLEND_SHORTS(a, b, mask) _mm512_mask_blend_epi16(0x01010101u * (mask), a, b)
#define FOR_THIS_CPU __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl")))
#define PIXEL_FUNCTION static inline __attribute__((always_inline)) FOR_THIS_CPU

typedef __m512i vector;
typedef __m512 reals;
typedef int integers __attribute__((vector_size(64), may_alias));

PIXEL_FUNCTION __m128i lane_of(vector lanes, int number)
{
    return number == 0   ? _mm512_castsi512_si128(lanes)
           : number == 1 ? _mm512_extracti32x4_epi32(lanes, 1)
           : number == 2 ? _mm512_extracti32x4_epi32(lanes, 2)
                         : _mm512_extracti32x4_epi32(lanes, 3);
}

PIXEL_FUNCTION integers load_lanes(const void *at, ptrdiff_t distance)
{
#define LANE(number) _mm_loadu_si128((const __m128i *)((const char *)at + (number) * distance))
    const vector two = _mm512_inserti32x4(_mm512_castsi128_si512(LANE(0)), LANE(1), 1);
    return (integers)_mm512_inserti32x4(_mm512_inserti32x4(two, LANE(2), 2), LANE(3), 3);
}

PIXEL_FUNCTION void store_lanes(void *at, ptrdiff_t distance, integers lanes)
{
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        _mm_storeu_si128((__m128i *)((char *)at + i * distance), lane_of((vector)lanes, i));
}

PIXEL_FUNCTION integers to_halves(reals values)
{
    return (integers)_mm512_cvtepu16_epi32(_mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

#include "x86.h"
#include "bands.h"

/* The first CPUs with AVX-512 lower their clock for it, which slows decoding. They lack VBMI2. */
kernel_version find_avx512(void)
{
    return __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vl") &&
                   __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq")
               ? convert_in_bands
               : NULL;
}
#else
kernel_version find_avx512(void) { return NULL; }
#endif
