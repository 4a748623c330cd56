#if defined(__linux__)
#define _DEFAULT_SOURCE 1
#include <sys/mman.h>
#endif
#include <stdlib.h>

#include "host/host.h"

static void *allocate(void *user, size_t size) {
#if defined(MADV_HUGEPAGE)
    enum { HUGE_PAGE = 2 << 20 };
    /* Planes are written once from end to end, so a fault for each small page is much of their cost. */
    if (size >= HUGE_PAGE / 4) {
        size += (0 - size) % HUGE_PAGE;
        void *memory = aligned_alloc(HUGE_PAGE, size);
        if (memory) madvise(memory, size, MADV_HUGEPAGE);
        return memory;
    }
#endif
    return malloc(size);
}

static void release(void *user, void *memory) { free(memory); }

void isthmus_default_settings(IsthmusSettings *settings) {
    *settings = (IsthmusSettings){.max_pixels = ISTHMUS_DEFAULT_MAX_PIXELS,
                                  .threads = 1,
                                  .texture = 1,
                                  .allocator = {allocate, release, NULL},
                                  .parallel_for = isth_run_on_threads};
#if defined(ISTHMUS_STANDALONE)
    settings->inflate = isth_zlib_inflate;
    settings->deflate = isth_zlib_deflate;
    settings->models = isth_shipped_models;
    settings->model_count = isth_shipped_model_count;
#endif
}
