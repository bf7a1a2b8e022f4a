/* The kernel's versions for CPUs. Each is a file of its own, since each has its own `reals`. */
#ifndef PYDECODE_KERNEL_CPU_H
#define PYDECODE_KERNEL_CPU_H

#include <stddef.h>

#include "job.h"

/* The most output rows that a version makes together. Vectors need as many on both axes. */
#define MAX_BAND 16

typedef void (*kernel_version)(const kernel_job *job, void *scratch);

void convert_in_plain_c(const kernel_job *job, void *scratch);
/* These return NULL where the CPU cannot run the version. */
kernel_version find_avx512(void), find_avx2(void), find_sse4(void), find_neon(void);

/* Room for one row's sums down the columns, with slack for whole vectors and for unused taps. */
static inline ptrdiff_t row_room(const kernel_job *job)
{
    ptrdiff_t most = 0;
    for (int plane = 0; plane < job->components; plane++) {
        const kernel_filter across = job->across[plane > 0];
        const ptrdiff_t step = job->planes[plane].step >> job->deep_source;
        const ptrdiff_t room = (across.stop - across.start) * step + across.taps;
        most = room > most ? room : most;
    }
    /* An odd number of cache lines, so that a band's rows do not compete for the same ones. */
    return (most + 63) / 64 * 64 + 32;
}

static inline size_t scratch_bytes(const kernel_job *job)
{
    const size_t length = job->across[0].length + MAX_BAND;
    return MAX_BAND * (2 * row_room(job) * sizeof(short) + 6 * length * sizeof(int)) + 64;
}

#endif
