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

#define HUGE_PAGE ((size_t)2 << 20)

/* A large block begins at a huge page, which takes one fault where small ones take 512. */
static inline void *take_pages(size_t size)
{
    void *start = NULL;
    if (size < HUGE_PAGE)
        return posix_memalign(&start, 64, size) ? NULL : start;
    const size_t page = sysconf(_SC_PAGESIZE), whole = (size + page - 1) / page * page;
    char *room =
        mmap(NULL, whole + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    const size_t before = -(size_t)room % HUGE_PAGE;
    if (before)
        munmap(room, before);
    munmap(room + before + whole, HUGE_PAGE - before);
    madvise(room + before, whole, MADV_HUGEPAGE);
    return room + before;
}

#define give_pages(start, size) ((size) < HUGE_PAGE ? free(start) : (void)munmap(start, size))

#else
#define claim_pages(start, size)
#define take_pages(size) aligned_alloc(64, ((size) + 63) / 64 * 64)
#define give_pages(start, size) free(start)
#endif

/* The wheel's build defines this: no other library can be using its FFmpeg. */
#ifndef PYDECODE_OWN_FFMPEG
#define PYDECODE_OWN_FFMPEG 0
#endif

#endif
