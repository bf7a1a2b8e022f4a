/* What the extensions ask of the operating system, beyond POSIX. */
#ifndef PYDECODE_PLATFORM_H
#define PYDECODE_PLATFORM_H

#include <stdlib.h>

/* How many calls into FFmpeg this thread is inside on our behalf. */
static _Thread_local int calls_under_way __attribute__((unused));
/* Whether our log callback has heard this thread's question. */
static _Thread_local int log_answered __attribute__((unused));

#ifdef __GLIBC__
#include <malloc.h>
#define trim_heap() malloc_trim(0)
#else
#define trim_heap()
#endif

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>

/* One call for the pages that are about to be written costs less than a fault for each. Kernels
 * before 5.14 refuse it. */
static inline void claim_pages(void *start, size_t size)
{
    const int populate_for_writing = 23;
    size_t page = sysconf(_SC_PAGESIZE), first = ((size_t)start + page - 1) / page * page;
    unsigned char is_there = 0;
    if (size >= 16 * page && !(mincore((void *)first, page, &is_there) == 0 && is_there & 1))
        madvise((void *)first, ((size_t)start + size - first) / page * page, populate_for_writing);
}

#else
#define claim_pages(start, size)
#endif

/* The wheel's build defines this: no other library can be using its FFmpeg. */
#ifndef PYDECODE_OWN_FFMPEG
#define PYDECODE_OWN_FFMPEG 0
#endif

#endif
