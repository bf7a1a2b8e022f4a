/* All that the extensions ask of the operating system. No other C or Cython file knows which it is.
 *
 * Defining PYDECODE_PORTABLE leaves out what only Linux has, to test there what macOS runs. */
#ifndef PYDECODE_PLATFORM_H
#define PYDECODE_PLATFORM_H

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* The wheel's build defines these: no other library can be using its FFmpeg, and that has only the
 * decoders of CODECS=free. */
#ifndef PYDECODE_OWN_FFMPEG
#define PYDECODE_OWN_FFMPEG 0
#endif
#ifndef PYDECODE_FREE_CODECS
#define PYDECODE_FREE_CODECS 0
#endif

/* Enough for any vector. */
#define BLOCK_ALIGNMENT 64

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#define NOMINMAX
#define NOGDI
#include <io.h>
#include <malloc.h>
#include <windows.h>

#define CUDA_LIBRARY "nvcuda.dll"
#define CUVID_LIBRARY "nvcuvid.dll"

#define process_id() ((int)GetCurrentProcessId())
#define sleep_microseconds(count) Sleep(((count) + 999) / 1000)
#define close_file _close

static inline double monotonic_seconds(void)
{
    LARGE_INTEGER ticks, frequency;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&frequency);
    return (double)ticks.QuadPart / (double)frequency.QuadPart;
}

/* Unlike pread, it moves the file's position. */
static inline int64_t read_at(int descriptor, void *target, int64_t count, int64_t offset)
{
    OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
    /* Network drives refuse much larger reads. */
    const DWORD most = 16 << 20, wanted = count < most ? (DWORD)count : most;
    DWORD done;
    if (ReadFile((HANDLE)_get_osfhandle(descriptor), target, wanted, &done, &place))
        return done;
    switch (GetLastError()) {
    case ERROR_HANDLE_EOF:
        return 0;
    case ERROR_ACCESS_DENIED:
    case ERROR_LOCK_VIOLATION:
        errno = EACCES;
        break;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_NO_SYSTEM_RESOURCES:
    case ERROR_WORKING_SET_QUOTA:
        errno = ENOMEM;
        break;
    default:
        errno = EIO;
    }
    return -1;
}

typedef SRWLOCK system_mutex;
#define init_mutex InitializeSRWLock
#define lock_mutex AcquireSRWLockExclusive
#define unlock_mutex ReleaseSRWLockExclusive

/* Only from the system's folder, where drivers are: the working folder may hold anything. */
#define load_library(name) ((void *)LoadLibraryExA(name, NULL, LOAD_LIBRARY_SEARCH_SYSTEM32))
#define find_symbol(library, name) ((void *)GetProcAddress((HMODULE)(library), name))

static inline const char *library_error(void)
{
    static char text[32];
    snprintf(text, sizeof(text), "Windows error %lu", GetLastError());
    return text;
}

static inline const char *library_holding(const void *address)
{
    static char path[4 * MAX_PATH];
    WCHAR wide[MAX_PATH];
    HMODULE library;
    const DWORD how =
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    const int is_found = GetModuleHandleExW(how, address, &library) &&
                         GetModuleFileNameW(library, wide, MAX_PATH) &&
                         WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, sizeof(path), NULL, NULL);
    return is_found ? path : NULL;
}

static inline int can_allocate(size_t size)
{
    void *trial = VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    return trial && VirtualFree(trial, 0, MEM_RELEASE);
}

#define take_aligned(size) _aligned_malloc(size, BLOCK_ALIGNMENT)
#define free_aligned _aligned_free

#else

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define CUDA_LIBRARY "libcuda.so.1"
#define CUVID_LIBRARY "libnvcuvid.so.1"

#define process_id getpid
#define sleep_microseconds usleep
#define close_file close

static inline double monotonic_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static inline int64_t read_at(int descriptor, void *target, int64_t count, int64_t offset)
{
    /* macOS refuses 2 GiB. */
    const int64_t most = 1 << 30;
    return pread(descriptor, target, count < most ? count : most, offset);
}

typedef pthread_mutex_t system_mutex;
#define init_mutex(mutex) pthread_mutex_init(mutex, NULL)
#define lock_mutex pthread_mutex_lock
#define unlock_mutex pthread_mutex_unlock

#define load_library(name) dlopen(name, RTLD_NOW | RTLD_LOCAL)
#define find_symbol dlsym
#define library_error dlerror

static inline const char *library_holding(const void *address)
{
    Dl_info found;
    return dladdr(address, &found) ? found.dli_fname : NULL;
}

/* Untouched, so it costs nothing. */
static inline int can_allocate(size_t size)
{
    void *trial = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return trial != MAP_FAILED && munmap(trial, size) == 0;
}

static inline void *take_aligned(size_t size)
{
    void *start;
    return posix_memalign(&start, BLOCK_ALIGNMENT, size) ? NULL : start;
}

#define free_aligned free

#endif

#if defined(__GLIBC__) && !defined(PYDECODE_PORTABLE)
#include <malloc.h>
#define trim_heap() malloc_trim(0)
/* Built twice, for the loader to choose by the CPU. */
#if __x86_64__ && !__clang__ && !__SANITIZE_ADDRESS__
#define FOR_EACH_CPU __attribute__((target_clones("avx2", "default"), unused))
#endif
#else
#define trim_heap()
#endif

#ifndef FOR_EACH_CPU
#define FOR_EACH_CPU inline
#endif

#if defined(__linux__) && !defined(PYDECODE_PORTABLE)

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
    if (size < HUGE_PAGE)
        return take_aligned(size);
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

#define give_pages(start, size) \
    ((size) < HUGE_PAGE ? free_aligned(start) : (void)munmap(start, size))

#else
#define claim_pages(start, size)
#define take_pages take_aligned
#define give_pages(start, size) free_aligned(start)
#endif

#endif
