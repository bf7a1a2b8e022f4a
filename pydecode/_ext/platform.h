/* What the extensions ask of the operating system, beyond POSIX. */
#ifndef PYDECODE_PLATFORM_H
#define PYDECODE_PLATFORM_H

#include <stdlib.h>
#include <string.h>

#include <libavutil/log.h>

typedef void (*log_callback)(void *, int, const char *, va_list);

/* How many calls into FFmpeg this thread is inside on our behalf. */
static _Thread_local int calls_under_way __attribute__((unused));

#ifdef __GLIBC__
#include <malloc.h>
#define trim_heap() malloc_trim(0)
#else
#define trim_heap()
#endif

#ifdef __linux__
#include <dlfcn.h>
#include <link.h>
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

struct log_search {
    log_callback ours, previous, *variable;
};

static inline int holds_address(const struct dl_phdr_info *library, const void *address)
{
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &library->dlpi_phdr[i];
        if (part->p_type == PT_LOAD &&
            (size_t)address - (library->dlpi_addr + part->p_vaddr) < part->p_memsz)
            return 1;
    }
    return 0;
}

__attribute__((no_sanitize("address")))
static int search_for_log(struct dl_phdr_info *library, size_t size, void *opaque)
{
    struct log_search *search = opaque;
    if (!holds_address(library, (const void *)av_log_set_callback))
        return 0;
    for (int i = library->dlpi_phnum - 1; i >= 0; i--) {
        const ElfW(Phdr) *part = &library->dlpi_phdr[i];
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_W))
            continue;
        /* The variable has an initial value, so it lies in the part that the file holds. */
        size_t start = (library->dlpi_addr + part->p_vaddr) / sizeof(void *) * sizeof(void *);
        size_t count = part->p_filesz / sizeof(void *) + 1;
        volatile log_callback *words = (log_callback *)start;
        log_callback *before = malloc(count * sizeof(void *));
        for (size_t at = 0; before && at < count; at++)
            before[at] = words[at];
        av_log_set_callback(search->ours);
        for (size_t at = 0; before && at < count; at++)
            if (words[at] == search->ours && before[at] != search->ours)
                search->variable = (log_callback *)&words[at], search->previous = before[at];
        free(before);
        break;
    }
    return 1;
}

/* libavutil cannot be asked for its log callback. Set it, and see which variable changed: return
 * that, or NULL, and put the value that it had in `previous`. */
static inline log_callback *take_log(log_callback ours, log_callback *previous)
{
    struct log_search search = {ours, *previous, NULL};
    dl_iterate_phdr(search_for_log, &search);
    *previous = search.previous;
    return search.variable;
}

static int is_foreign_user(struct dl_phdr_info *library, size_t size, void *name)
{
    const ElfW(Dyn) *entries = NULL, *entry;
    size_t strings = 0;
    for (int i = 0; i < library->dlpi_phnum; i++)
        if (library->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entries = (const ElfW(Dyn) *)(library->dlpi_addr + library->dlpi_phdr[i].p_vaddr);
    if (!entries || strstr(library->dlpi_name, "/pydecode/_ext/"))
        return 0;
    for (entry = entries; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB)
            strings = entry->d_un.d_ptr;
    /* Some loaders leave the address relative. */
    if (!holds_address(library, (const void *)strings))
        strings += library->dlpi_addr;
    for (entry = entries; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && !strcmp((const char *)strings + entry->d_un.d_val, name))
            return 1;
    return 0;
}

/* Whether anything but pydecode links the library that holds this function. */
static inline int is_shared_with_others(const void *function)
{
    Dl_info found;
    if (!dladdr(function, &found))
        return 1;
    const char *slash = strrchr(found.dli_fname, '/');
    return dl_iterate_phdr(is_foreign_user, (void *)(slash ? slash + 1 : found.dli_fname));
}

#else

#define claim_pages(start, size)

static inline log_callback *take_log(log_callback ours, log_callback *previous)
{
    return NULL;
}

static inline int is_shared_with_others(const void *function)
{
    return 1;
}

#endif
#endif
