#include "cpu.h"

#if __x86_64__
#include <cpuid.h>
#include <immintrin.h>

#define BAND 8
#define X86(name) _mm256_##name
#define EACH_LANE _mm256_broadcastsi128_si256
#define FOR_THIS_CPU __attribute__((target("avx2,f16c")))
#define PIXEL_FUNCTION static inline __attribute__((always_inline)) FOR_THIS_CPU

typedef __m256i vector;
typedef __m256 reals;
typedef int integers __attribute__((vector_size(32), may_alias));

PIXEL_FUNCTION __m128i lane_of(vector lanes, int number)
{
    return number ? _mm256_extracti128_si256(lanes, 1) : _mm256_castsi256_si128(lanes);
}

PIXEL_FUNCTION integers load_lanes(const void *at, ptrdiff_t distance)
{
    return (integers)_mm256_loadu2_m128i((const __m128i *)((const char *)at + distance), at);
}

PIXEL_FUNCTION void store_lanes(void *at, ptrdiff_t distance, integers lanes)
{
    _mm256_storeu2_m128i((__m128i *)((char *)at + distance), at, (vector)lanes);
}

PIXEL_FUNCTION integers to_halves(reals values)
{
    return (integers)_mm256_cvtepu16_epi32(_mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

#include "x86.h"
#include "bands.h"

kernel_version find_avx2(void)
{
    unsigned unused, features = 0;
    __get_cpuid(1, &unused, &unused, &features, &unused);
    return __builtin_cpu_supports("avx2") && features & bit_F16C ? convert_in_bands : NULL;
}
#else
kernel_version find_avx2(void) { return NULL; }
#endif
