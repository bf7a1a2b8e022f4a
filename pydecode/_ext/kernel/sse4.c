#include "cpu.h"

#if __x86_64__
#include <immintrin.h>

#define BAND 4
#define X86(name) _mm_##name
#define EACH_LANE(lane) (lane)
#define FOR_THIS_CPU __attribute__((target("sse4.1")))
#define PIXEL_FUNCTION static inline __attribute__((always_inline)) FOR_THIS_CPU

typedef __m128i vector;
typedef __m128 reals;
typedef int integers __attribute__((vector_size(16), may_alias));

#define lane_of(lanes, number) (lanes)
#define load_lanes(at, distance) load_integers(at)
#define store_lanes(at, distance, lanes) _mm_storeu_si128((vector *)(at), (vector)(lanes))
#define to_halves(each) \
    (integers) { to_half(each[0]), to_half(each[1]), to_half(each[2]), to_half(each[3]) }

#include "x86.h"
#include "bands.h"

kernel_version find_sse4(void)
{
    return __builtin_cpu_supports("sse4.1") ? convert_in_bands : NULL;
}
#else
kernel_version find_sse4(void) { return NULL; }
#endif
