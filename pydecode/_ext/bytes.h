/* The two passes over every byte of every packet, in the compiler's portable vectors. */
#ifndef PYDECODE_BYTES_H
#define PYDECODE_BYTES_H

#include <stdint.h>
#include <string.h>

typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));

#define BLOCK_BYTES 64

static inline word_vector stirred(word_vector lane, const uint8_t *at)
{
    word_vector words;
    memcpy(&words, at, sizeof words);
    lane += words;
    lane ^= lane >> 29;
    return lane + (lane << 17);
}

/* Stored in indexes: docs/frame-index.md defines it. FFmpeg's hashes would double a scan's time. */
static inline uint32_t fingerprint(const uint8_t *data, int size)
{
    word_vector a = {1, 2}, b = {3, 4}, c = {5, 6}, d = {7, 8};
    uint8_t last[BLOCK_BYTES] = {0};
    uint64_t sum = size;
    for (int left = size; left > 0; left -= BLOCK_BYTES, data += BLOCK_BYTES) {
        if (left < BLOCK_BYTES)
            data = memcpy(last, data, left);
        a = stirred(a, data);
        b = stirred(b, data + 16);
        c = stirred(c, data + 32);
        d = stirred(d, data + 48);
    }
    const uint64_t lanes[8] = {a[0], a[1], b[0], b[1], c[0], c[1], d[0], d[1]};
    for (int i = 0; i < 8; i++)
        sum = (sum ^ sum >> 32 ^ lanes[i]) * 0x9E3779B97F4A7C15u;
    return (uint32_t)(sum >> 32);
}

static inline word_vector zero_pairs(const uint8_t *at)
{
    byte_vector first, second;
    memcpy(&first, at, sizeof first);
    memcpy(&second, at + 1, sizeof second);
    return (word_vector)((first | second) == 0);
}

/* The first 00 00 01 from `at` on, or `end`. */
static inline const uint8_t *find_start_code(const uint8_t *at, const uint8_t *end)
{
    while (end - at >= 3) {
        for (; end - at > BLOCK_BYTES; at += BLOCK_BYTES) {
            word_vector pairs =
                zero_pairs(at) | zero_pairs(at + 16) | zero_pairs(at + 32) | zero_pairs(at + 48);
            if (pairs[0] | pairs[1])
                break;
        }
        for (int i = 0; i < BLOCK_BYTES && end - at >= 3; i++, at++)
            if (at[2] == 1 && !at[1] && !at[0])
                return at;
    }
    return end;
}

#endif
