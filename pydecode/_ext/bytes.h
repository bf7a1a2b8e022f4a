/* Passes over every byte of a packet or a frame, in the compiler's portable vectors. */
#ifndef PYDECODE_BYTES_H
#define PYDECODE_BYTES_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "platform.h"

typedef uint64_t words __attribute__((vector_size(32), aligned(1), may_alias));

#define LANES 32
#define BLOCK_BYTES (8 * LANES)
#define BLOCK_VECTORS (BLOCK_BYTES / sizeof(words))
#define SEARCH_BYTES 128

/* Stored in indexes: docs/frame-index.md defines it. FFmpeg's hashes would double a scan's time. */
static FOR_EACH_CPU uint32_t fingerprint(const uint8_t *data, int size)
{
    words lanes[BLOCK_VECTORS];
    uint8_t last[BLOCK_BYTES];
    uint64_t sum = size;
#pragma GCC unroll 8
    for (uint64_t i = 0; i < BLOCK_VECTORS; i++)
        lanes[i] = (words){1, 2, 3, 4} + 4 * i;
    for (int left = size; left > 0; left -= BLOCK_BYTES, data += BLOCK_BYTES) {
        if (left < BLOCK_BYTES)
            data = memcpy(memset(last, 0, BLOCK_BYTES), data, left);
#pragma GCC unroll 8
        for (size_t i = 0; i < BLOCK_VECTORS; i++) {
            lanes[i] += ((const words *)data)[i];
            lanes[i] ^= lanes[i] >> 29;
            lanes[i] += lanes[i] << 17;
        }
    }
#pragma GCC unroll 32
    for (int i = 0; i < LANES; i++)
        sum = (sum ^ sum >> 32 ^ lanes[i / 4][i % 4]) * 0x9E3779B97F4A7C15u;
    return (uint32_t)(sum >> 32);
}

/* The first 00 00 01 from `at` on, or `end`. Wherever it lies, it covers a 00 00 or a 00 01 at an
 * even distance. */
static FOR_EACH_CPU const uint8_t *find_start_code(const uint8_t *at, const uint8_t *end)
{
    const uint64_t ones = 0x0001000100010001u;
    const uint64_t mask = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0xFEFF : 0xFFFE;
    while (end - at >= 3) {
        /* A code that begins in a stretch's last byte shows only in the next. */
        const uint8_t *start = at;
        for (; end - at >= SEARCH_BYTES; at += SEARCH_BYTES) {
            words signs = {0};
#pragma GCC unroll 4
            for (size_t i = 0; i < SEARCH_BYTES / sizeof(words); i++) {
                const words pairs = ((const words *)at)[i] & ones * mask;
                signs |= (pairs - ones) & ~pairs;
            }
            if ((signs[0] | signs[1] | signs[2] | signs[3]) & ones << 15)
                break;
        }
        const uint8_t *stop = end - at > SEARCH_BYTES + 2 ? at + SEARCH_BYTES + 2 : end;
        at -= at > start;
        for (const uint8_t *one = at + 2; one < stop && (one = memchr(one, 1, stop - one)); one++)
            if (!one[-1] && !one[-2])
                return one - 2;
        at = stop - 2;
    }
    return end;
}

/* RGB to BGR. Each vector begins at a pixel's last byte, so that none reads before the row. */
static FOR_EACH_CPU void reverse_channels(uint8_t *target, const uint8_t *source, ptrdiff_t size)
{
    const uint64_t a = 0x00FF0000FF0000FFu, b = a << 8, c = a << 16;
    const words blue = {a, b, c, a}, red = {b, c, a, b}, green = {c, a, b, c};
    ptrdiff_t at = 0;
    target[0] = source[2], target[1] = source[1];
    for (; at + 36 <= size; at += 30) {
        const uint8_t *from = source + at;
        *(words *)(target + at + 2) = (*(const words *)from & blue) |
            (*(const words *)(from + 2) & green) | (*(const words *)(from + 4) & red);
    }
    for (; at < size; at += 3)
        target[at] = source[at + 2], target[at + 1] = source[at + 1], target[at + 2] = source[at];
}

#endif
